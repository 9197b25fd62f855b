"""From a picture file to the features of its dominant face."""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from edgematch.errors import UnusableSample
from edgematch.matchers.face import bundle, light
from edgematch.matchers.face.detection import CROP, FaceFinder
from edgematch.matchers.face.geometry import Pose, resized
from edgematch.matchers.face.network import Network
from edgematch.matchers.face.template import Face
from edgematch.matchers.face_wavelet.crops import reduced
from edgematch.samples.picture import WORKING_PIXELS, Pixels, pixel_count, read_picture

SMALLEST_FACE = 30
SMALLEST_CROP = 24

# Limits on `light.detail`. No face has as much texture as text or noise has.
_BLURRED, _NOT_SKIN = -2.5, -0.25
_NO_FACE = (
    "no face was found: it must look towards the camera, not be blurred, and not be too small"
    f" ({SMALLEST_FACE} pixels wide at least, and more in a large photo)"
)


class Extractor:
    def __init__(self, model: Path) -> None:
        # On pictures this small, waking a pool of threads costs more than it saves.
        cv2.setNumThreads(1)
        self._network = Network(bundle.read_part(model, bundle.NETWORK), bundle.read_manifest(model))
        with tempfile.NamedTemporaryFile() as landmarks:
            landmarks.write(bundle.read_part(model, bundle.LANDMARKS))
            landmarks.flush()
            self._finder = FaceFinder(Path(landmarks.name))

    def warm(self) -> Face:
        """Runs every step on a drawn pattern, and returns that as if it were a face."""
        rings = (np.hypot(*np.indices((CROP.height, CROP.width)) - 35) * 40 % 256).astype(np.uint8)
        self._finder.find(rings)
        picture = np.dstack([rings] * 3)
        return Face(self._network.embed(self._network.view.cut(picture, CROP.pose)), reduced(rings), 0, True)

    def extract(self, data: bytes) -> Face:
        picture = read_picture(data)
        height, width, _ = picture.shape
        if min(height, width) < SMALLEST_CROP:
            raise UnusableSample(f"the picture is too small to hold a usable face ({width}x{height})")
        grey = _grey(picture)
        found = self._finder.find(grey)
        if found is None:
            raise UnusableSample(_NO_FACE)
        pose = found.pose
        if abs(pose.scale) < abs(self._network.view.pose.scale) and pixel_count(data) > grey.size:
            picture, pose = _in_more_detail(data, picture, pose)
            grey = _grey(picture)
        if abs(pose.scale) < SMALLEST_FACE and not found.is_crop:
            raise UnusableSample(
                f"the face is too small: {abs(pose.scale):.0f} pixels wide, and {SMALLEST_FACE} are needed"
            )
        crop = resized(grey, CROP.width, CROP.height) if found.is_crop else CROP.cut(grey, pose)
        sharpness, texture = light.detail(crop)
        if texture > _NOT_SKIN and found.confidence < 0:
            raise UnusableSample(_NO_FACE)
        if sharpness < _BLURRED:
            raise UnusableSample("the face is too blurred")
        harshness = light.harshness(crop)
        chip = light.lift_shadows(self._network.view.cut(picture, pose), harshness)
        levels = reduced(grey if found.is_crop else crop)
        return Face(self._network.embed(chip), levels, harshness, found.is_crop, found.rivalled)


def _grey(picture: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)


def _in_more_detail(data: bytes, picture: Pixels, pose: Pose) -> tuple[Pixels, Pose]:
    """A large photo is searched at a reduced size, which leaves a distant face too few pixels."""
    larger = read_picture(data, max_pixels=4 * WORKING_PIXELS)
    factor = round(len(larger) / len(picture))
    return larger, pose.then(Pose(factor, (factor - 1) * (0.5 + 0.5j)))
