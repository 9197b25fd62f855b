"""`face`: detect, align and embed, with correlation filters added where the light is harsh."""

from typing import TYPE_CHECKING

from edgematch.errors import MatcherUnavailable, require_extra
from edgematch.models import Model

if TYPE_CHECKING:
    from edgematch.matchers.face.matcher import FaceMatcher


def require_face_extra() -> None:
    require_extra("face", "dlib", "cv2", "onnx", "onnxruntime", "faiss")


def load(model: Model | None) -> "FaceMatcher":
    require_face_extra()
    if model is None:
        raise MatcherUnavailable(
            "the face model is not installed; run: edgematch model fetch (or: edgematch model add FOLDER)"
        )
    from edgematch.matchers.face.matcher import FaceMatcher

    return FaceMatcher(model)
