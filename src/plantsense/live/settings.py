"""What a site file may say. docs/reference/site-file.md describes each setting."""

from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, PlainValidator, model_validator

from plantsense.connections.security import OwnCertificate, is_loopback
from plantsense.live.links import parse_link
from plantsense.live.links.base import LinkSettings
from plantsense.settings import Duration, File, Name, ReadingTable, SettingsTable, Text, Zone

CycleTime = Annotated[Duration, Field(ge=timedelta(milliseconds=10), le=timedelta(hours=1))]


class LabSettings(SettingsTable):
    tag: Text | None = None
    sampled_tag: Text | None = None
    delay: Duration | None = None
    topic: Text | None = None
    link: Name | None = None
    file: File | None = None
    reading: ReadingTable

    @model_validator(mode="after")
    def _check_tags(self) -> Self:
        if self.sampled_tag and not self.tag:
            raise ValueError("sampled_tag needs tag, which holds the result")
        return self


class LoopSettings(SettingsTable):
    """For a model that has a control loop."""

    mode: Literal["shadow", "closed"] = "shadow"
    permissive: Text | None = None
    setpoint: FiniteFloat | Text | None = None
    limits: Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)] | None = None
    rate_limit: Annotated[FiniteFloat, Field(gt=0)] | None = None
    valve_tolerance: Annotated[FiniteFloat, Field(gt=0)] | None = None
    valve_timeout: Annotated[Duration, Field(gt=timedelta(0))] | None = None


class ModelSettings(LoopSettings):
    file: File
    write: dict[Text, Text] = Field(default_factory=dict)
    write_link: Name | None = None
    lab: LabSettings | None = None


class JournalSettings(SettingsTable):
    file: File | None = None
    keep: Annotated[Duration, Field(ge=timedelta(hours=1))] = timedelta(days=30)


class PageSettings(OwnCertificate):
    enabled: bool = True
    host: Text = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    token_env: Text | None = None

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        if not is_loopback(self.host) and not self.token_env:
            raise ValueError("a page that other machines can reach needs token_env")
        return self


class SiteSettings(SettingsTable):
    name: Text | None = None
    timezone: Zone
    cycle: CycleTime = timedelta(seconds=1)
    deadline: CycleTime | None = None
    read_only: bool = True
    journal: JournalSettings = JournalSettings()
    page: PageSettings = PageSettings()
    links: Annotated[
        dict[Name, Annotated[LinkSettings, PlainValidator(parse_link)]], Field(min_length=1)
    ]
    models: Annotated[dict[Name, ModelSettings], Field(min_length=1)]
