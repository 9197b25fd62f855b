"""How both kinds of host keep a person: two sealed values, found by a fingerprint of the id.

The templates are bound to the subject's key and to each one's matcher and version, so a row moved
to another person, or relabelled, does not open.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from edgematch.names import same_id
from edgematch.sealing import Sealer
from edgematch.v1.state_pb2 import Enrolment, Policy, Subject, Templates, Unit


class Enrolled(NamedTuple):
    subject: Subject
    templates: Sequence[bytes]
    """One for each of the subject's enrolments."""

    def template_of(self, enrolment: Enrolment) -> bytes:
        return self.templates[[each.matcher for each in self.subject.enrolments].index(enrolment.matcher)]

    def unit(self) -> Unit:
        templates = Templates(templates=self.templates)
        return Unit(subject=self.subject.SerializeToString(), templates=templates.SerializeToString())


class PeopleSealer:
    def __init__(self, sealer: Sealer) -> None:
        self._sealer = sealer

    def lookup(self, subject_id: str) -> bytes:
        return self._sealer.fingerprint(b"id", same_id(subject_id).encode())

    def seal(self, subject: Subject, unit: Unit) -> tuple[bytes, bytes]:
        return (
            self._sealer.seal(unit.subject, subject.key),
            self._sealer.seal(unit.templates, _template_binding(subject)),
        )

    def subject(self, key: bytes, sealed_subject: bytes) -> Subject:
        return Subject.FromString(self._sealer.unseal(sealed_subject, key))

    def unit(
        self, key: bytes, sealed_subject: bytes, sealed_templates: bytes
    ) -> tuple[Subject, bytes, bytes]:
        """The subject, and the two serialized halves of their Unit."""
        serialized = self._sealer.unseal(sealed_subject, key)
        subject = Subject.FromString(serialized)
        return subject, serialized, self._sealer.unseal(sealed_templates, _template_binding(subject))

    def enrolled(self, key: bytes, sealed_subject: bytes, sealed_templates: bytes) -> Enrolled:
        subject, _, templates = self.unit(key, sealed_subject, sealed_templates)
        return Enrolled(subject, Templates.FromString(templates).templates)


def _template_binding(subject: Subject) -> bytes:
    return (
        subject.key + "".join([f"\0{each.matcher}\0{each.version}" for each in subject.enrolments]).encode()
    )


def content_digest(*parts: bytes) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()


def sum_digests(digests: Iterable[bytes]) -> bytes:
    """One digest for a set of them, whatever their order."""
    return (sum(map(int.from_bytes, digests)) % 2**256).to_bytes(32)


def state_digest(people: Iterable[bytes], denials: Iterable[bytes], policy: Policy) -> bytes:
    """What a cache adds up to, from its people's content digests and its denials' payloads."""
    rest = map(content_digest, [*denials, policy.SerializeToString(deterministic=True)])
    return sum_digests([sum_digests(people), *rest])
