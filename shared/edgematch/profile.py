"""An operator's profile: one TOML file with the controller's address and the operator's key."""

import json
import tomllib
from pathlib import Path
from typing import NamedTuple

from edgematch.errors import BadInput


class Profile(NamedTuple):
    addresses: list[str]
    authority: bytes
    certificate: bytes
    key: bytes


def read_profile(path: Path) -> Profile:
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        addresses = fields["controller"]
        profile = Profile(addresses, *(fields[name].encode() for name in Profile._fields[1:]))
    except OSError as error:
        raise BadInput(f"cannot read the profile {path}: {error.strerror}") from None
    except (ValueError, KeyError, AttributeError):
        raise BadInput(f"{path} is not an operator profile") from None
    if not isinstance(addresses, list) or not addresses:
        raise BadInput(f'{path}: controller must be a list such as ["127.0.0.1:7443"]')
    return profile


def profile_text(profile: Profile) -> bytes:
    lines = [
        "# An operator's profile. It holds a private key: keep it as you would a password.",
        f"controller = {json.dumps(profile.addresses)}",
        *(f"{name} = '''\n{getattr(profile, name).decode()}'''" for name in Profile._fields[1:]),
    ]
    return "\n".join([*lines, ""]).encode()
