"""Join tokens as text. A token holds the authority, and a certificate that is good for one join."""

import base64
import binascii
import zlib

from google.protobuf.message import DecodeError

from edgematch.errors import BadInput
from edgematch.v1.sync_pb2 import JoinToken

_PREFIX = "em1"


def write_token(token: JoinToken) -> str:
    return _PREFIX + base64.urlsafe_b64encode(zlib.compress(token.SerializeToString())).decode().rstrip("=")


def read_token(text: str) -> JoinToken:
    # Mail and terminals fold long lines; zlib's checksum notices anything worse.
    body = "".join(text.split()).removeprefix(_PREFIX)
    try:
        return JoinToken.FromString(zlib.decompress(base64.urlsafe_b64decode(body + "==")))
    except (binascii.Error, zlib.error, DecodeError, ValueError):
        raise BadInput("that is not a whole join token; copy all that `edge invite` printed") from None
