"""A trained model and its file: an .npz of plain arrays, with one JSON text among them."""

import io
import json
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from edgematch.errors import MatcherUnavailable
from edgematch.matchers.protocol import OperatingPoint
from edgematch.matchers.vector.space import Clusters, Layer, Scaling, Space

FORMAT = 1


class Calibration(NamedTuple):
    slope: float
    offset: float
    """With `slope`, turns evidence into the score, which is a log of odds."""
    references: int
    """The number of enrolment samples that the error rates were measured with."""
    disagreement: float
    """An enrolment sample that scores below this against the others is refused."""


@dataclass(frozen=True)
class VectorModel:
    columns: list[str]
    space: Space
    calibration: Calibration
    operating_point: OperatingPoint

    def to_bytes(self) -> bytes:
        about = {
            "format": FORMAT,
            "columns": self.columns,
            "layers": len(self.space.layers),
            "calibration": self.calibration._asdict(),
            "operating_point": asdict(self.operating_point),
        }
        arrays: dict[str, Any] = self.space.scaling._asdict() | self.space.clusters._asdict()
        for number, layer in enumerate(self.space.layers):
            arrays |= {f"weights{number}": layer.weights, f"bias{number}": layer.bias}
        file = io.BytesIO()
        np.savez(file, about=np.frombuffer(json.dumps(about).encode(), np.uint8), **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "VectorModel":
        try:
            arrays = np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False)
            about = json.loads(arrays["about"].tobytes())
            if about["format"] != FORMAT:
                raise MatcherUnavailable("this vector model needs a newer version of edgematch")
            space = Space(
                Scaling(*(arrays[name] for name in Scaling._fields)),
                [Layer(arrays[f"weights{n}"], arrays[f"bias{n}"]) for n in range(about["layers"])],
                Clusters(*(arrays[name] for name in Clusters._fields)),
            )
            calibration = Calibration(**about["calibration"])
            return cls(about["columns"], space, calibration, OperatingPoint(**about["operating_point"]))
        except (BadZipFile, KeyError, TypeError, ValueError) as error:
            raise MatcherUnavailable("this file is not a vector model, or is damaged") from error
