"""Writing an equation sensor to the kind of file that a path names."""

from io import StringIO
from pathlib import Path

import polars as pl

from plantsense.errors import PlantsenseError
from plantsense.files import PathLike, replacing
from plantsense.io.writing import write_csv
from plantsense.jobs.sensor.equation.engine import EquationEngine
from plantsense.jobs.sensor.export.block import CalculationBlock
from plantsense.jobs.sensor.export.structured_text import structured_text
from plantsense.jobs.sensor.export.vectors import CheckVectors
from plantsense.jobs.sensor.export.workbook import workbook
from plantsense.runtime.outputs import STATUS_NAMES, Columns
from plantsense.runtime.preprocessing import Preprocessor
from plantsense.times import format_time


def write_block(
    path: PathLike,
    target: str,
    verdict: str,
    preprocessor: Preprocessor,
    engine: EquationEngine,
    columns: Columns,
    as_of: int,
) -> None:
    """The bias of the engine is that just after the row at `as_of`."""
    block = CalculationBlock.of(target, preprocessor, engine, as_of)
    vectors = CheckVectors.of(preprocessor, engine, columns, as_of)
    remarks = [
        f"A soft sensor for {'the logarithm of ' * block.is_log}{target}, made by plantsense.",
        verdict,
        f"The bias is that of {format_time(as_of, preprocessor.zone)}.",
        *([f"It is valid only when {block.condition}."] if block.condition else []),
    ]
    match Path(path).suffix.lower():
        case ".st":
            content = structured_text(block, remarks).encode()
        case ".xlsx":
            content = workbook(block, vectors, remarks, engine.next_row_share)
        case ".csv":
            content = _tables(block, vectors, remarks).encode()
        case _:
            raise PlantsenseError(f"Cannot export to {path}; name a .st, .xlsx or .csv file.")
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def _tables(block: CalculationBlock, vectors: CheckVectors, remarks: list[str]) -> str:
    """One table after another, with an empty line between them."""
    steps, arriving = range(len(vectors.times)), {each.reported: each for each in vectors.results}
    results = [arriving.get(step) for step in steps]
    inputs = zip(block.inputs, vectors.readings.T, strict=True)
    test = {
        "step": [step + 1 for step in steps],
        **{f"input {k}: {each.tag}": values for k, (each, values) in enumerate(inputs, 1)},
        "lab_value": [each and each.value for each in results],
        "lab_age_steps": [each and each.reported - each.sampled for each in results],
        "estimate": vectors.outputs.columns["estimate"],
        "status": [STATUS_NAMES[each] for each in vectors.outputs.status],
    }
    text = StringIO()
    for table in (
        {"about": remarks},
        block.terms,
        block.signals,
        block.inputs,
        block.settings,
        test,
    ):
        write_csv([pl.DataFrame(table)], text.write)
        text.write("\n")
    return text.getvalue().removesuffix("\n")
