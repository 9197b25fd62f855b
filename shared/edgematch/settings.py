"""TOML files that people edit, checked against a pydantic model."""

import tomllib
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from edgematch.errors import BadInput
from edgematch.rpc import check_address
from edgematch.table import decode

Address = Annotated[str, AfterValidator(check_address)]


class Settings(BaseModel):
    # A misspelt setting that was ignored would look as if it had been applied.
    model_config = ConfigDict(extra="forbid", frozen=True)


S = TypeVar("S", bound=Settings)


def read_settings(path: Path, kind: type[S]) -> S:
    try:
        return kind.model_validate(tomllib.loads(decode(path.read_bytes())))
    except (tomllib.TOMLDecodeError, BadInput) as error:
        raise BadInput(f"{path}: {error}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = "no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        place = ".".join(map(str, first["loc"]))
        raise BadInput(f"{path}: {place}: {cause.removeprefix('Value error, ')}") from None
