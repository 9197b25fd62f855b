"""What every edge enforces: limits, thresholds, rules and models."""

import hashlib
import math
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sqlalchemy import Connection, delete, insert, select

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.decision.pool import Abilities
from edgematch.errors import BadInput, NotFound
from edgematch.matchers import open_matcher
from edgematch.models import CHUNK_BYTES, MAX_MODEL_BYTES, current_version, model_version
from edgematch.names import check_text
from edgematch.v1.admin_pb2 import Changed, PolicyChange
from edgematch.v1.state_pb2 import ModelChunk, ModelInfo, Policy, Rules, Threshold
from edgematch_central.controller import Controller, stored_model
from edgematch_central.storage import tables
from edgematch_central.storage.store import Write

MAX_RULES_BYTES = 8 * 2**20

_LIMITS = (
    "offline_limit_seconds",
    "lockout_failures",
    "lockout_seconds",
    "template_update",
    "retention_seconds",
)


def default_policy() -> Policy:
    return Policy(
        offline_limit_seconds=7 * times.DAY,
        lockout_failures=5,
        lockout_seconds=30,
        rules=Rules(admit_everyone=True),
    )


def load(connection: Connection) -> Policy:
    return Policy.FromString(connection.scalars(select(tables.policy.c.policy)).one())


def save(write: Write, policy: Policy) -> None:
    write.connection.execute(delete(tables.policy))
    write.connection.execute(insert(tables.policy), {"policy": policy.SerializeToString()})
    write.state.policy_revision = write.next_revision()


def change(write: Write, wanted: PolicyChange) -> Changed:
    before, policy = load(write.connection), load(write.connection)
    _set_limits(write, policy, wanted)
    if wanted.HasField("threshold"):
        _set_threshold(write, policy, wanted.threshold)
    if wanted.HasField("rules") and wanted.rules != policy.rules:
        _set_rules(write, policy, wanted.rules)
    if wanted.HasField("current_model"):
        _make_current(write, policy, wanted.current_model)
    if policy != before:
        save(write, policy)
    return Changed(revision=write.state.revision, count=int(policy != before))


def _set_limits(write: Write, policy: Policy, wanted: PolicyChange) -> None:
    given = {field.name: value for field, value in wanted.ListFields() if field.name in _LIMITS}
    different = {name: value for name, value in given.items() if value != getattr(policy, name)}
    for name, value in different.items():
        times.check_span(value)
        setattr(policy, name, value)
    if policy.offline_limit_seconds < 3:
        raise BadInput("the offline limit must be at least 3s, as edges hear from the controller every 2 s")
    if different:
        write.record(Kind.POLICY, b"", **different)


def _set_threshold(write: Write, policy: Policy, chosen: Threshold) -> None:
    if not math.isfinite(chosen.threshold) or not (0 <= chosen.fmr <= 1 and 0 <= chosen.fnmr <= 1):
        raise BadInput("a threshold must be a finite number, with its error rates between 0 and 1")
    if chosen in policy.thresholds:
        return
    for text in (chosen.matcher, chosen.version, chosen.basis):
        check_text(text, "a threshold's description")
    others = [
        each for each in policy.thresholds if (each.matcher, each.version) != (chosen.matcher, chosen.version)
    ]
    del policy.thresholds[:]
    policy.thresholds.extend([*others, chosen])
    write.record(
        Kind.THRESHOLD,
        b"",
        **{"threshold": chosen.threshold} | {field.name: value for field, value in chosen.ListFields()},
    )


def _set_rules(write: Write, policy: Policy, rules: Rules) -> None:
    if rules.ByteSize() > MAX_RULES_BYTES:
        raise BadInput(f"the rules may take at most {MAX_RULES_BYTES >> 20} MiB")
    for site in rules.sites:
        try:
            ZoneInfo(site.time_zone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise BadInput(f"site {site.name}: {site.time_zone!r} is not an IANA time zone") from None
    policy.rules.CopyFrom(rules)
    digest = hashlib.sha256(rules.SerializeToString()).hexdigest()
    write.record(
        Kind.RULES,
        sites=len(rules.sites),
        grants=len(rules.grants),
        admit_everyone=rules.admit_everyone,
        sha256=digest,
    )


def _make_current(write: Write, policy: Policy, wanted: ModelInfo) -> None:
    chosen = published(policy, wanted.matcher, wanted.version)
    if chosen is None:
        raise NotFound(f"version {wanted.version} of the {wanted.matcher} model is not published")
    if not chosen.current:
        for model in policy.models:
            if model.matcher == wanted.matcher:
                model.current = model.version == wanted.version
        write.record(Kind.MODEL, matcher=wanted.matcher, version=wanted.version)


def published(policy: Policy, matcher: str, version: str) -> ModelInfo | None:
    return next((each for each in policy.models if (each.matcher, each.version) == (matcher, version)), None)


def current_matcher(central: Controller, connection: Connection, name: str) -> Abilities:
    """The matcher with the model that new enrolments use."""
    version = (
        current_version(load(connection), name) or open_matcher(name, None, central.matchers.models).version
    )
    return central.matchers.get(name, version)


def write_model(central: Controller, operator: str, chunk: ModelChunk) -> None:
    model, columns = chunk.model, tables.models.c
    if model.size > MAX_MODEL_BYTES:
        raise BadInput(f"a model may take at most {MAX_MODEL_BYTES >> 20} MiB")
    if chunk.offset % CHUNK_BYTES or len(chunk.data) != min(CHUNK_BYTES, model.size - chunk.offset):
        raise BadInput(f"a model is sent in chunks of {CHUNK_BYTES} bytes")
    with central.store.write(operator) as write:
        policy = load(write.connection)
        if published(policy, model.matcher, model.version):
            return
        place = {
            "matcher": check_text(model.matcher, "a matcher"),
            "version": model.version,
            "start": chunk.offset,
        }
        write.connection.execute(
            delete(tables.models).where(*(columns[name] == place[name] for name in place))
        )
        write.connection.execute(insert(tables.models), place | {"data": chunk.data})
        if chunk.offset + len(chunk.data) < model.size:
            return
        if model_version(stored_model(write.connection, model.matcher, model.version)) != model.version:
            raise BadInput("the model that arrived does not have the hash that it was sent under")
        policy.models.add(matcher=model.matcher, version=model.version, size=model.size)
        _make_current(write, policy, model)
        save(write, policy)


def read_model(connection: Connection, wanted: ModelChunk) -> ModelChunk:
    model, columns = wanted.model, tables.models.c
    place = (
        columns.matcher == model.matcher,
        columns.version == model.version,
        columns.start == wanted.offset % 2**63,
    )
    data = connection.scalar(select(columns.data).where(*place))
    if data is None:
        raise NotFound(f"the controller does not have that part of the {model.matcher} model")
    return ModelChunk(model=model, offset=wanted.offset, data=data)
