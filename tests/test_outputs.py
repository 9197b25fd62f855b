"""A command and a real Mosquitto, told of an edge's decisions in time or never."""

import json
import os
import queue
import shutil
import signal
import socket
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest

from edgematch import times
from edgematch.samples import PIN, Sample
from edgematch.v1.admin_pb2 import Details
from edgematch_cli.fleet import free_address
from edgematch_edge.outputs.event import OutputFailed
from edgematch_edge.settings import MqttSettings
from people import eventually
from self_signed import write_certificate

mqtt = pytest.importorskip("paho.mqtt.client")

HOSTILE = "$(touch pwned) `touch pwned`; 'Zoë' +/#"
RELAY = """#!/bin/sh
env > "$EDGEMATCH_TRANSACTION.tmp" && mv "$EDGEMATCH_TRANSACTION.tmp" "$EDGEMATCH_TRANSACTION.opened"
echo "opening for $EDGEMATCH_NAME"
trap 'touch "$EDGEMATCH_TRANSACTION.let-go"; exit' TERM
[ -e hang ] && { sleep 60 & echo $! > "$EDGEMATCH_TRANSACTION.child"; wait; }
[ -e pulse ] && sleep 1 && touch "$EDGEMATCH_TRANSACTION.closed"
[ ! -e broken ]
"""
WITHIN = 2


class Broker:
    def __init__(self, folder, settings="allow_anonymous true"):
        self.program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        if not self.program:
            pytest.skip("needs mosquitto")
        self.address, self.settings = free_address(), folder / "mosquitto.conf"
        self.port = int(self.address.rpartition(":")[2])
        # This broker keeps even QoS 0 messages for subscribers who are away, as some do by default.
        self.settings.write_text(
            f"listener {self.port} 127.0.0.1\nqueue_qos0_messages true\nuser root\n{settings}\n"
        )

    def start(self):
        self.process = subprocess.Popen([self.program, "-c", self.settings], stderr=subprocess.DEVNULL)
        eventually(self._listening)

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()


class Subscriber:
    """Its session outlasts its connection."""

    def __init__(self, broker, name):
        self._messages = queue.Queue()
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, protocol=mqtt.MQTTv5)
        client.on_message = lambda client, data, message: self._messages.put(message)
        client.on_subscribe = lambda *reply: subscribed.put(True)
        subscribed, lasting = queue.Queue(), mqtt.Properties(mqtt.PacketTypes.CONNECT)
        lasting.SessionExpiryInterval = 600
        client.connect("127.0.0.1", broker.port, clean_start=False, properties=lasting)
        client.subscribe("edgematch/#", qos=1)
        client.loop_start()
        subscribed.get(timeout=20)

    def next(self):
        message = self._messages.get(timeout=20)
        return message.topic, json.loads(message.payload)

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    broker = Broker(tmp_path_factory.mktemp("mosquitto"))
    broker.start()
    yield broker
    broker.stop()


@pytest.fixture(scope="module")
def edge(shared_fleet, broker):
    edge = shared_fleet.add_edge("north/gate", start=False)
    (edge.folder / "relay").write_text(RELAY)
    (edge.folder / "relay").chmod(0o700)
    edge.environment["EDGEMATCH_PASSPHRASE"] = "not for the relay"
    for settings in (
        'kind = "command"\ncommand = ["./relay"]\ntimeout_seconds = 5',
        f'kind = "mqtt"\nbroker = "{broker.address}"',
    ):
        edge.configure("", f"[[output]]\n{settings}\nwithin_seconds = {WITHIN}")
    shared_fleet.operator.put([Details(id=HOSTILE, name="Zoë O'Neil")])
    edge.pin = Sample(shared_fleet.operator.issue_pin(HOSTILE, 3600).code.encode(), PIN)
    edge.start()
    shared_fleet.wait_for_sync()
    return edge


def accept(edge, **options):
    answer = edge.sensor.verify(HOSTILE, edge.pin, **options)
    assert answer.accepted
    return answer.transaction


def marked(edge, transaction, mark="opened"):
    return (edge.folder / f"{transaction}.{mark}").exists()


def failures(edge, transaction, kind):
    events = edge.events("output_failed")
    return [each["cause"] for each in events if each["transaction"] == transaction and kind in each["output"]]


def health(fleet):
    return fleet.operator.status().edges[0].health


def test_each_decision_is_told_once_with_its_values_as_text(edge, broker):
    with closing(Subscriber(broker, "once")) as subscriber:
        first, again = accept(edge, request_id="r1"), accept(edge, request_id="r1")
        refused = edge.sensor.verify("1234-typed-in-the-wrong-field", edge.pin).transaction
        (topic, accepted), (other_topic, rejected) = subscriber.next(), subscriber.next()
    assert (topic, other_topic) == ("edgematch/north_gate/accepted", "edgematch/north_gate/rejected")
    assert 0 < times.parse_time(accepted["expiry_time"]) - times.parse_time(accepted["time"]) < WITHIN * 10**6
    expected = {"transaction": first, "edge": "north/gate", "reason": "matched", "name": "Zoë O'Neil"}
    assert accepted.items() >= (expected | {"subject": HOSTILE, "accepted": True}).items()
    assert rejected.items() >= {"transaction": refused, "accepted": False, "subject": "", "name": ""}.items()

    eventually(lambda: marked(edge, first))
    lines = (edge.folder / f"{first}.opened").read_text().splitlines()
    given = {
        line.partition("=")[0]: line.partition("=")[2] for line in lines if line.startswith("EDGEMATCH_")
    }
    assert given == {
        f"EDGEMATCH_{name.upper()}": value for name, value in (accepted | {"accepted": "1"}).items()
    }
    assert first == again and not marked(edge, refused) and not (edge.folder / "pwned").exists()
    assert "Zoë" not in edge.log_path.read_text()


