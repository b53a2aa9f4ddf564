"""The table of what each tag does to a sensor's estimate."""

from collections.abc import Mapping, Sequence

import polars as pl

from plantsense.jobs.sensor.influence import TagInfluence
from plantsense.text import lasting, listed, number, signed, text_table


def gains_table(
    influences: Sequence[TagInfluence], unit: str, tag_units: Mapping[str, str]
) -> pl.DataFrame:
    rows = [
        {
            "tag": each.tag,
            "gain": each.gain,
            "lower": each.interval[0],
            "upper": each.interval[1],
            "unit": f"{unit or 'unit'} per {tag_units.get(each.tag) or 'unit'}",
            "dead_time_s": each.dead_time / 1e6,
            "lag_s": each.lag / 1e6,
            "share": each.share,
            "monotonic": each.is_monotonic,
            "moves_with": ";".join(each.moves_with),
        }
        for each in influences
    ]
    return pl.DataFrame(rows).fill_nan(None)


def curves_table(influences: Sequence[TagInfluence]) -> pl.DataFrame:
    rows = [
        (each.tag, level, estimate)
        for each in influences
        for level, estimate in zip(each.levels.tolist(), each.curve.tolist(), strict=True)
    ]
    schema = {"tag": pl.String, "value": pl.Float64, "estimate": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")


def interval_text(each: TagInfluence) -> str:
    if each.sign and 0 in each.interval:
        return " to ".join(map(signed, each.interval))
    return f"± {number(each.gain_margin, digits=2)}" if each.gain_margin >= 0 else "-"


def gain_cells(each: TagInfluence) -> tuple[str, ...]:
    return (
        each.tag,
        f"{each.share:.0%}",
        signed(each.gain) if each.is_monotonic else "either way",
        interval_text(each) if each.is_monotonic else "",
        lasting(each.dead_time),
        lasting(each.lag),
    )


def gains_text(influences: Sequence[TagInfluence]) -> str:
    rows = [*map(gain_cells, influences)]
    table = text_table(("Tags that matter", "share", "gain", "90%", "dead time", "lag"), rows)
    return "\n\n".join(filter(None, [table, collinearity_warning(influences)]))


def collinearity_warning(influences: Sequence[TagInfluence]) -> str:
    groups: list[list[str]] = []
    for each in influences:
        if each.moves_with:
            tags = [each.tag, *each.moves_with]
            joined = [group for group in groups if not set(group).isdisjoint(tags)]
            groups = [group for group in groups if group not in joined]
            groups.append(list(dict.fromkeys(tag for group in (*joined, tags) for tag in group)))
    return "\n".join(
        f"These tags move together, so their separate gains mean little: {listed(group)}."
        for group in groups
    )
