"""How to reach an OPC UA server."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from plantsense.connections.server import ServerSettings
from plantsense.settings import File, Text

_USUAL_PORT = 4840


class OpcUaServerSettings(ServerSettings):
    namespace: Text | None = None
    server_certificate: File | None = None
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = (
        "Basic256Sha256"
    )
    encrypt: bool = True  # else messages are only signed
    nodes_per_call: Annotated[int, Field(ge=1)] = 500

    @property
    def url_with_port(self) -> str:
        parts = urlsplit(self.url)
        with_port = parts._replace(netloc=f"{parts.netloc.removesuffix(':')}:{_USUAL_PORT}")
        return self.url if parts.port else with_port.geturl()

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
