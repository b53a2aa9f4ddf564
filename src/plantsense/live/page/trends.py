"""A model's recent past, thinned for drawing."""

from typing import Any

from plantsense.live.database import for_reading
from plantsense.live.journal_reader import JournalReader
from plantsense.live.model_config import ModelConfig

_POINTS = 400


def trend(config: ModelConfig, end: int, length: int) -> dict[str, Any]:
    start, every = end - length, max(length // _POINTS, 1)
    with for_reading(config.site.journal_path) as db:
        reader = JournalReader(db)
        outputs = [cells | {"time": t} for t, cells in reader.outputs(config.name, start, every)]
        samples = (
            reader.samples(config.name, config.analyses[0], start, _POINTS)
            if config.analyses
            else []
        )
        return {
            "start": start,
            "end": end,
            "every": max(every, config.period, config.site.cycle),
            "outputs": outputs,
            "lab": [{"time": sample.sampled, "value": sample.value} for sample in samples],
            "loop": _loop(reader, config, start, every) if config.has_loop else [],
            # Thinning must not hide an alarm.
            "episodes": reader.records(
                "SELECT began, ended FROM episodes WHERE model = ? AND coalesce(ended, ?) > ? "
                "ORDER BY began DESC LIMIT ?",
                *(config.name, end, start, _POINTS),
            ),
        }


def _loop(
    reader: JournalReader, config: ModelConfig, start: int, every: int
) -> list[dict[str, Any]]:
    loop = config.loop
    return [
        {
            "time": time,
            "measured": values[loop.controlled],
            "applied": values[loop.manipulated],
            "setpoint": config.setpoint_in(values),
        }
        for time, values in reader.cycles(config.inputs, start, every)
    ]
