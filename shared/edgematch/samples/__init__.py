"""Samples as they travel: a kind, and the bytes of a file. Only matchers look inside.

Thin clients import this module, so it must stay free of numpy.
"""

import os
import re
from typing import NamedTuple

from edgematch.errors import BadInput, UnusableSample

SIGNATURE = "signature"
FACE = "face"
VECTOR = "vector"
PIN = "pin"

MAX_SAMPLE_BYTES = 32 * 2**20

# JPEG, PNG, WebP, Netpbm, BMP, GIF, TIFF.
_PICTURE = re.compile(
    rb"\xff\xd8|\x89PNG|RIFF....WEBP|P[1-6]\s+[#\d]|BM....\0\0\0\0|GIF8|II\*\0|MM\0\*", re.S
)


class Sample(NamedTuple):
    """`name` is for messages on this host only. An empty `kind` leaves it to the edge."""

    data: bytes
    kind: str = ""
    name: str = ""


def is_picture(data: bytes) -> bool:
    return _PICTURE.match(data) is not None


def read_sample(path: str | os.PathLike[str], kind: str = "") -> Sample:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            data = file.read(MAX_SAMPLE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    if len(data) > MAX_SAMPLE_BYTES:
        raise UnusableSample(f"{path}: larger than the limit of {MAX_SAMPLE_BYTES >> 20} MiB")
    return Sample(data, kind, os.fspath(path))
