"""The controller's messages as JSON documents and as lines for people."""

from collections.abc import Collection, Mapping
from typing import Any

import click
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from edgematch import times
from edgematch_cli.output import print_json, printable


def document(message: Message, omit: Collection[str] = ()) -> dict[str, Any]:
    """Every field, with times in ISO form and bytes in hex; what is not set is null."""
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        if field.name in omit:
            continue
        value = getattr(message, field.name)
        if field.is_repeated:
            fields[field.name] = [_value(field, each) for each in value]
        else:
            fields[field.name] = (
                None if field.has_presence and not message.HasField(field.name) else _value(field, value)
            )
    return fields


def _value(field: Any, value: Any) -> Any:
    if field.type == FieldDescriptor.TYPE_MESSAGE:
        return document(value)
    if field.type == FieldDescriptor.TYPE_BYTES:
        return value.hex()
    if field.type == FieldDescriptor.TYPE_ENUM:
        return field.enum_type.values_by_number[value].name.lower()
    if field.name == "time" or field.name.endswith("_time"):
        return times.iso(value) if value else None
    return value


def local_time(moment: int) -> str:
    return f"{times.to_datetime(moment).astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""


def report(as_json: bool, fields: object, sentence: str) -> None:
    if as_json:
        print_json(fields)
    else:
        click.echo(printable(sentence))


def print_fields(fields: Mapping[str, object]) -> None:
    """Leaves out those that are empty."""
    width = max(map(len, fields))
    for name, value in fields.items():
        if value not in ("", None):
            click.echo(f"{name:<{width}}  {printable(value)}")
