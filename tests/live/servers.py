"""What stands at the other end of a link, all on loopback: a broker, a cable and certificates."""

import asyncio
import getpass
import ipaddress
import socket
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from paho.mqtt import client as paho

from tests.live.rig import TIMEOUT, free_port, until


class Broker:
    """mosquitto, with a client that plays the plant."""

    def __init__(self, program, folder):
        self._program, self._folder = program, folder
        self.port, self.heard = free_port(), {}
        self._process = self._client = None

    @property
    def url(self):
        return f"mqtt://127.0.0.1:{self.port}"

    async def start(self, more=""):
        config = self._folder / "mosquitto.conf"
        config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\nset_tcp_nodelay true\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more}"
        )
        self._process = subprocess.Popen([self._program, "-c", config], stderr=subprocess.DEVNULL)
        await until(self._listens)
        client, subscribed = paho.Client(paho.CallbackAPIVersion.VERSION2), []
        client.on_message = lambda _c, _d, m: self.heard.update({m.topic: m.payload})
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe("out/#")
        client.loop_start()
        self._client = client
        await until(lambda: subscribed)

    def stop(self):
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = self._client = None

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(TIMEOUT)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Cable:
    """Carries connections to a port. While cut it carries nothing, and tells neither end."""

    def __init__(self, port):
        self._port, self._whole, self._ends = port, True, []

    @asynccontextmanager
    async def laid(self):
        listener = await asyncio.start_server(self._connect, "127.0.0.1", 0)
        self.port = listener.sockets[0].getsockname()[1]
        try:
            yield self
        finally:
            listener.close()
            self.mend()

    def cut(self):
        self._whole = False

    def mend(self):
        for end in self._ends:
            end.transport.abort()
        self._whole, self._ends = True, []

    async def _connect(self, from_near, near):
        from_far, far = await asyncio.open_connection("127.0.0.1", self._port)
        self._ends += [near, far]
        await asyncio.gather(self._carry(from_near, far), self._carry(from_far, near))

    async def _carry(self, source, sink):
        with suppress(OSError):
            while data := await source.read(1 << 16):
                if self._whole:
                    sink.write(data)


@contextmanager
def requests(server, kind):
    """What clients ask of the server meanwhile."""
    seen = []

    def note(event, _):
        if event.is_external:
            seen.append(event.request_params)

    server.server.subscribe_server_callback(kind, note)
    try:
        yield seen
    finally:
        server.server.unsubscribe_server_callback(kind, note)


def make_certificate(folder, name, days_left=100, signer=None):
    """For 127.0.0.1. Returns the files of the certificate and its key.

    It is self-signed, or signed by a new authority that has no key usage, as at many plants.
    """
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    names = [
        x509.IPAddress(ipaddress.ip_address("127.0.0.1")),
        x509.UniformResourceIdentifier(f"urn:{name}"),
    ]
    period = now - timedelta(days=999), now + timedelta(days=days_left)
    files, pem = (folder / f"{name}.pem", folder / f"{name}-key.pem"), serialization.Encoding.PEM
    issuer, signing_key = subject, key
    if signer:
        issuer = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, signer)])
        signing_key = rsa.generate_private_key(65537, 2048)
        builder = x509.CertificateBuilder(issuer, issuer, signing_key.public_key(), 2, *period)
        builder = builder.add_extension(x509.BasicConstraints(True, None), critical=False)
        authority = builder.sign(signing_key, hashes.SHA256())
        (folder / f"{signer}.pem").write_bytes(authority.public_bytes(pem))
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, *period)
    builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    files[0].write_bytes(builder.sign(signing_key, hashes.SHA256()).public_bytes(pem))
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    files[1].write_bytes(key.private_bytes(pem, *plain))
    return files
