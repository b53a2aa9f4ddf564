"""Who the client is to an OPC UA server, and which server it trusts."""

import logging
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto import cert_gen, security_policies, uacrypto
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.x509.oid import ExtendedKeyUsageOID

from plantsense.connections.opcua_settings import OpcUaServerSettings
from plantsense.errors import PlantsenseError
from plantsense.files import replacing

log = logging.getLogger(__name__)
_VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)  # A PLC's clock may be years behind.
_VALID_FOR = timedelta(days=20 * 365)  # A new one would have to be trusted by hand again.
_EXPIRY_NOTICE = timedelta(days=30)


class Credentials:
    """Read when the link is made, so that a wrong file stops the start and not a reconnect."""

    def __init__(self, settings: OpcUaServerSettings, password: str | None, folder: Path) -> None:
        self._settings, self._password = settings, password
        self.own_certificate = settings.certificate or folder / "plantsense-client.der"
        self._certificates: dict[Path, x509.Certificate] = {}
        if settings.server_certificate is None:
            return
        self._server, self._trusted = _load_certificate(settings.server_certificate)
        key = settings.private_key or folder / "plantsense-client-key.pem"
        if settings.certificate is None and not self.own_certificate.exists():
            _make_certificate(self.own_certificate, key)
        self._own, certificate = _load_certificate(self.own_certificate)
        self._key, self._uri = _load(key), _application_uri(certificate)
        self._certificates[settings.server_certificate] = self._trusted
        self._certificates[self.own_certificate] = certificate
        for problem in self.validity_problems(soon=True):
            log.warning("Warning: %s.", problem)

    @property
    def mode(self) -> ua.MessageSecurityMode:
        modes = ua.MessageSecurityMode
        return modes.SignAndEncrypt if self._settings.encrypt else modes.Sign

    def is_trusted(self, chain: bytes) -> bool:
        return chain.startswith(uacrypto.der_from_x509(self._trusted))

    def validity_problems(self, soon: bool = False) -> list[str]:
        """The certificates that are out of date, or with `soon` will be within a month."""
        found = (_validity_problem(*pair, soon) for pair in self._certificates.items())
        return [problem for problem in found if problem]

    def own_validity_problem(self) -> str:
        return _validity_problem(self.own_certificate, self._certificates[self.own_certificate])

    async def apply(self, client: Client) -> None:
        if self._settings.username:
            client.set_user(self._settings.username)
            client.set_password(self._password or "")
        if self._settings.server_certificate:
            client.application_uri = self._uri
            policy = getattr(security_policies, f"SecurityPolicy{self._settings.policy}")
            await client.set_security(policy, self._own, self._key, None, self._server, self.mode)


def _load(path: Path) -> uacrypto.CertProperties:
    try:
        held = path.read_bytes()
    except OSError as fault:
        raise PlantsenseError(f"Cannot read {path}: {fault.strerror}.") from None
    return uacrypto.CertProperties(held, "pem" if b"-----BEGIN" in held else "der")


def _load_certificate(path: Path) -> tuple[uacrypto.CertProperties, x509.Certificate]:
    held = _load(path)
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


def _validity_problem(path: Path, certificate: x509.Certificate, soon: bool = False) -> str:
    now, start = datetime.now(UTC), certificate.not_valid_before_utc
    end = certificate.not_valid_after_utc
    if now < start:
        return f"the certificate {path} is valid only from {start:%Y-%m-%d}; check the clocks"
    if now + _EXPIRY_NOTICE * soon > end:
        verb = "expired" if now > end else "expires"
        return f"the certificate {path} {verb} on {end:%Y-%m-%d}; renew it"
    return ""


def _self_signed(key: RSAPrivateKey) -> x509.Certificate:
    """As OPC 10000-6, 6.2.2 asks. asyncua's own starts now, and is marked as an authority."""
    host, public = socket.gethostname(), key.public_key()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "plantsense")])
    names = [x509.UniformResourceIdentifier(f"urn:{host}:plantsense"), x509.DNSName(host)]
    usage = x509.KeyUsage(
        digital_signature=True, content_commitment=True, key_encipherment=True,
        data_encipherment=True, key_cert_sign=True, key_agreement=False, crl_sign=False,
        encipher_only=False, decipher_only=False,
    )  # fmt: skip
    period = _VALID_FROM, datetime.now(UTC) + _VALID_FOR
    builder = x509.CertificateBuilder(name, name, public, x509.random_serial_number(), *period)
    for extension in (
        x509.SubjectAlternativeName(names),
        x509.BasicConstraints(ca=False, path_length=None),
        usage,
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]),
        x509.SubjectKeyIdentifier.from_public_key(public),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(public),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(key, hashes.SHA256())


def _make_certificate(certificate_file: Path, key_file: Path) -> None:
    certificate = _self_signed(key := cert_gen.generate_private_key())
    with replacing(key_file) as scratch:
        scratch.chmod(0o600)
        scratch.write_bytes(cert_gen.dump_private_key_as_pem(key))
    with replacing(certificate_file) as scratch:
        scratch.write_bytes(uacrypto.der_from_x509(certificate))
