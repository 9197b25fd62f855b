"""The one reader of pictures: whatever a camera or an editor saved, as upright 8-bit pixels."""

import io
import math
import struct
import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from edgematch.errors import UnusableSample
from edgematch.samples import is_picture

MAX_MEGAPIXELS = 50
WORKING_PIXELS = 1_000_000

Pixels = NDArray[np.uint8]

# Pillow knows dozens more, and one of them runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "GIF", "WEBP", "TIFF")
_TOO_LARGE = f"the picture is larger than the limit of {MAX_MEGAPIXELS} megapixels"
_DAMAGED = "the picture is truncated or damaged"
_BACKDROP = 128

# Pillow warns of huge pictures, which are refused here, and of broken metadata, which does no harm.
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_picture(data: bytes, *, grey: bool = False, max_pixels: int = WORKING_PIXELS) -> Pixels:
    """Rows of RGB, or of grey levels. The picture is halved until it has at most `max_pixels`."""
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_MEGAPIXELS * 10**6:
            raise UnusableSample(f"{_TOO_LARGE} ({image.width}x{image.height})")
        # A JPEG is decoded straight to the smaller size, which is several times faster.
        if (factor := _reduction(image, max_pixels)) > 1:
            image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
        ImageOps.exif_transpose(image, in_place=True)
        image = _in_eight_bits(image)
        if (factor := _reduction(image, max_pixels)) > 1:
            image = image.reduce(factor)
        mode = "L" if grey else "RGB"
        return np.asarray(image if image.mode == mode else image.convert(mode))
    except Image.DecompressionBombError:
        raise UnusableSample(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise UnusableSample(_why_unidentified(data)) from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, OverflowError, struct.error) as error:
        raise UnusableSample(_DAMAGED) from error


def pixel_count(data: bytes) -> int:
    """Of a picture that `read_picture` has accepted, before any halving."""
    return math.prod(Image.open(io.BytesIO(data), formats=_FORMATS).size)


def _why_unidentified(data: bytes) -> str:
    if not data:
        return "the file is empty"
    if is_picture(data):
        return _DAMAGED
    if data[4:8] == b"ftyp":
        return "HEIC, AVIF and video files cannot be read; save the picture as JPEG"
    return "not a picture: expected JPEG, PNG, WebP, PGM, BMP, GIF or TIFF"


def _reduction(image: Image.Image, max_pixels: int) -> int:
    factor = 1
    while math.ceil(image.width / factor) * math.ceil(image.height / factor) > max_pixels:
        factor *= 2
    return factor


def _in_eight_bits(image: Image.Image) -> Image.Image:
    """The picture in mode L or RGB."""
    if image.mode[0] in "IF":
        return _from_deep_grey(np.asarray(image))
    if image.has_transparency_data:
        # What nobody can see must not be matched. Pixels that show at all keep their own colour.
        image = image.convert("RGBA")
        backdrop = Image.new("RGB", image.size, (_BACKDROP,) * 3)
        backdrop.paste(image, mask=image.getchannel("A").point([0] + [255] * 255))
        return backdrop
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        return _from_inks(image, profile)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def _from_deep_grey(levels: NDArray[np.generic]) -> Image.Image:
    """Pillow's own conversion clips at 255. Cameras also keep 10 or 12 bits in a 16-bit file."""
    values = np.nan_to_num(levels.astype(np.float32), copy=False).clip(0, None)
    brightest = float(values.max())
    white = next((limit for limit in (1, 255, 1023, 4095, 65535) if brightest <= limit), brightest)
    return Image.fromarray(np.rint(values * (255 / white)).astype(np.uint8))


def _from_inks(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    except ImageCms.PyCMSError:
        # Editors leave the RGB original's profile in a file that they convert.
        return image.convert("RGB")
