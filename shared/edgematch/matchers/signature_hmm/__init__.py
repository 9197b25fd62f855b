"""On-line signatures, scored by a hidden Markov model of each writer."""

from typing import TYPE_CHECKING

from edgematch.models import Model

if TYPE_CHECKING:
    from edgematch.matchers.signature_hmm.matcher import HmmMatcher


def load(model: Model | None = None) -> "HmmMatcher":
    """The fitted weights ship with the package, so no model file is needed."""
    from edgematch.matchers.signature_hmm.matcher import HmmMatcher

    return HmmMatcher()
