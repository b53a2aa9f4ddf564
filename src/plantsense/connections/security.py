"""Secrets and certificates, as the links and the page share them."""

import ipaddress
import os
from typing import Self

from pydantic import model_validator

from plantsense.errors import PlantsenseError
from plantsense.settings import File, SettingsTable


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


class OwnCertificate(SettingsTable):
    certificate: File | None = None
    private_key: File | None = None

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if (self.certificate is None) != (self.private_key is None):
            raise ValueError("certificate and private_key go together")
        return self
