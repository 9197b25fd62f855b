"""The matcher. Only `warm` and `extract` load the detector and the network, so a controller never does."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.matchers.face.bundle import read_manifest
from edgematch.matchers.face.scoring import CosineScoring, FusedScoring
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
        self._scoring = CosineScoring(thresholds) if thresholds else FusedScoring()
        self.operating_point = self._scoring.operating_point
        self._loading = threading.Lock()
        self._extractor: Extractor | None = None

    def warm(self) -> None:
        # Bad light, so that the filters run too.
        face = replace(self._loaded_extractor().warm(), harshness=1)
        self.compare(self.load(self.enrol([face])), face)

    def extract(self, data: bytes) -> Face:
        return self._loaded_extractor().extract(data)

    def enrol(self, samples: Sequence[Face]) -> bytes:
        for position, face in enumerate(samples):
            if face.rivalled:
                raise EnrolmentRefused(
                    "more than one face is prominent, so it is unclear whom to enrol; crop the picture",
                    position,
                )
        self._check_one_person(samples)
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
        return template.faces()

    def new_index(self) -> "FaceIndex":
        from edgematch.matchers.face.index import FaceIndex

        return FaceIndex()

    def _check_one_person(self, faces: Sequence[Face]) -> None:
        if len(faces) < 2:
            return
        agreement = [
            median(float(face.embedding @ other.embedding) for other in [*faces[:i], *faces[i + 1 :]])
            for i, face in enumerate(faces)
        ]
        # Of two that disagree, the later is named.
        odd = min(reversed(range(len(faces))), key=agreement.__getitem__)
        if agreement[odd] < self._scoring.unlike_below:
            raise EnrolmentRefused("does not show the same person as the other pictures", odd)

    def _loaded_extractor(self) -> "Extractor":
        with self._loading:
            if self._extractor is None:
                from edgematch.matchers.face.extraction import Extractor

                self._extractor = Extractor(self._path)
            return self._extractor
