"""What a site file may say. docs/reference/site-file.md describes each setting."""

import ipaddress
import os
from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, FiniteFloat, model_validator

from plantsense.errors import PlantsenseError
from plantsense.settings import Duration, File, Name, ReadingOptions, Section, Text, Zone

Pace = Annotated[Duration, Field(ge=timedelta(milliseconds=10), le=timedelta(hours=1))]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def secret(variable: str | None, setting: str) -> str | None:
    """The message leaves out the variable's name, in case the secret itself was put there."""
    if variable is not None and not os.environ.get(variable):
        raise PlantsenseError(f"The environment variable that {setting} names is not set.")
    return variable and os.environ[variable]


class OwnCertificate(Section):
    certificate: File | None = None
    private_key: File | None = None

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("certificate and private_key go together")
        return self


class NetworkLink(OwnCertificate):
    url: Text
    tags: dict[Text, Text] = Field(default_factory=dict)
    other_tags: Text | None = None
    heartbeat: Text | None = None
    username: Text | None = None
    password_env: Text | None = None
    insecure: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def may_be_plain(self) -> bool:
        return self.insecure or is_loopback(self.host)

    def address(self, tag: str) -> str:
        return self.tags.get(tag) or (self.other_tags or "").replace("{tag}", tag)

    def in_full(self, address: str) -> str:
        """One spelling for each place, to tell whether two addresses are the same."""
        return address

    def _check_url(self, *schemes: str) -> None:
        if "@" in self.url:
            raise ValueError("keep credentials out of the url; use username and password_env")
        try:
            parts = urlsplit(self.url)
            valid = parts.scheme in schemes and self.host.encode("idna") and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(f"the url must look like {schemes[0]}://host:port")

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.other_tags and "{tag}" not in self.other_tags:
            raise ValueError("other_tags must contain {tag}, which stands for each tag's name")
        if self.password_env and not self.username:
            raise ValueError("password_env needs a username")
        return self


class OpcUaSettings(NetworkLink):
    kind: Literal["opcua"]
    namespace: Text | None = None
    server_certificate: File | None = None
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = (
        "Basic256Sha256"
    )
    nodes_per_call: Annotated[int, Field(ge=1)] = 500

    def in_full(self, address: str) -> str:
        return address if address.startswith("nsu=") else f"nsu={self.namespace};{address}"

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._check_url("opc.tcp")
        if not self.server_certificate and not self.may_be_plain:
            raise ValueError(
                "a server on another machine needs server_certificate, the file of the "
                "certificate to trust; insecure = true does without signing and encryption"
            )
        if self.certificate and not self.server_certificate:
            raise ValueError("certificate is only used together with server_certificate")
        return self


class MqttSettings(NetworkLink):
    kind: Literal["mqtt"]
    json_topics: list[Text] = Field(default_factory=list)
    ca_certificate: File | None = None
    client_id: Text | None = None
    silence: Duration = timedelta(minutes=3)

    @property
    def uses_tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        self._check_url("mqtts", "mqtt")
        if not self.uses_tls and (self.ca_certificate or self.certificate):
            raise ValueError("certificates need a url that starts with mqtts://")
        if not self.uses_tls and not self.may_be_plain:
            raise ValueError(
                "a broker on another machine needs mqtts://; insecure = true does without TLS"
            )
        return self


class ReplaySettings(Section):
    kind: Literal["replay"]
    files: Annotated[list[File], Field(min_length=1)]
    speed: Annotated[float, Field(ge=0.001)] = 1.0
    reading: ReadingOptions = ReadingOptions()


class LabSettings(Section):
    tag: Text | None = None
    sampled_tag: Text | None = None
    delay: Duration | None = None
    topic: Text | None = None
    link: Name | None = None
    file: File | None = None
    reading: ReadingOptions = ReadingOptions()

    @model_validator(mode="after")
    def _check_tags(self) -> Self:
        if self.sampled_tag and not self.tag:
            raise ValueError("sampled_tag needs tag, which holds the result")
        return self


class ModelSettings(Section):
    file: File
    write: dict[Text, Text] = Field(default_factory=dict)
    write_link: Name | None = None
    lab: LabSettings | None = None
    mode: Literal["shadow", "closed"] = "shadow"
    permissive: Text | None = None
    setpoint: FiniteFloat | Text | None = None
    limits: Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)] | None = None
    rate_limit: Annotated[FiniteFloat, Field(gt=0)] | None = None


class JournalSettings(Section):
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


LinkSettings = Annotated[OpcUaSettings | MqttSettings | ReplaySettings, Field(discriminator="kind")]


class SiteSettings(Section):
    name: Text | None = None
    timezone: Zone
    cycle: Pace = timedelta(seconds=1)
    deadline: Pace | None = None
    read_only: bool = True
    journal: JournalSettings = JournalSettings()
    page: PageSettings = PageSettings()
    links: Annotated[dict[Name, LinkSettings], Field(min_length=1)]
    models: Annotated[dict[Name, ModelSettings], Field(min_length=1)]
