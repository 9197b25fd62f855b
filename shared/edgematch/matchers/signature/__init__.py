"""On-line signatures, compared by time warping."""

from typing import TYPE_CHECKING

from edgematch.models import Model

if TYPE_CHECKING:
    from edgematch.matchers.signature.matcher import SignatureMatcher


def load(model: Model | None = None) -> "SignatureMatcher":
    """The fitted weights ship with the package, so no model file is needed."""
    from edgematch.matchers.signature.matcher import SignatureMatcher
    from edgematch.matchers.signature.model import Fitted

    return SignatureMatcher(Fitted.read())