def test_a_failing_command_shows_in_the_health_of_the_edge_until_it_works(shared_fleet, edge):
    (edge.folder / "broken").touch()
    accept(edge)
    eventually(lambda: health(shared_fleet) == "output 1 (command): the command ended with status 1")
    (edge.folder / "broken").unlink()
    accept(edge)
    eventually(lambda: health(shared_fleet) == "ok")


def test_a_hung_command_holds_up_no_decision_is_stopped_and_is_not_started_late(edge):
    (edge.folder / "hang").touch()
    *hung, waiting = [accept(edge) for _ in range(9)]
    assert not any(failures(edge, each, "command") for each in hung), "the answers waited for the commands"
    eventually(lambda: all(marked(edge, each, "child") for each in hung))
    (edge.folder / "hang").unlink()
    assert "too late" in eventually(lambda: failures(edge, waiting, "command"))[0]
    assert not marked(edge, waiting)
    for each in hung:
        assert eventually(lambda each=each: failures(edge, each, "command")) == [
            "stopped the command after 5 s"
        ]
        assert marked(edge, each, "let-go")
        child = (edge.folder / f"{each}.child").read_text().strip()
        assert subprocess.run(["ps", "-o", "stat=", child], capture_output=True).stdout[:1] in (b"", b"Z")


def test_an_accept_that_a_stalled_disk_made_late_opens_nothing(edge):
    with closing(sqlite3.connect(edge.folder / "journal.db", check_same_thread=False)) as journal:
        journal.execute("BEGIN IMMEDIATE")
        threading.Timer(WITHIN + 0.3, journal.rollback).start()
        late = accept(edge)
    for kind in ("command", "mqtt"):
        assert "too late" in eventually(lambda kind=kind: failures(edge, late, kind))[0]
    assert not marked(edge, late)


def test_nothing_is_kept_for_a_subscriber_who_was_away(edge, broker):
    Subscriber(broker, "away").close()
    accept(edge)
    time.sleep(WITHIN + 1.2)
    with closing(Subscriber(broker, "away")) as subscriber:
        fresh = accept(edge)
        assert subscriber.next()[1]["transaction"] == fresh


def test_nothing_is_sent_again_to_a_broker_that_comes_back(shared_fleet, edge, broker):
    broker.stop()
    missed = accept(edge)
    eventually(lambda: failures(edge, missed, "mqtt") and marked(edge, missed))
    eventually(lambda: "output 2 (mqtt): cannot connect" in health(shared_fleet))
    # The subscriber must be there before the edge is, to see whatever it sends first.
    edge.send(signal.SIGSTOP)
    broker.start()
    with closing(Subscriber(broker, "back")) as subscriber:
        edge.send(signal.SIGCONT)
        fresh = accept(edge)
        assert subscriber.next()[1]["transaction"] == fresh
    eventually(lambda: health(shared_fleet) == "ok")


def test_a_broker_that_freezes_is_given_up_on_and_passes_nothing_on_when_it_wakes(edge, broker):
    with closing(Subscriber(broker, "frozen")) as subscriber:
        broker.process.send_signal(signal.SIGSTOP)
        stuck = [accept(edge) for _ in range(3)]
        causes = [eventually(lambda each=each: failures(edge, each, "mqtt"))[0] for each in stuck]
        assert "did not answer in time" in causes[0]
        time.sleep(0.2)
        broker.process.send_signal(signal.SIGCONT)
        fresh = accept(edge)
        assert subscriber.next()[1]["transaction"] == fresh


def test_a_broker_with_tls_and_a_password(tmp_path):
    from edgematch_edge.outputs.mqtt import Mqtt

    write_certificate(tmp_path)
    files = {"certfile": "server.pem", "keyfile": "server.key", "password_file": "users"}
    broker = Broker(tmp_path, "\n".join(f"{name} {tmp_path / file}" for name, file in files.items()))
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "door", "sesame"], check=True)

    def connect(password, **tls):
        (tmp_path / "password").write_text(f"{password}\r\n")
        settings = MqttSettings(
            kind="mqtt", broker=broker.address, username="door", password_file="password", **tls
        )
        return Mqtt(settings, tmp_path, "gate").tend()

    broker.start()
    try:
        assert connect("sesame", authority="server.pem")
        with pytest.raises(OutputFailed, match="refused the connection: not authorized"):
            connect("barley", authority="server.pem")
        with pytest.raises(OutputFailed, match="certificate verify failed"):
            connect("sesame", tls=True)
        with pytest.raises(OutputFailed, match="hung up"):
            connect("sesame")
    finally:
        broker.stop()


def test_stopping_the_edge_lets_a_pulse_finish(edge):
    (edge.folder / "pulse").touch()
    last = accept(edge)
    assert edge.stop() == 0
    assert marked(edge, last, "closed")
