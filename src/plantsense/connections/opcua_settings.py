"""How to reach an OPC UA server."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from plantsense.connections.server import ServerSettings
from plantsense.settings import File, Text


class OpcUaServerSettings(ServerSettings):
    namespace: Text | None = None
    server_certificate: File | None = None
    policy: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"] = (
        "Basic256Sha256"
    )
    nodes_per_call: Annotated[int, Field(ge=1)] = 500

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
