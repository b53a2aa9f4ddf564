"""The settings that all links over a network have."""

from typing import Self

from pydantic import Field, model_validator

from plantsense.connections.server import ServerSettings
from plantsense.live.links.base import LinkSettings
from plantsense.settings import Text


class NetworkSettings(LinkSettings, ServerSettings):
    tags: dict[Text, Text] = Field(default_factory=dict)
    other_tags: Text | None = None
    heartbeat: Text | None = None

    def address(self, tag: str) -> str:
        return self.tags.get(tag) or (self.other_tags or "").replace("{tag}", tag)

    def in_full(self, address: str) -> str:
        """One spelling for each place, to tell whether two addresses are the same."""
        return address

    @model_validator(mode="after")
    def _check_other_tags(self) -> Self:
        if self.other_tags and "{tag}" not in self.other_tags:
            raise ValueError("other_tags must contain {tag}, which stands for each tag's name")
        return self
