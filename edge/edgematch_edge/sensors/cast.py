"""The people whom simulated sensors play, numbered from 1. Each has a signature and a face."""

from edgematch.samples import FACE, Sample
from edgematch.synthetic.faces import Person
from edgematch.synthetic.signatures import Writer

GROUP = "simulated"
REFERENCES = 5


def subject_id(number: int) -> str:
    return f"simulated-{number:04}"


def genuine(kind: str, number: int, attempt: int, day: float = 0) -> bytes:
    return Person(number).photo(attempt) if kind == FACE else Writer(number).sign(attempt, day)


def impostor(kind: str, number: int, attempt: int) -> bytes:
    """A practised forgery, or the face of someone who is never enrolled."""
    return Person(-attempt).photo(attempt) if kind == FACE else Writer(number).forged(attempt)


def references(kind: str, number: int, session: int = 0) -> list[Sample]:
    """What to enrol them with; each session gives other samples."""
    return [Sample(genuine(kind, number, session * REFERENCES + each)) for each in range(REFERENCES)]
