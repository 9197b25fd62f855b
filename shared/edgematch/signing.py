"""Signatures. What is signed starts with the message's type, so one kind cannot pass as another."""

from typing import TypeVar

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from google.protobuf.message import Message

from edgematch.errors import BadInput
from edgematch.v1.state_pb2 import Signed

PrivateKey = ec.EllipticCurvePrivateKey
PublicKey = ec.EllipticCurvePublicKey

M = TypeVar("M", bound=Message)

_SCHEME = ec.ECDSA(hashes.SHA256())


class BadSignature(BadInput):
    """The authority did not sign this."""


def sign_bytes(key: PrivateKey, data: bytes) -> bytes:
    return key.sign(data, _SCHEME)


def is_valid(key: PublicKey, signature: bytes, data: bytes) -> bool:
    try:
        key.verify(signature, data, _SCHEME)
    except InvalidSignature:
        return False
    return True


def sign(key: PrivateKey, message: Message) -> Signed:
    payload = message.SerializeToString()
    return Signed(payload=payload, signature=sign_bytes(key, _labelled(type(message), payload)))


def open_signed(key: PublicKey, signed: Signed, kind: type[M]) -> M:
    if not is_valid(key, signed.signature, _labelled(kind, signed.payload)):
        raise BadSignature(f"a {kind.__name__.lower()} is not signed by this controller's key")
    return kind.FromString(signed.payload)


def _labelled(kind: type[Message], payload: bytes) -> bytes:
    return f"edgematch.v1.{kind.__name__}\0".encode() + payload
