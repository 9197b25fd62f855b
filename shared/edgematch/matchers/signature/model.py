"""What was fitted: the network, and the logistic regressions that turn cues into log-odds."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from edgematch.matchers.protocol import OperatingPoint
from edgematch.matchers.signature.cues import Cues
from edgematch.matchers.signature.network import Network

SHIPPED = Path(__file__).parent
# In log-odds. Anyone can try their own signature, so far fewer strangers than forgers may get in.
STRANGER_CAUTION = 1.0


@dataclass(frozen=True)
class Regression:
    bias: float
    weights: Cues
    own_weights: Cues
    most_allowance: float
    """The most that the references' own cues add, so that a careless enrolment is no open door."""

    def log_odds(self, cues: Cues, own: Cues) -> float:
        allowance = sum([weight * own[name] for name, weight in self.own_weights.items()])
        evidence = sum([weight * cues[name] for name, weight in self.weights.items()])
        return self.bias + evidence + min(allowance, self.most_allowance)


@dataclass(frozen=True)
class Fusion:
    """Forgers get the shape right and the movement wrong; strangers may move as fluently as the writer.

    One regression cannot stop both, so there is one against each, and their odds of "not genuine" add.
    """

    forger: Regression
    stranger: Regression

    def log_odds(self, cues: Cues, own: Cues) -> float:
        forger = self.forger.log_odds(cues, own)
        stranger = self.stranger.log_odds(cues, own) - STRANGER_CAUTION
        return min(forger, stranger) - math.log1p(math.exp(-abs(forger - stranger)))


@dataclass(frozen=True)
class Fitted:
    network: Network
    with_pressure: Fusion
    without_pressure: Fusion
    handicap: float
    """Taken off a probe that lacks the pressure which its template has, so that forgers gain nothing."""
    operating_point: OperatingPoint

    @classmethod
    def read(cls, folder: Path = SHIPPED) -> Self:
        fields = json.loads((folder / "weights.json").read_bytes())
        with np.load(folder / "network.npz") as arrays:
            network = Network(**arrays)
        pressed, plain = (
            Fusion(**{against: Regression(**each) for against, each in fields[name].items()})
            for name in ("with_pressure", "without_pressure")
        )
        return cls(network, pressed, plain, fields["handicap"], OperatingPoint(**fields["operating_point"]))

    def write(self, folder: Path) -> None:
        fields = asdict(self)
        np.savez(folder / "network.npz", **fields.pop("network")._asdict())
        (folder / "weights.json").write_text(json.dumps(fields, indent=2) + "\n")
