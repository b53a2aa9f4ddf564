"""What a fleet file may say: the options of `fit`. docs/reference/fleet-file.md describes each."""

import re
import unicodedata
from datetime import date
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, model_validator

from plantsense.durations import parse_duration
from plantsense.settings import File, Name, ReadingOptions, Section, Text, Zone

T = TypeVar("T")
_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|(COM|LPT)[1-9¹²³])(\.|$)", re.IGNORECASE)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _date_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, date) else value


def _integer_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _duration(text: str) -> str:
    parse_duration(text)
    return text


def _file_name(name: str) -> str:
    if _WINDOWS_DEVICE.match(name) or len(name.encode()) > 200:
        raise ValueError("not every system can give a file this name")
    return name


Several = Annotated[list[T], BeforeValidator(_as_list)]
Moment = Annotated[Text, BeforeValidator(_date_as_text)]
Span = Annotated[Text, AfterValidator(_duration)]  # kept as text, as a model file keeps it
Word = Annotated[Text, BeforeValidator(_integer_as_text)]


class FileOptions(ReadingOptions):
    """The keyword arguments of `read`."""

    timezone: Zone | None = None
    rows_every: Span | None = None
    rows_from: Moment | None = None
    sheet: Word | None = None


class CommonOptions(FileOptions):
    """No option has a default here: one that is not given is left to the job's class."""

    files: Several[File] | None = None
    method: Text | None = None
    tags: Several[Text] | None = None
    exclude: Several[Text] | None = None
    start: Annotated[Moment | None, Field(alias="from")] = None
    end: Annotated[Moment | None, Field(alias="to")] = None
    skip: Several[Moment] | None = None
    when: Text | None = None
    derive: Several[Text] | None = None
    every: Span | None = None
    keep_shutdowns: bool | None = None
    allow_leaks: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _empty_takes_back_a_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {key: None if value in ("", []) else value for key, value in given.items()}

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


class SensorOptions(CommonOptions):
    job: Literal["sensor"] = "sensor"
    target: Text | None = None
    lab: Several[File] | None = None
    lab_delay: Span | None = None
    lab_inputs: Several[Text] | None = None


class MonitorOptions(CommonOptions):
    job: Literal["monitor"] = "monitor"
    false_alarms: FiniteFloat | None = None
    on_delay: Span | None = None
    deadband: FiniteFloat | None = None


class ClassifierOptions(CommonOptions):
    job: Literal["classifier"] = "classifier"
    label: Text | None = None
    events: File | None = None
    normal: Word | None = None
    independent: bool | None = None


class ControllerOptions(CommonOptions):
    job: Literal["controller"] = "controller"
    controlled: Text | None = None
    manipulated: Text | None = None
    limits: Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)] | None = None
    disturbances: Several[Text] | None = None
    rate_limit: FiniteFloat | None = None
    calm: FiniteFloat | None = None
    adapt: bool | None = None
    setpoint: FiniteFloat | Text | None = None


class Defaults(CommonOptions):
    sensor: SensorOptions | None = None
    monitor: MonitorOptions | None = None
    classifier: ClassifierOptions | None = None
    controller: ControllerOptions | None = None


JOB_OPTIONS = SensorOptions, MonitorOptions, ClassifierOptions, ControllerOptions
ModelOptions = Annotated[
    SensorOptions | MonitorOptions | ClassifierOptions | ControllerOptions,
    Field(discriminator="job"),
]
_REQUIRED = {"sensor": ["target"], "controller": ["controlled", "manipulated", "limits"]}


class FleetSettings(Section):
    output: File = Field("models", validate_default=True)
    defaults: Defaults = Defaults()
    models: Annotated[
        dict[Annotated[Name, AfterValidator(_file_name)], ModelOptions], Field(min_length=1)
    ]

    def options_of(self, name: str) -> dict[str, Any]:
        """A model's own options, over the defaults of its job, over those of all jobs."""
        own, merged = self.models[name], dict[str, Any]()
        for layer in filter(None, [self.defaults, getattr(self.defaults, own.job), own]):
            merged |= layer.given()
        return {k: v for k in type(own).model_fields if (v := merged.get(k)) is not None}

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        files: dict[str, str] = {}
        for name, own in self.models.items():
            options = self.options_of(name)
            for key in ("files", *_REQUIRED.get(own.job, [])):
                if key not in options:
                    raise ValueError(f"models.{name}.{key}: this setting is required")
            other = files.setdefault(unicodedata.normalize("NFD", name).casefold(), name)
            if other != name:
                raise ValueError(f"the models {other} and {name} would share one file on Windows")
        return self


def _hints() -> dict[str, str]:
    """For keys in the wrong place, or spelt as on the command line."""
    hints = {"start": "write from", "end": "write to", "file": "write files"}
    for options in JOB_OPTIONS:
        job = options.model_fields["job"].default
        for key in options.model_fields:
            if "_" in key:
                hints[key.replace("_", "-")] = f"write {key}"
            if key not in (*CommonOptions.model_fields, "job"):
                hints[key] = f"this is for a {job}; put it in one, or under [defaults.{job}]"
    return hints


HINTS = _hints()
