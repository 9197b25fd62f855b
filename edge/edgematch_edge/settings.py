"""edge.toml. A path in it counts from the edge's folder."""

import json
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from edgematch.errors import BadInput
from edgematch.names import check_id, check_text
from edgematch.settings import Address, Settings, read_settings

SETTINGS_FILE = "edge.toml"
MIN_PAIRING_CODE = 10


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class KioskSettings(Settings):
    listen: Address = "127.0.0.1:8080"
    title: str = Field("", max_length=80)
    offer: list[Literal["signature", "face", "pin"]] = Field(["signature", "pin"], min_length=1)
    enrol: bool = True
    requests_per_minute: int = Field(60, ge=1)
    certificate: Path | None = None
    key: Path | None = None
    pairing_code: str | None = Field(None, min_length=MIN_PAIRING_CODE)

    @model_validator(mode="after")
    def _protected(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("certificate and key go together")
        if not is_loopback(host_and_port(self.listen)[0]) and not (self.certificate and self.pairing_code):
            raise ValueError(f"to listen on {self.listen}, it needs a certificate, a key and a pairing_code")
        return self


class PacedSensor(Settings):
    per_second: float = Field(1, gt=0, le=10_000)


class SimulatedSettings(PacedSensor):
    kind: Literal["simulated-writers", "simulated-camera"]
    people: int = Field(10, ge=1, le=1_000_000)
    impostors: float = Field(0.1, ge=0, le=1)
    seed: int = 0
    day: float = Field(0, ge=0, le=100_000)
    attempts: int | None = Field(None, ge=1)


class ReplaySettings(PacedSensor):
    kind: Literal["replay"]
    list: Path
    repeat: bool = False


class CameraSettings(Settings):
    kind: Literal["camera"]
    source: Path
    subject: str | None = None

    @field_validator("subject")
    @classmethod
    def _an_id(cls, subject: str) -> str:
        return check_id(subject)


class OutputSettings(Settings):
    within_seconds: float = Field(3, gt=0, le=60)


class CommandSettings(OutputSettings):
    kind: Literal["command"]
    on: Literal["accept", "reject", "all"] = "accept"
    command: list[str] = Field(min_length=1)
    timeout_seconds: float = Field(10, gt=0, le=3600)

    @field_validator("command", mode="before")
    @classmethod
    def _no_shell_line(cls, command: object) -> object:
        if isinstance(command, str):
            raise ValueError('no shell is used, so give a list such as ["./open-door", "--seconds", "3"]')
        return command


class MqttSettings(OutputSettings):
    kind: Literal["mqtt"]
    on: Literal["accept", "reject", "all"] = "all"
    broker: Address
    topic: str = Field("edgematch/{edge}/{result}", min_length=1)
    username: str | None = None
    password_file: Path | None = None
    tls: bool | None = None
    authority: Path | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if set("+#{}") & set(check_text(self.topic, "a topic").replace("{edge}", "").replace("{result}", "")):
            raise ValueError("a topic may hold {edge} and {result}, but no other braces, + or #")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.authority and self.tls is False:
            raise ValueError("authority is for TLS, which is switched off")
        return self


AnySensor = Annotated[SimulatedSettings | ReplaySettings | CameraSettings, Field(discriminator="kind")]
AnyOutput = Annotated[CommandSettings | MqttSettings, Field(discriminator="kind")]


class EdgeSettings(Settings):
    controller: list[Address] = Field(min_length=1)
    socket_group: str | None = None
    journal_retention_days: float = Field(90, ge=0)
    identify: bool = False
    identify_false_finds: float = Field(0.001, gt=0, lt=1)
    metrics: Address | None = None
    kiosk: KioskSettings | None = None
    sensor: tuple[AnySensor, ...] = ()
    output: tuple[AnyOutput, ...] = ()

    @field_validator("sensor", "output", mode="before")
    @classmethod
    def _several(cls, sections: object, field: ValidationInfo) -> object:
        if not isinstance(sections, list):
            raise ValueError(f"write [[{field.field_name}]], with two brackets")
        return sections


def load_settings(folder: Path) -> EdgeSettings:
    if not (folder / SETTINGS_FILE).is_file():
        raise BadInput(f"{folder} is not an edge's folder; make one with `edgematch edge join`")
    return read_settings(folder / SETTINGS_FILE, EdgeSettings)


def settings_text(addresses: Sequence[str]) -> str:
    return f"""\
# This edge's settings; restart it after a change. Who may pass, thresholds, lockouts and the
# offline limit come from the controller. Paths count from this folder.

# The controller's addresses, tried in turn.
controller = {json.dumps(list(addresses))}

# A group whose members may use the edge's socket, besides the user that runs it.
# socket_group = "sensors"

# How long records are kept after the controller has them, to refill one that is restored.
journal_retention_days = 90

# Whether `edgematch identify` may search this edge's people, and the share of searches for a
# stranger that may wrongly find someone.
identify = false
identify_false_finds = 0.001

# Where to serve Prometheus metrics, over plain HTTP. Without it, they are not served.
# metrics = "127.0.0.1:9444"

{_SECTIONS}"""


_SECTIONS = """\
# ---- A page for a tablet or a webcam (docs/kiosk.md)

# [kiosk]
# listen = "127.0.0.1:8080"
# title = "Main entrance"           # by default, the edge's name
# offer = ["signature", "pin"]      # and "face"; what the edge's rule requires comes first
# enrol = true                      # whether people with a ticket may enrol here
# requests_per_minute = 60          # from each address
# certificate = "kiosk.pem"         # these three are needed to listen beyond this host
# key = "kiosk.key"
# pairing_code = ""                 # 10 characters or more, typed once on each tablet

# ---- Sensors that the edge runs itself, any number of each (docs/sensors.md)

# [[sensor]]
# kind = "camera"
# source = "/dev/video0"            # or a video file
# subject = "007"                   # whom to verify; without it, the camera identifies

# [[sensor]]
# kind = "replay"
# list = "trials.csv"               # with the columns subject and file
# per_second = 1
# repeat = false

# [[sensor]]
# kind = "simulated-writers"        # or "simulated-camera"; `subject simulate` enrols the people
# people = 10
# impostors = 0.1                   # the share of attempts
# per_second = 1
# seed = 0
# day = 0                           # days since enrolment, over which signatures drift
# attempts = 100                    # by default it never stops

# ---- What happens on a decision, any number of each (docs/outputs.md)

# [[output]]
# kind = "command"
# command = ["./open-door"]         # the decision is in its environment
# on = "accept"                     # or "reject" or "all"
# within_seconds = 3                # of the attempt; any later, it is not started
# timeout_seconds = 10              # then it is stopped

# [[output]]
# kind = "mqtt"
# broker = "127.0.0.1:1883"
# topic = "edgematch/{edge}/{result}"
# on = "all"
# within_seconds = 3
# username = "door"
# password_file = "mqtt.password"
# tls = true                        # the default, unless the broker is on this host
# authority = "broker-ca.pem"       # by default, the system's authorities
"""
