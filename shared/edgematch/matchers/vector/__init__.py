"""Fixed-length vectors from any sensor, compared by a model that `edgematch model train` made."""

from typing import TYPE_CHECKING

from edgematch.errors import MatcherUnavailable
from edgematch.models import Model

if TYPE_CHECKING:
    from edgematch.matchers.vector.matcher import VectorMatcher

NAME = "vector"
MAX_REFERENCES = 50


def load(model: Model | None) -> "VectorMatcher":
    if model is None:
        raise MatcherUnavailable("the vector matcher has no model here; run: edgematch model train TABLE")
    from edgematch.matchers.vector.matcher import VectorMatcher
    from edgematch.matchers.vector.model import VectorModel

    return VectorMatcher(VectorModel.from_bytes(model.path.read_bytes()), model.version)
