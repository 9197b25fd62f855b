"""Encryption at rest, under a key that each host keeps outside its database."""

import os
from hashlib import blake2b
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from edgematch.errors import StorageError
from edgematch.files import write_private

KEY_FILE = "sealing.key"
KEY_BYTES = 32
_NONCE_BYTES = 12


class BrokenSeal(StorageError):
    """The bytes were altered, moved from another row, or sealed under another key."""


class Sealer:
    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(blake2b(key=key, person=b"seal", digest_size=32).digest())
        self._keyed_hash = blake2b(key=key, person=b"fingerprint", digest_size=16)

    def seal(self, plain: bytes, binding: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, binding)

    def unseal(self, sealed: bytes, binding: bytes) -> bytes:
        try:
            view = memoryview(sealed)
            return self._cipher.decrypt(view[:_NONCE_BYTES], view[_NONCE_BYTES:], binding)
        except (InvalidTag, ValueError, TypeError):
            raise BrokenSeal("a stored row was altered, or sealed under another key") from None

    def fingerprint(self, *parts: bytes) -> bytes:
        """Finds or checks something again without storing it; meaningless without the key."""
        keyed_hash = self._keyed_hash.copy()
        for part in parts:
            keyed_hash.update(len(part).to_bytes(4))
            keyed_hash.update(part)
        return keyed_hash.digest()


def create_key(folder: Path) -> None:
    write_private(folder / KEY_FILE, os.urandom(KEY_BYTES))


def key_path(folder: Path) -> Path:
    """A systemd credential called sealing.key comes before the folder's own file."""
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    if credentials and (Path(credentials) / KEY_FILE).exists():
        return Path(credentials) / KEY_FILE
    return folder / KEY_FILE


def open_sealer(folder: Path) -> Sealer:
    path = key_path(folder)
    key = path.read_bytes()
    if len(key) != KEY_BYTES:
        raise StorageError(f"{path} is not a sealing key: it must hold exactly {KEY_BYTES} bytes")
    return Sealer(key)
