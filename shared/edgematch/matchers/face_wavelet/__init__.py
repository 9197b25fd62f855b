"""`face-wavelet`: correlation filters in wavelet subspaces, for face crops. It needs no model file."""

from edgematch.matchers.face_wavelet.filters import (
    Features,
    Filters,
    features_of,
    filters_from,
    similarity,
    store,
)
from edgematch.matchers.face_wavelet.matcher import WaveletMatcher
from edgematch.models import Model

__all__ = ["Features", "Filters", "features_of", "filters_from", "load", "similarity", "store"]


def load(model: Model | None) -> WaveletMatcher:
    return WaveletMatcher()
