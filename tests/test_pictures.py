import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from edgematch.errors import UnusableSample
from edgematch.samples.picture import read_picture

pytestmark = pytest.mark.filterwarnings("ignore:Corrupt EXIF", "ignore:Image size")

ROWS, COLUMNS = np.mgrid[:96, :64]
COLOUR = np.dstack([ROWS * 2.6, COLUMNS * 4, 255 - ROWS - COLUMNS]).astype(np.uint8)
GREY = np.asarray(Image.fromarray(COLOUR).convert("L"))


def saved(picture, kind, mode=None, **options):
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, kind, **options)
    return file.getvalue()


def error(pixels, expected):
    assert pixels.dtype == np.uint8
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(int) - expected).mean()


@pytest.mark.parametrize(
    ("kind", "mode", "tolerance"),
    [
        ("PNG", "RGB", 0),
        ("PNG", "RGBA", 0),
        ("PPM", "RGB", 0),
        ("BMP", "RGB", 0),
        ("TIFF", "RGB", 0),
        ("TIFF", "CMYK", 0),
        ("JPEG", "RGB", 2),
        ("JPEG", "CMYK", 2),
        ("WEBP", "RGB", 2),
        ("GIF", "RGB", 5),
    ],
)
def test_every_format_gives_the_same_colours(kind, mode, tolerance):
    assert error(read_picture(saved(COLOUR, kind, mode)), COLOUR) <= tolerance


def test_a_palette_is_looked_up():
    assert error(read_picture(saved(Image.fromarray(COLOUR).quantize(), "PNG")), COLOUR) < 5


def test_grey_and_colour_convert_both_ways():
    assert error(read_picture(saved(COLOUR, "PNG"), grey=True), GREY) == 0
    assert error(read_picture(saved(GREY, "PPM")), np.dstack([GREY] * 3)) == 0
    assert error(read_picture(saved(GREY, "PNG", "LA"), grey=True), GREY) == 0


@pytest.mark.parametrize("kind", ["PNG", "PPM", "TIFF"])
@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_sixteen_bits_are_scaled_not_clipped(kind, white):
    deep = np.rint(GREY * (white / 255)).astype(np.uint16)
    assert error(read_picture(saved(deep, kind), grey=True), GREY) == 0


def test_floating_point_levels():
    assert error(read_picture(saved(GREY / np.float32(255), "TIFF"), grey=True), GREY) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, COLOUR[:, ::-1]), (3, np.rot90(COLOUR, 2)), (6, np.rot90(COLOUR)), (8, np.rot90(COLOUR, -1))],
)
def test_exif_orientation_is_applied(kind, orientation, stored):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    assert error(read_picture(saved(stored, kind, exif=exif)), COLOUR) < 2


def test_broken_metadata_does_no_harm():
    data = saved(COLOUR, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff")
    assert error(read_picture(data), COLOUR) < 2


def test_cmyk_with_a_leftover_rgb_profile():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert error(read_picture(saved(COLOUR, "JPEG", "CMYK", icc_profile=profile)), COLOUR) < 2


def test_invisible_pixels_are_dropped_and_faint_ones_kept():
    alpha = np.where(COLUMNS < 32, 0, 90).astype(np.uint8)
    pixels = read_picture(saved(np.dstack([COLOUR, alpha]), "PNG"))
    assert np.ptp(pixels[:, :32]) == 0
    assert error(pixels[:, 32:], COLOUR[:, 32:]) == 0


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_a_large_picture_is_halved_until_it_fits(kind):
    large = Image.fromarray(COLOUR).resize((64 * 16, 96 * 16))
    assert error(read_picture(saved(large, kind), max_pixels=64 * 96 * 3), COLOUR) < 2


@pytest.mark.parametrize("side", [7100, 10_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = saved(GREY, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(UnusableSample, match="limit of 50 megapixels"):
        read_picture(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "PPM", "BMP", "GIF", "TIFF"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_truncated_file_is_refused(kind, share):
    data = saved(COLOUR, kind)
    with pytest.raises(UnusableSample, match="truncated"):
        read_picture(data[: int(len(data) * share)])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"x,y,t\n1,2,3\n", "not a picture"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "save the picture as JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
    ],
)
def test_other_files_are_named(data, cause):
    with pytest.raises(UnusableSample, match=cause):
        read_picture(data)


@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "PPM", "BMP", "GIF"]), st.integers(0, 150), st.binary(min_size=1)
)
def test_damage_gives_pixels_or_a_refusal(kind, position, junk):
    data = bytearray(saved(COLOUR, kind))
    data[position : position + len(junk)] = junk
    try:
        assert read_picture(bytes(data)).shape[2] == 3
    except UnusableSample as refusal:
        assert "picture" in str(refusal)
