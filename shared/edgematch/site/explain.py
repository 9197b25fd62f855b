"""Why someone may or may not pass: the edges' own decision, given a sample that matches."""

import re
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from edgematch import times
from edgematch.decision.decide import Attempt, History, Now, Standing, decide, pin_digest
from edgematch.decision.fusion import Evidence
from edgematch.decision.rules import in_scope, required_kinds, rule_on, scope_of
from edgematch.errors import BadInput
from edgematch.reasons import Reason
from edgematch.samples import PIN, SIGNATURE
from edgematch.v1.admin_pb2 import Person
from edgematch.v1.edge_pb2 import Answer, Comparison
from edgematch.v1.state_pb2 import Enrolment, Pin, Policy, Subject

_RIGHT_PIN = b"0"


class Explanation(NamedTuple):
    accepted: bool
    reason: str
    why: str
    by: list[str]
    """The kinds of sample that the answer is for."""
    rules: str
    """What the rules and the validity dates say, whatever else stands in the way."""
    held: bool
    """Whether the rules let the edge know the person at all."""


def explain(person: Person, policy: Policy, edge: str, time: int) -> Explanation:
    """Lockouts and the age of the cache are known only at the edge, and so are left out."""
    subject = Subject(
        groups=person.groups,
        valid_from=person.valid_from,
        valid_until=person.valid_until,
        enrolments=person.enrolments,
    )
    enrolled = [each.sample_kind for each in person.enrolments[-1:]]
    ways = [list(required_kinds(policy.rules, edge)) or enrolled or [SIGNATURE]]
    if person.pin_expiry_time:
        subject.pin.CopyFrom(Pin(digest=pin_digest(subject, _RIGHT_PIN), expiry_time=person.pin_expiry_time))
        ways.append([PIN])
    standing = Standing(subject, person.suspended)

    def answer_to(kinds: list[str]) -> Answer:
        attempt = Attempt(edge, dict.fromkeys(kinds, _RIGHT_PIN), _matching)
        return decide(attempt, standing, policy, History(), Now(time, 0)).answer

    tried = [(answer_to(kinds), kinds) for kinds in ways]
    answer, kinds = max(tried, key=lambda each: (each[0].accepted, each[0].reason != Reason.NOT_ENROLLED))
    ruling = rule_on(policy.rules, edge, subject, time).why
    why = answer.detail or (ruling if answer.accepted else answer.reason.replace("_", " "))
    held = in_scope(scope_of(policy.rules, edge), person.groups)
    return Explanation(answer.accepted, answer.reason, why, kinds, ruling, held)


def _matching(enrolment: Enrolment, data: bytes) -> Evidence:
    return Evidence(enrolment.sample_kind, Comparison(matcher=enrolment.matcher, score=1))


def site_time(text: str | None, zone: tzinfo) -> datetime:
    """A time without an offset is the site's, and one without a date is today's there."""
    now = times.to_datetime(times.now()).astimezone(zone)
    if text is None:
        return now
    written = re.sub(r"(^|[ T])(\d:)", r"\g<1>0\2", text.strip())
    try:
        moment = datetime.fromisoformat(f"{now.date()}T{written}" if written[2:3] == ":" else written)
        local = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC).astimezone(zone)
    except (ValueError, OverflowError):
        raise BadInput(
            f"{text!r} is not a time such as 08:00, 2027-03-01T08:00 or 2027-03-01T07:00Z"
        ) from None
    if moment.tzinfo:
        return local
    if local.replace(tzinfo=None) != moment:
        raise BadInput(f"the clocks in {zone} skip {text}, as they go forward that night")
    if (again := local.replace(fold=1)).utcoffset() != local.utcoffset():
        both = " or ".join(each.isoformat(timespec="minutes") for each in (local, again))
        raise BadInput(f"the clocks in {zone} show {text} twice that night; write {both}")
    return local
