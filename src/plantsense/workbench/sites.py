"""A site file that runs one attempt, read-only, on the plant or on a replay."""

import os
import shutil
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import tomli_w

from plantsense.durations import MICROSECOND, duration_text
from plantsense.errors import OptionError
from plantsense.files import replacing
from plantsense.fleet.settings import FILES
from plantsense.io.sources import naming_file
from plantsense.jobs.model import AnyModel
from plantsense.jobs.options import LAB
from plantsense.live import has_extra
from plantsense.live.model_config import ModelConfig
from plantsense.live.settings import SiteSettings
from plantsense.live.site import Site
from plantsense.settings import validated
from plantsense.workbench.attempts import newer_choices
from plantsense.workbench.commands import command_line
from plantsense.workbench.folder import Folder
from plantsense.workbench.goals import Choices
from plantsense.workbench.runs import MODEL, Run, run_file
from plantsense.workbench.tables import reading_options

_ARCHIVE = "site.zip"
_SLOWEST_CYCLE = 10_000_000  # microseconds
_ROWS_A_SECOND = 10  # of a replay, by default


def write_site(folder: Folder, run: Run, model: AnyModel, choices: Choices) -> dict[str, Any]:
    """Beside the model file, once the runner's own checks have passed."""
    kind = choices.get("link", "replay")
    path = folder.path(run_file(run.number, f"{kind}.toml"))
    # A replay of times without a zone needs a clock that has no daylight saving.
    zone = run.choices.get("timezone") or (
        "UTC" if kind == "replay" else _required(choices, "plant_timezone")
    )
    period = model.fitted_.preprocessor.period_micros or _SLOWEST_CYCLE
    content: dict[str, Any] = {"name": run.model, "timezone": zone}
    entry: dict[str, Any] = {"file": MODEL}
    if model.control_loop and "setpoint" in choices:
        entry["setpoint"] = choices["setpoint"]
    if kind == "replay":
        link, lab = _replay(folder, run, choices, period, path.parent)
        entry |= {"lab": lab} if lab and model.lab_use else {}
    else:
        content["cycle"] = duration_text(_cycle(period) * MICROSECOND)
        link = _network_link(folder, choices, path.parent)
    content |= {"links": {"plant": {"kind": kind} | link}, "models": {run.model: entry}}
    if kind == "replay" or has_extra():  # Else the link's own settings cannot be loaded here.
        ModelConfig.load(Site(path, validated(content, SiteSettings, path.parent)), run.model)
    with replacing(path) as scratch:
        scratch.write_text(text := tomli_w.dumps(content), "utf-8")
    if kind != "replay":
        _pack(path, [MODEL, *filter(None, [link.get("server_certificate")])])
    return {
        "text": text,
        "command": command_line(["run", folder.name_of(path)]),
        "download": f"runs/{run.number}/made/{_ARCHIVE}" * (kind != "replay"),
        "needs_extra": not has_extra(),
    }


def _replay(
    folder: Folder, run: Run, choices: Choices, period: int, home: Path
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The link and the lab sheet: the newer files if there are any, and else those of the fit."""
    data = newer_choices(run, choices) if f"newer_{FILES.key}" in choices else run.choices

    def source(role: str) -> tuple[list[str], dict[str, Any]]:
        paths, reading = folder.paths(data.get(role, ())), reading_options(data, role)
        names = [Path(os.path.relpath(path, home)).as_posix() for path in paths]
        return names, {"reading": reading} if reading else {}

    (exports, reading), (sheets, lab_reading) = source(FILES.key), source(LAB.name)
    speed = choices.get("replay_speed") or max(_ROWS_A_SECOND * period / 1e6, 1.0)
    lab = {"file": sheets[-1]} | lab_reading if sheets else {}
    return {"files": exports, "speed": speed} | reading, lab


def _network_link(folder: Folder, choices: Choices, home: Path) -> dict[str, Any]:
    link = {"url": _required(choices, "server"), "other_tags": _required(choices, "tag_address")}
    if choices.get("insecure"):
        link["insecure"] = True
    if choices["link"] == "opcua" and (name := choices.get("server_certificate")):
        link["server_certificate"] = f"server{Path(name).suffix}"
        with naming_file(folder.path(name)):
            shutil.copyfile(folder.path(name), home / link["server_certificate"])
    return link


def _cycle(period: int) -> int:
    """A whole part of the period, as a controller needs."""
    return period if period % _SLOWEST_CYCLE else _SLOWEST_CYCLE


def _pack(site_file: Path, names: list[str]) -> None:
    """All that another computer needs to run it."""
    with replacing(site_file.with_name(_ARCHIVE)) as scratch, ZipFile(scratch, "w") as archive:
        archive.write(site_file, "site.toml")
        for name in names:
            archive.write(site_file.with_name(name), name)


def _required(choices: Choices, key: str) -> Any:
    if key not in choices:
        raise OptionError(key, "this option is required.")
    return choices[key]
