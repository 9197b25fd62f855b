"""The private certificate authority, and what its certificates say.

A certificate is valid at any date, so neither a long outage nor a dead clock strands a door. What
its holder may do today is in the controller's registry, under the certificate's serial number.
"""

import os
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from edgematch.errors import BadInput
from edgematch.rpc import CONTROLLER_NAME
from edgematch.signing import PrivateKey, PublicKey, is_valid

_CURVE = ec.SECP256R1()
_FIRST_DAY = datetime(1960, 1, 1, tzinfo=UTC)
_LAST_DAY = datetime(9999, 12, 31, tzinfo=UTC)
_SERIAL_BYTES = 16


class Holder(StrEnum):
    AUTHORITY = "authority"
    CONTROLLER = "controller"
    EDGE = "edge"
    INVITATION = "invitation"
    OPERATOR = "operator"


class Identity(NamedTuple):
    holder: str
    name: str
    serial: bytes
    public_key: PublicKey
    certificate: bytes


class Authority(NamedTuple):
    key: PrivateKey
    certificate: bytes

    @classmethod
    def create(cls) -> "Authority":
        key, name = new_key(), _name(Holder.AUTHORITY, f"edgematch {os.urandom(4).hex()}")
        builder = _builder(name, name, key.public_key())
        builder = builder.add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        return cls(key, builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))

    def issue(self, holder: Holder, name: str, public_key: PublicKey) -> Identity:
        issuer = x509.load_pem_x509_certificate(self.certificate).subject
        builder = _builder(_name(holder, name), issuer, public_key)
        usage = ExtendedKeyUsageOID.CLIENT_AUTH
        if holder is Holder.CONTROLLER:
            usage = ExtendedKeyUsageOID.SERVER_AUTH
            builder = builder.add_extension(
                x509.SubjectAlternativeName([x509.DNSName(CONTROLLER_NAME)]), False
            )
        builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), critical=False)
        return identity_of(builder.sign(self.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))


def _name(holder: Holder, name: str) -> x509.Name:
    unit = x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, holder.value)
    return x509.Name([unit, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _builder(subject: x509.Name, issuer: x509.Name, public_key: PublicKey) -> x509.CertificateBuilder:
    serial = int.from_bytes(os.urandom(_SERIAL_BYTES)) | 1
    return x509.CertificateBuilder(issuer, subject, public_key, serial, _FIRST_DAY, _LAST_DAY)


@lru_cache(maxsize=8192)
def identity_of(pem: bytes) -> Identity:
    try:
        certificate = x509.load_pem_x509_certificate(pem)
        holder, name = (str(attribute.value) for attribute in certificate.subject)
        serial = certificate.serial_number.to_bytes(_SERIAL_BYTES)
    except (ValueError, OverflowError):
        raise BadInput("not an edgematch certificate") from None
    return Identity(holder, name, serial, _on_our_curve(certificate.public_key()), pem)


def is_issued_by(pem: bytes, authority: PublicKey) -> bool:
    certificate = x509.load_pem_x509_certificate(pem)
    return is_valid(authority, certificate.signature, certificate.tbs_certificate_bytes)


def to_der(pem: bytes) -> bytes:
    return x509.load_pem_x509_certificate(pem).public_bytes(serialization.Encoding.DER)


def to_pem(der: bytes) -> bytes:
    return x509.load_der_x509_certificate(der).public_bytes(serialization.Encoding.PEM)


def new_key() -> PrivateKey:
    return ec.generate_private_key(_CURVE)


def key_secret(key: PrivateKey) -> bytes:
    return key.private_numbers().private_value.to_bytes(32)


def key_from_secret(secret: bytes) -> PrivateKey:
    return ec.derive_private_key(int.from_bytes(secret), _CURVE)


def private_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_pem(key: PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def load_private(pem: bytes) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, PrivateKey):
        raise BadInput("not an edgematch private key")
    return key


def load_public(pem: bytes) -> PublicKey:
    try:
        return _on_our_curve(serialization.load_pem_public_key(pem))
    except ValueError:
        raise BadInput("not a public key") from None


def _on_our_curve(key: object) -> PublicKey:
    if not isinstance(key, PublicKey) or key.curve.name != _CURVE.name:
        raise BadInput("the key must be on the P-256 curve")
    return key
