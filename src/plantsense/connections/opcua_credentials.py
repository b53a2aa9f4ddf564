"""Who the client is to an OPC UA server, and which server it trusts."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from asyncua import Client
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from plantsense.connections.opcua_settings import OpcUaServerSettings
from plantsense.errors import PlantsenseError
from plantsense.files import replacing

_CERTIFICATE_DAYS = 20 * 365  # A new one would have to be trusted by hand again.


class Credentials:
    """Read when the link is made, so that a wrong file stops the start and not a reconnect."""

    def __init__(self, settings: OpcUaServerSettings, password: str | None, folder: Path) -> None:
        self._settings, self._password = settings, password
        self.own_certificate = settings.certificate or folder / "plantsense-client.der"
        if settings.server_certificate is None:
            return
        self._server = _load_certificate(settings.server_certificate)[0]
        key = settings.private_key or folder / "plantsense-client-key.pem"
        if settings.certificate is None and not self.own_certificate.exists():
            _make_certificate(self.own_certificate, key)
        self._own, certificate = _load_certificate(self.own_certificate)
        self._key, self._uri = _load(key), _application_uri(certificate)

    async def apply(self, client: Client) -> None:
        if self._settings.username:
            client.set_user(self._settings.username)
            client.set_password(self._password or "")
        if self._settings.server_certificate:
            client.application_uri = self._uri
            policy = getattr(security_policies, f"SecurityPolicy{self._settings.policy}")
            await client.set_security(policy, self._own, self._key, None, self._server)


def _load(path: Path) -> uacrypto.CertProperties:
    try:
        held = path.read_bytes()
    except OSError as fault:
        raise PlantsenseError(f"Cannot read {path}: {fault.strerror}.") from None
    return uacrypto.CertProperties(held, "pem" if b"-----BEGIN" in held else "der")


def _load_certificate(path: Path) -> tuple[uacrypto.CertProperties, x509.Certificate]:
    held: Any = _load(path)
    parse = getattr(x509, f"load_{held.extension}_x509_certificate")
    try:
        return held, parse(held.path_or_content)
    except ValueError:
        raise PlantsenseError(f"{path} is not a certificate in PEM or DER form.") from None


def _application_uri(certificate: x509.Certificate) -> str:
    with suppress(x509.ExtensionNotFound, IndexError):
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return names.value.get_values_for_type(x509.UniformResourceIdentifier)[0]
    raise PlantsenseError("The client's certificate has no application URI, which OPC UA needs.")


def _make_certificate(certificate_file: Path, key_file: Path) -> None:
    host, key = socket.gethostname(), cert_gen.generate_private_key()
    names = [x509.UniformResourceIdentifier(f"urn:{host}:plantsense"), x509.DNSName(host)]
    certificate = cert_gen.generate_self_signed_app_certificate(
        key, "plantsense", {}, names, [ExtendedKeyUsageOID.CLIENT_AUTH], _CERTIFICATE_DAYS
    )
    with replacing(key_file) as scratch:
        scratch.chmod(0o600)
        scratch.write_bytes(cert_gen.dump_private_key_as_pem(key))
    with replacing(certificate_file) as scratch:
        scratch.write_bytes(uacrypto.der_from_x509(certificate))
