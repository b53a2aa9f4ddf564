"""The verdict on a table."""

from plantsense.inspection.findings import Findings, TagFindings
from plantsense.text import counted, listed, number, percent
from plantsense.verdict import Verdict

_TAGS_NAMED = 5
_SKIPPED_TOLERATED = 0.05  # of the rows


def judge(found: Findings) -> Verdict:
    reasons = [*_worst_shares(found.tags), *_constant_tags(found.tags), *_limits(found)]
    if all(tag.unusable or tag.constant for tag in found.tags):
        return Verdict("bad", "No tag holds readings that a model could learn from.", reasons)
    troubled = [tag for tag in found.tags if tag.faults]
    tags, breaks = counted(len(found.tags), "tag"), _breaks(found)
    record = f" The record has {_joined(breaks, 'and')}." if breaks else ""
    if troubled:
        faults = _joined(sorted({fault for tag in troubled for fault in tag.faults}), "or")
        names = _names(troubled)
        headline = f"There are {faults} readings in {len(troubled):,} of {tags}: {names}.{record}"
        return Verdict("doubtful", headline, reasons)
    if breaks:
        return Verdict("doubtful", f"{record.strip()} The other rows show no fault.", reasons)
    faults = "bad, frozen or missing" if found.period else "bad or missing"
    return Verdict("good", f"No {faults} readings were found in {tags}.", reasons)


def _breaks(found: Findings) -> list[str]:
    counts = {"gap": len(found.gaps), "likely shutdown": len(found.shutdowns)}
    if _skipped_share(found) > _SKIPPED_TOLERATED:
        counts["skipped row"] = found.skipped_rows
    return [counted(count, noun) for noun, count in counts.items() if count]


def _skipped_share(found: Findings) -> float:
    return found.skipped_rows / max(found.rows + found.skipped_rows, 1)


def _worst_shares(tags: list[TagFindings]) -> list[str]:
    reasons = []
    for fault, shares in (
        ("Bad", {tag.name: tag.bad_share for tag in tags}),
        ("Missing", {tag.name: tag.missing_share for tag in tags}),
    ):
        worst = sorted(filter(shares.get, shares), key=lambda name: -shares[name])
        if worst:
            figures = [f"{percent(shares[name])} of {name}" for name in worst]
            reasons.append(f"{fault}: {listed(figures, _TAGS_NAMED)}.")
    return reasons


def _constant_tags(tags: list[TagFindings]) -> list[str]:
    sentences = {
        "probably stuck": "Probably stuck throughout, at a value that nobody would type: {}. "
        "A calculated constant looks the same, so check the instrument.",
        "unknown": "Constant throughout: {}. "
        "The data cannot tell a stuck transmitter from a set point or an idle unit.",
        "set point": "Constant, and taken as a set point because of its name: {}.",
    }
    reasons = []
    for kind, sentence in sentences.items():
        same = [tag for tag in tags if tag.constant == kind]
        values = [f"{tag.name} at {number(tag.low or 0.0, tag.unit, 6)}" for tag in same]
        reasons += [sentence.format(listed(values, _TAGS_NAMED))] if values else []
    return reasons


def _limits(found: Findings) -> list[str]:
    """What the headline does not cover."""
    reasons = []
    if found.skipped_rows:
        share = percent(_skipped_share(found))
        reasons.append(f"The times skip {share} of the rows, in breaks too short to be gaps.")
    if sparse := [tag for tag in found.tags if tag.sampling != "every row"]:
        reasons.append(
            f"Not stored in every row, like lab results or values stored on change: "
            f"{_names(sparse)}. There, only an unusually long wait counts as missing."
        )
    if found.span is None:
        reasons.append(
            "The rows have no times, so frozen periods were not looked for. "
            "If the rows are a time series, give --rows-every."
        )
    return reasons


def _names(tags: list[TagFindings]) -> str:
    return listed([tag.name for tag in tags], _TAGS_NAMED)


def _joined(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
