"""A link to an MQTT broker. paho's own thread calls the `_on_` methods."""

import asyncio
import hashlib
import logging
import re
import socket
import ssl
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from threading import Lock
from time import monotonic
from typing import Any, Self
from urllib.parse import urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import Field, model_validator

from plantsense.connections.security import secret
from plantsense.connections.server import discard_on_close
from plantsense.connections.values import Reading, Written
from plantsense.errors import PlantsenseError
from plantsense.live.links.base import LAST_RETRY, LINK_DOWN, OK, Examples, PlantLink
from plantsense.live.links.mqtt_messages import MessageParser, TagValue
from plantsense.live.links.mqtt_values import LatestValues
from plantsense.live.links.network import NetworkSettings
from plantsense.live.site import Site
from plantsense.settings import Duration, File, Text
from plantsense.text import listed

log = logging.getLogger(__name__)
_KEEP_ALIVE = 5
_CHECK_SECONDS = 10.0


class MqttSettings(NetworkSettings):
    has_topics = True

    json_topics: list[Text] = Field(default_factory=list)
    ca_certificate: File | None = None
    client_id: Text | None = None
    silence: Duration = timedelta(minutes=3)
    max_age: Duration = timedelta(minutes=3)
    good_codes: list[int] | None = None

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


class MqttLink(PlantLink):
    settings_class = MqttSettings

    def __init__(self, site: Site, name: str, settings: MqttSettings) -> None:
        super().__init__(site, name)
        self._settings = settings
        self._parser = MessageParser(site.settings.timezone, settings.good_codes)
        self._password = secret(settings.password_env, f"links.{name}.password_env")
        self._tls = _tls_context(settings) if settings.uses_tls else None
        self._lab_topics = {
            model.lab.topic
            for model_name, model in site.settings.models.items()
            if model.lab and model.lab.topic and site.lab_link(model_name) == name
        }
        _require_topics([*self.destinations, *self._lab_topics])
        _require_filters(settings.json_topics)
        place = f"{socket.gethostname()} {site.journal_path.resolve()} {name}"
        digest = hashlib.sha256(place.encode(errors="replace")).hexdigest()
        self._client_id = settings.client_id or f"plantsense{digest[:12]}"
        self._subscriptions: dict[int | None, list[str]] = {}  # that wait for the broker's answer
        self._subscribing = Lock()
        self._client: paho.Client | None = None
        self._wanted: set[str] = set()
        self._values = LatestValues(settings.silence, settings.max_age, bool(settings.json_topics))
        self._echoes: dict[str, bytes] = {}
        self._stalled_until = 0.0
        self.lab_messages: deque[paho.MQTTMessage] = deque(maxlen=10_000)

    def watch(self, tags: Iterable[str]) -> None:
        tags = list(tags)
        wanted = set(map(self._settings.address, tags))
        if not self._settings.json_topics:
            _require_topics(wanted)
        super().watch(tags)
        added, self._wanted = wanted - self._wanted, wanted
        self._parser = replace(self._parser, tag_ids=wanted)
        self._values.watch({self._settings.address(tag): tag for tag in tags})
        # Only what is new, since each subscription makes the broker send its retained values.
        if self._client and self.is_up and added:
            self._subscribe(self._client, self._settings.json_topics or added)

    async def run(self) -> None:
        async with self._connection(self._client_id):
            await asyncio.Future()

    async def read(self, time: int) -> dict[str, Reading]:
        if not self.is_up:
            self.bad_tags, self.warning = dict.fromkeys(self.tags, LINK_DOWN), ""
            return {}
        found = {tag: self._values.reading(self._settings.address(tag)) for tag in self.tags}
        self.bad_tags = {tag: cause for tag, cause in found.items() if isinstance(cause, str)}
        self.warning = self._values.warning(self.bad_tags.values())
        return {tag: each for tag, each in found.items() if isinstance(each, Reading)}

    async def write(self, values: dict[str, Written]) -> dict[str, str]:
        """At most once and not retained, so that nothing is queued. The echo is the read-back."""
        if self._client is None or not self.is_up or monotonic() < self._stalled_until:
            return dict.fromkeys(values, LINK_DOWN)
        payloads = {topic: str(value).encode() for topic, value in values.items()}
        for topic, payload in payloads.items():
            self._echoes.pop(topic, None)
            self._client.publish(topic, payload)

        def echoed() -> list[str]:
            return [t for t, payload in payloads.items() if self._echoes.get(t) == payload]

        await _until(lambda: len(echoed()) == len(payloads), self.deadline)
        if not echoed():  # Nothing more may pile up, until a dead connection has been given up.
            self._stalled_until = monotonic() + 3 * _KEEP_ALIVE
        unconfirmed = "unconfirmed: the broker did not send it back; check the user's rights"
        return dict.fromkeys(values, unconfirmed) | dict.fromkeys(echoed(), OK)

    async def check(self, examples: Examples, beside_runner: bool) -> list[str]:
        """A broker may give rights by client id. But it drops a runner whose id another uses."""
        first_problem, client_id = self.problem, self._settings.client_id
        if beside_runner or not client_id:
            self._lab_topics, client_id = set(), client_id and f"{client_id}-check"
        async with self._connection(client_id or ""):
            await _until(lambda: self.problem != first_problem, _CHECK_SECONDS)
            if not self.is_up:
                return [f"cannot connect: {self.problem}"]
            await _until(lambda: not self._subscriptions, _CHECK_SECONDS)
            if not self.is_up:
                return [self.problem]
            await _until(lambda: all(map(self._values.has, self._wanted)), _CHECK_SECONDS)
        addresses = {tag: self._settings.address(tag) for tag in self.tags}
        causes = {tag: self._values.problem(address) for tag, address in addresses.items()}
        return [f"{tag} ({addresses[tag]}): {cause}" for tag, cause in causes.items() if cause]

    def acknowledge(self, message: paho.MQTTMessage) -> None:
        """Until then the broker keeps a lab message, and sends it again after a restart."""
        if self._client:
            self._client.ack(message.mid, message.qos)

    @asynccontextmanager
    async def _connection(self, client_id: str) -> AsyncIterator[None]:
        # The broker keeps lab results for this client id while the runner is away.
        is_clean = not self._lab_topics
        client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, clean_session=is_clean, manual_ack=True
        )
        if self._settings.username:
            client.username_pw_set(self._settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        client.reconnect_delay_set(1, int(LAST_RETRY))
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_disconnect, client.on_connect_fail = self._on_disconnect, self._on_failure
        client.on_subscribe = self._on_subscribe
        client.on_socket_open = lambda _client, _data, opened: discard_on_close(opened)
        port = urlsplit(self._settings.url).port or (8883 if self._tls else 1883)
        client.connect_async(self._settings.host, port, _KEEP_ALIVE)
        client.loop_start()
        self._client = client
        try:
            yield
        finally:
            client.on_disconnect = self._client = None
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)

    def _subscribe(self, client: paho.Client, topics: Iterable[str]) -> None:
        if topics := list(topics):
            with self._subscribing:  # The answer may come before its number is noted.
                _, number = client.subscribe([(t, int(t in self._lab_topics)) for t in topics])
                self._subscriptions[number] = topics

    def _on_connect(self, client: paho.Client, _data: Any, _flags: Any, code: Any, _: Any) -> None:
        if code.is_failure:
            self.problem = f"the broker refused: {code}"
            return
        self._stalled_until = 0.0
        self._values.forget()
        tag_topics = self._settings.json_topics or self._wanted
        self._subscribe(client, [*tag_topics, *self.destinations, *self._lab_topics])
        self._came_up()

    def _on_subscribe(self, _client: Any, _data: Any, number: int, codes: list, _: Any) -> None:
        with self._subscribing:
            answers = zip(self._subscriptions.get(number, ()), codes, strict=False)
            if refused := [topic for topic, code in answers if code.is_failure]:
                self.problem = f"the broker refused to subscribe this user to {listed(refused)}"
            self._subscriptions.pop(number, None)

    def _on_disconnect(self, *_: Any) -> None:
        if self.problem.startswith("the broker refused"):
            return
        self.problem = "the connection was lost"
        if not self.connections:
            self.problem += " at once; check the url, and whether the broker needs a certificate"

    def _on_failure(self, *_: Any) -> None:
        # paho calls this while it handles the exception, and does not pass it on.
        fault = sys.exception()
        cause = getattr(fault, "verify_message", None) or getattr(fault, "strerror", None) or fault
        self.problem = f"cannot reach the broker: {cause}".rstrip(".")
        if isinstance(fault, ssl.SSLCertVerificationError):
            self.problem += (
                "; the broker's certificate must be in date, name the host of the url, and be "
                "signed by ca_certificate"
            )

    def _on_message(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        self._stalled_until = 0.0
        try:
            topic = message.topic
            if topic in self._lab_topics:
                return self.lab_messages.append(message)
            self.acknowledge(message)
            if topic in self.destinations:
                self._echoes[topic] = bytes(message.payload)
            if not self._settings.json_topics and topic in self._wanted:
                self._store_one(topic, message)
            elif topic not in self.destinations and self._is_json_topic(topic):
                self._store(self._parser.many(bytes(message.payload)), message)
        except (ValueError, RecursionError) as fault:
            self.count_malformed(fault)

    def count_malformed(self, fault: Exception) -> None:
        self.malformed += 1
        if self.malformed.bit_count() == 1:  # ever more seldom, so that a flood fills no log
            log.warning("Link %s: malformed message %d: %s", self.name, self.malformed, fault)

    def _store_one(self, topic: str, message: paho.MQTTMessage) -> None:
        try:
            self._store({topic: self._parser.one(bytes(message.payload))}, message)
        except ValueError:
            self._store({topic: TagValue(None, None, "a malformed message")}, message)
            raise

    def _store(self, items: dict[str, TagValue], message: paho.MQTTMessage) -> None:
        is_live = not message.retain and message.topic not in self.destinations
        self._values.store(items, message.topic, is_live, bool(message.retain))

    def _is_json_topic(self, topic: str) -> bool:
        """A session that the broker has kept also has the subscriptions of earlier site files."""
        return any(paho.topic_matches_sub(each, topic) for each in self._settings.json_topics)


async def _until(condition: Callable[[], bool], seconds: float) -> None:
    end = monotonic() + seconds
    while not condition() and monotonic() < end:
        await asyncio.sleep(0.005)


def _require_topics(topics: Iterable[str]) -> None:
    for topic in topics:
        if "#" in topic or "+" in topic:
            raise PlantsenseError(f"The topic {topic!r} must name one topic, without # or +.")


def _require_filters(filters: list[str]) -> None:
    for text in filters:
        if not re.fullmatch(r"((\+|[^/#+]*)/)*(\+|#|[^/#+]*)", text):
            raise PlantsenseError(
                f"In {text!r}, + must be a whole level, and # the whole last one."
            )


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_certificate)
        if settings.ca_certificate:
            # Python 3.13 turns this on, and then refuses an authority without a key usage.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if settings.certificate:
            context.load_cert_chain(settings.certificate, settings.private_key, password="")
    except OSError as fault:
        raise PlantsenseError(
            f"Cannot load the certificates for {settings.url}: {fault.strerror}."
        ) from None
    return context
