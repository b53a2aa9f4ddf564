"""How many outputs were good, and the commonest reason why the others were not."""

from collections import Counter

import polars as pl

from plantsense.text import counted


class StatusCounts:
    """Gathered over batches of any job's outputs."""

    def __init__(self) -> None:
        self._reasons: dict[str, Counter[str | None]] = {
            status: Counter() for status in ("good", "uncertain", "bad")
        }

    def add(self, outputs: pl.DataFrame) -> None:
        for status, reason, rows in (
            outputs.group_by("status", "reason").len().sort("reason").rows()
        ):
            self._reasons[status][reason] += rows

    def text(self) -> str:
        parts = [f"{self._reasons['good'].total():,} good"]
        for status in ("uncertain", "bad"):
            if reasons := self._reasons[status]:
                ((reason, rows),) = reasons.most_common(1)
                which = "" if rows == reasons.total() else "most often: "
                parts.append(f"{reasons.total():,} {status} ({which}{reason})")
        total = sum(reasons.total() for reasons in self._reasons.values())
        return f"{counted(total, 'row')}: {', '.join(parts)}."
