"""What may serve as an id or a name."""

import re
import unicodedata

from edgematch.errors import BadInput

MAX_TEXT = 256
# A certificate's common name holds no more.
MAX_NAME_BYTES = 64

_FORBIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def check_text(text: str, what: str) -> str:
    if len(text) > MAX_TEXT:
        raise BadInput(f"{what} may have at most {MAX_TEXT} characters")
    if _FORBIDDEN.search(text):
        raise BadInput(f"{what} must be UTF-8 text without control characters")
    return text


def check_id(subject: str) -> str:
    if not subject.strip():
        raise BadInput("a subject's id cannot be empty")
    return check_text(subject, "a subject's id")


def same_id(subject: str) -> str:
    """Ids are opaque, except that keyboards differ in whether `ë` is one character or two."""
    return unicodedata.normalize("NFC", subject)


def spelled_out(text: str) -> str:
    """With control characters as escapes, so that they show and do not act."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def check_name(name: str, what: str) -> str:
    """The name of an edge or an operator."""
    check_text(name, what)
    if not name or name != name.strip() or len(name.encode()) > MAX_NAME_BYTES:
        raise BadInput(f"{what} must have 1 to {MAX_NAME_BYTES} bytes, and no space at either end")
    return name
