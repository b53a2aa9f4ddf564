"""The settings that all links over a network have."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from plantsense.live.links.base import LinkSettings
from plantsense.live.security import OwnCertificate, is_loopback
from plantsense.settings import Text


class NetworkSettings(LinkSettings, OwnCertificate):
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
