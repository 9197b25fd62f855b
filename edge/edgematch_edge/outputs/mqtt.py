"""Publishing decisions to an MQTT 5 broker, now or never.

Every way in which MQTT delivers late is shut: QoS 0 is never sent again, nothing is retained, the
session is clean, and the message expires. TCP would still deliver once a stalled link or broker came
back, so the broker must answer just before each message and just after it, and if it does not in
time the connection is reset.
"""

import json
import re
import socket
import ssl
import struct
import time
from contextlib import suppress
from pathlib import Path

from paho.mqtt.client import Client, MQTTv5, error_string
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgematch.errors import BadInput
from edgematch.table import decode
from edgematch_edge.outputs.event import Event, OutputFailed
from edgematch_edge.settings import MqttSettings, host_and_port, is_loopback

KEEPALIVE_SECONDS = 10
CONNECT_SECONDS = 3

_DISCARD_UNSENT = struct.pack("ii", 1, 0)


class Mqtt:
    threads = 1

    def __init__(self, settings: MqttSettings, folder: Path, edge: str) -> None:
        self._settings, self._address = settings, host_and_port(settings.broker)
        self._level = re.sub("[/+#]", "_", edge)
        self._client: Client | None = None
        self._replies: list[ReasonCode | None] = []
        self._password = self._tls = None
        if settings.password_file:
            self._password = decode((folder / settings.password_file).read_bytes()).strip("\r\n")
        private = is_loopback(self._address[0]) and not settings.authority
        if not private if settings.tls is None else settings.tls:
            try:
                self._tls = ssl.create_default_context(
                    cafile=settings.authority and folder / settings.authority
                )
            except OSError:
                raise BadInput(f"authority: {settings.authority} is not a file of PEM certificates") from None

    def act(self, event: Event) -> None:
        client = self._connected()
        topic = self._settings.topic.format(
            edge=self._level, result="accepted" if event.answer.accepted else "rejected"
        )
        self._confirm(client, topic, event.deadline)
        properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
        properties.MessageExpiryInterval = max(1, int(event.seconds_left()))
        client.publish(topic, json.dumps(event.fields(), ensure_ascii=False), properties=properties)
        self._confirm(client, topic, event.deadline)

    def _confirm(self, client: Client, topic: str, deadline: float) -> None:
        # QoS 0 has no acknowledgement, but a broker answers this, and reads its packets in order.
        client.unsubscribe(topic)
        self._await_reply(client, deadline)

    def tend(self) -> bool:
        self._connected()
        return True

    def _connected(self) -> Client:
        if self._client and self._client.loop(0):
            self._reset()
        return self._client or self._connect()

    def _connect(self) -> Client:
        # A new client each time: an old one may hold packets that it would send now.
        client = self._client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        client.connect_timeout = CONNECT_SECONDS
        client.on_connect = lambda client, data, flags, reason, properties: self._replies.append(reason)
        client.on_unsubscribe = lambda *reply: self._replies.append(None)
        if self._settings.username:
            client.username_pw_set(self._settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        try:
            client.connect(*self._address, KEEPALIVE_SECONDS, clean_start=True)
        except (OSError, ValueError) as error:
            self._reset()
            raise OutputFailed(f"cannot connect to {self._settings.broker}: {error}") from None
        if isinstance(connection := client.socket(), socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _DISCARD_UNSENT)
        self._await_reply(client, time.monotonic() + CONNECT_SECONDS)
        return client

    def _await_reply(self, client: Client, deadline: float) -> None:
        cause = ""
        while not cause and not self._replies:
            if (left := deadline - time.monotonic()) <= 0:
                cause = "did not answer in time"
            elif failure := client.loop(left):
                cause = f"hung up: {error_string(failure).rstrip('.').lower()}"
        if self._replies and (reason := self._replies.pop()) is not None and reason.is_failure:
            cause = f"refused the connection: {str(reason).lower()}"
        if cause:
            self._reset()
            raise OutputFailed(f"the broker at {self._settings.broker} {cause}")

    def _reset(self) -> None:
        if self._client and (connection := self._client.socket()):
            with suppress(OSError):
                connection.close()
        self._client = None
        self._replies.clear()
