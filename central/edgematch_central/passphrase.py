"""A stream encrypted under a passphrase: scrypt, then AES-GCM in numbered chunks.

Each chunk's nonce is its number and whether it is the last, so chunks cannot be reordered and a
file that was cut short does not pass for a whole one.
"""

import io
import os
import unicodedata
from typing import IO, Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from edgematch.errors import BadInput

MAGIC = b"edgematch backup 1\n"
SCRYPT_COST = 2**17
_SALT_BYTES, _TAG_BYTES, _CHUNK_BYTES = 16, 16, 2**20


class _Chunks(io.RawIOBase):
    def __init__(self, file: IO[bytes], passphrase: str, salt: bytes) -> None:
        secret = unicodedata.normalize("NFC", passphrase).encode(errors="surrogateescape")
        self._cipher = AESGCM(Scrypt(salt, length=32, n=SCRYPT_COST, r=8, p=1).derive(secret))
        self._file, self._count, self._pending = file, 0, bytearray()

    def _nonce(self, last: bool) -> bytes:
        self._count += 1
        return self._count.to_bytes(11) + bytes([last])


class Encrypting(_Chunks):
    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        salt = os.urandom(_SALT_BYTES)
        super().__init__(file, passphrase, salt)
        file.write(MAGIC + salt)

    def write(self, data: Any) -> int:
        self._pending += data
        while len(self._pending) >= _CHUNK_BYTES:
            self._emit(last=False)
        return len(data)

    def _emit(self, last: bool) -> None:
        self._file.write(self._cipher.encrypt(self._nonce(last), bytes(self._pending[:_CHUNK_BYTES]), MAGIC))
        del self._pending[:_CHUNK_BYTES]

    def close(self) -> None:
        if not self.closed:
            super().close()
            self._emit(last=True)


class Decrypting(_Chunks):
    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        magic = file.read(len(MAGIC))
        if magic != MAGIC:
            newer = magic.startswith(MAGIC[:-2])
            raise BadInput(
                f"{file.name} is " + ("from a newer edgematch" if newer else "not an edgematch backup")
            )
        super().__init__(file, passphrase, file.read(_SALT_BYTES))
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._pending and not self._ended:
            sealed = self._file.read(_CHUNK_BYTES + _TAG_BYTES)
            self._ended = len(sealed) < _CHUNK_BYTES + _TAG_BYTES
            try:
                self._pending += self._cipher.decrypt(self._nonce(self._ended), sealed, MAGIC)
            except InvalidTag:
                cause = (
                    "the passphrase is wrong, or the file is damaged"
                    if self._count == 1
                    else "it is damaged or cut short"
                )
                raise BadInput(f"cannot open {self._file.name}: {cause}") from None
        size = min(len(buffer), len(self._pending))
        buffer[:size] = self._pending[:size]
        del self._pending[:size]
        return size
