"""Evidence in a file: JSON Lines, a head with the signed checkpoints and then one line per record.

A file of checkpoints alone is a bundle with no records, so any bundle can serve as a witness later.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from typing import IO, Literal, NamedTuple

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from edgematch.audit.checker import Tampered
from edgematch.errors import BadInput
from edgematch.v1.admin_pb2 import LogHead, LogRow, Witness
from edgematch.v1.state_pb2 import Signed

FORMAT, VERSION = "edgematch-bundle", 1

Contents = Literal["whole log", "selection", "checkpoints"]


class Bundle(NamedTuple):
    contents: Contents
    head: LogHead
    rows: Iterator[LogRow]

    def as_witnesses(self, source: str) -> list[Witness]:
        kept = [self.head.checkpoint, *(witness.checkpoint for witness in self.head.witnesses)]
        return [Witness(source=source, checkpoint=checkpoint) for checkpoint in kept]


def write_bundle(file: IO[bytes], contents: Contents, head: LogHead, rows: Iterable[LogRow] = ()) -> int:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "contents": contents,
        "head": json_format.MessageToDict(head),
    }
    file.write(json.dumps(header).encode() + b"\n")
    count = 0
    for row in rows:
        line = f'{{"position": {row.position}, "entry": "{b64encode(row.entry).decode()}"'
        if contents == "selection":
            line += f', "proof": {json.dumps([node.hex() for node in row.proof])}'
        else:
            line += f', "hashes": "{b64encode(row.hashes).decode()}"'
            if row.HasField("checkpoint"):
                line += f', "checkpoint": "{b64encode(row.checkpoint.SerializeToString()).decode()}"'
        file.write(line.encode() + b"}\n")
        count += 1
    return count


def read_bundle(file: IO[bytes]) -> Bundle:
    try:
        header = json.loads(file.readline(2**26))
        if header["format"] != FORMAT or header["contents"] not in ("whole log", "selection", "checkpoints"):
            raise ValueError
        if header["version"] > VERSION:
            raise BadInput(f"{file.name} was written by a newer edgematch; upgrade to read it")
        return Bundle(header["contents"], json_format.ParseDict(header["head"], LogHead()), _rows(file))
    except (ValueError, KeyError, TypeError, RecursionError, json_format.ParseError):
        raise BadInput(f"{file.name} is not an audit bundle or a checkpoint file") from None


def _rows(file: IO[bytes]) -> Iterator[LogRow]:
    for number, line in enumerate(file, start=2):
        if not line.strip():
            continue
        try:
            fields = json.loads(line.decode())
            row = LogRow(position=fields["position"], entry=b64decode(fields["entry"], validate=True))
            if "proof" in fields:
                row.proof.extend(map(bytes.fromhex, fields["proof"]))
            if "hashes" in fields:
                row.hashes = b64decode(fields["hashes"], validate=True)
            if "checkpoint" in fields:
                row.checkpoint.CopyFrom(Signed.FromString(b64decode(fields["checkpoint"], validate=True)))
        except (ValueError, KeyError, TypeError, RecursionError, DecodeError):
            raise Tampered(f"line {number} of the bundle is unreadable") from None
        yield row
