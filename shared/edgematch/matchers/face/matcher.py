"""The matcher. Only `warm` and `extract` load the detector and the network, so a controller never does."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.matchers.face.bundle import Measured, read_manifest
from edgematch.matchers.face.scoring import CosineScoring
from edgematch.matchers.face.template import Face, Template, pack_template
from edgematch.models import Model
from edgematch.samples import FACE

if TYPE_CHECKING:
    from edgematch.matchers.face.extraction import Extractor
    from edgematch.matchers.face.index import FaceIndex


class FaceMatcher:
    name = "face"
    sample_kind = FACE
    min_samples = 1
    max_samples = 10

    def __init__(self, model: Model) -> None:
        self.version = model.version
        self._path = model.path
        thresholds = read_manifest(model.path).thresholds
        self._scoring = CosineScoring(
            thresholds
            or [Measured(cosine=0.955, fmr=1e-4, fnmr=0.05), Measured(cosine=0.97, fmr=1e-6, fnmr=0.3)]
        )
        self.operating_point = self._scoring.operating_point
        self._loading = threading.Lock()
        self._extractor: Extractor | None = None

    def warm(self) -> None:
        self._loaded_extractor()

    def extract(self, data: bytes) -> Face:
        return self._loaded_extractor().extract(data)

    def enrol(self, samples: Sequence[Face]) -> bytes:
        for position, face in enumerate(samples):
            if face.rivalled:
                raise EnrolmentRefused(
                    "more than one face is prominent, so it is unclear whom to enrol; crop the picture",
                    position,
                )
        return pack_template(samples)

    def load(self, template: bytes) -> Template:
        return Template(template)

    def compare(self, template: Template, probe: Face) -> float:
        if len(template.embedding) != len(probe.embedding):
            raise BadInput("the face template was made with another model")
        return self._scoring.score(template, probe)

    def log_odds(self, score: float) -> float:
        return self._scoring.log_odds(score)

    def threshold_at(self, fmr: float) -> float | None:
        return self._scoring.threshold_at(fmr)

    def recall(self, template: Template) -> Sequence[Face]:
        return template.faces

    def new_index(self) -> "FaceIndex":
        from edgematch.matchers.face.index import FaceIndex

        return FaceIndex()

    def _loaded_extractor(self) -> "Extractor":
        with self._loading:
            if self._extractor is None:
                from edgematch.matchers.face.extraction import Extractor

                self._extractor = Extractor(self._path)
            return self._extractor
