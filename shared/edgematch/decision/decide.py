"""The decision: a function of (attempt, subject, policy, history, now), with no I/O.

The checks run from the cheapest to the dearest, and the first to fail gives the reason. Rules come
after the comparison, so "outside the schedule" in the log always means that it really was them.
"""

import hmac
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from edgematch import times
from edgematch.decision.fusion import Evidence, fuse
from edgematch.decision.rules import overnight, required_kinds, rule_on
from edgematch.errors import BadInput, MatcherUnavailable, MissingExtra
from edgematch.reasons import Reason
from edgematch.samples import PIN
from edgematch.v1.edge_pb2 import Answer, Comparison
from edgematch.v1.state_pb2 import Enrolment, Policy, Subject

# A PIN can be guessed, so it is limited even where lockouts are off or lax.
PIN_FAILURES, PIN_WAIT_SECONDS = 5, 30.0


def _not_compared(enrolment: Enrolment, data: bytes) -> Evidence:
    raise MatcherUnavailable("there is nothing to compare with")


class Attempt(NamedTuple):
    edge: str
    samples: Mapping[str, bytes] = {}
    """By kind."""
    compare: Callable[[Enrolment, bytes], Evidence] = _not_compared
    cache_age: float | None = 0.0
    """In seconds, less any extension of the offline limit; None if never in sync."""


class Standing(NamedTuple):
    subject: Subject
    suspended: bool


class History(NamedTuple):
    """A subject's failures in a row at one edge."""

    failures: int = 0
    failed_at: float = 0.0
    unlock_time: int = 0
    """The subject's own, when these failures were counted."""


class Now(NamedTuple):
    time: int | None
    """None if the clock is known to be wrong."""
    running: float
    """Seconds by a clock that nobody can set."""


class Verdict(NamedTuple):
    answer: Answer
    history: History


def decide(
    attempt: Attempt, standing: Standing | None, policy: Policy, history: History, now: Now
) -> Verdict:
    if stale := staleness(attempt.cache_age, policy):
        return Verdict(rejection(Reason.CACHE_TOO_OLD, stale), history)
    if standing is None:
        return Verdict(rejection(Reason.UNKNOWN_SUBJECT), history)
    subject = standing.subject
    if subject.unlock_time > history.unlock_time:
        history = History(unlock_time=subject.unlock_time)
    answer = _screen(attempt, standing, policy, history, now) or _compare(attempt, subject, policy)
    if answer.reason in (Reason.NO_MATCH, Reason.REPLAY):
        history = History(history.failures + 1, now.running, history.unlock_time)
    elif answer.reason == Reason.MATCHED:
        history = History(unlock_time=history.unlock_time)
        _admit(answer, attempt, subject, policy, now)
    return Verdict(answer, history)


def rejection(reason: Reason, detail: str = "") -> Answer:
    return Answer(reason=reason, detail=detail)


def staleness(cache_age: float | None, policy: Policy) -> str:
    """Why the cache may not be used, or nothing."""
    if cache_age is None:
        return "this edge has not been in sync with the controller yet"
    if cache_age > policy.offline_limit_seconds:
        return f"not in sync for over {times.format_span(policy.offline_limit_seconds)}, the offline limit"
    return ""


def enrolment_for(subject: Subject, kind: str) -> Enrolment | None:
    """Of several for one kind of sample, the latest counts."""
    return next((each for each in reversed(subject.enrolments) if each.sample_kind == kind), None)


def pin_digest(subject: Subject, pin: bytes) -> bytes:
    return hmac.digest(subject.secret, b"pin" + b"".join(pin.split()), "sha256")


def _screen(
    attempt: Attempt, standing: Standing, policy: Policy, history: History, now: Now
) -> Answer | None:
    """The rejections that need no look at the samples."""
    subject, by_pin = standing.subject, PIN in attempt.samples
    if standing.suspended:
        return rejection(Reason.SUSPENDED)
    for kind in attempt.samples:
        if not (subject.HasField("pin") if kind == PIN else enrolment_for(subject, kind)):
            return rejection(Reason.NOT_ENROLLED, f"not enrolled for a {kind} sample")
    missing = [kind for kind in required_kinds(policy.rules, attempt.edge) if kind not in attempt.samples]
    if missing and not by_pin:
        return rejection(Reason.MORE_SAMPLES_NEEDED, f"this edge also needs: {', '.join(missing)}")
    limits = [(policy.lockout_failures, policy.lockout_seconds)] if policy.lockout_failures else []
    if by_pin:
        limits.append((PIN_FAILURES, PIN_WAIT_SECONDS))
    waits = [history.failed_at + wait - now.running for most, wait in limits if history.failures >= most]
    if waits and max(waits) > 0:
        detail = f"{history.failures} failures in a row; next try in {math.ceil(max(waits))} s"
        return rejection(Reason.LOCKED_OUT, detail)
    return None


def _compare(attempt: Attempt, subject: Subject, policy: Policy) -> Answer:
    try:
        evidence = [_evidence(attempt, subject, kind, data) for kind, data in attempt.samples.items()]
    except BadInput as error:
        return rejection(Reason.UNUSABLE_SAMPLE, str(error))
    except (MatcherUnavailable, MissingExtra) as error:
        return rejection(Reason.MATCHER_UNAVAILABLE, str(error))
    return _weigh(evidence, required_kinds(policy.rules, attempt.edge))


def _evidence(attempt: Attempt, subject: Subject, kind: str, data: bytes) -> Evidence:
    enrolment = enrolment_for(subject, kind)
    if enrolment is not None:
        return attempt.compare(enrolment, data)
    right = hmac.compare_digest(pin_digest(subject, data), subject.pin.digest)
    return Evidence(PIN, Comparison(matcher=PIN, score=float(right), threshold=1))


def _weigh(evidence: Sequence[Evidence], required: Sequence[str]) -> Answer:
    fused = fuse(evidence, required)
    reason = Reason.MATCHED if fused.matched else Reason.NO_MATCH
    return Answer(
        reason=Reason.REPLAY if any(each.replay for each in evidence) else reason,
        score=fused.score,
        threshold=fused.threshold,
        probability=None if fused.log_odds is None else (1 + math.tanh(fused.log_odds / 2)) / 2,
        comparisons=[each.comparison for each in evidence],
    )


def _admit(answer: Answer, attempt: Attempt, subject: Subject, policy: Policy, now: Now) -> None:
    """It is them: accept, unless the PIN has run out or the rules say no."""
    refusal, why = rule_on(policy.rules, attempt.edge, subject, now.time)
    if PIN in attempt.samples and now.time is None:
        refusal, why = Reason.CLOCK_WRONG, "the edge's clock is wrong, and the PIN may have expired"
    elif PIN in attempt.samples and (now.time or 0) >= subject.pin.expiry_time:
        refusal, why = Reason.PIN_EXPIRED, f"the PIN expired at {times.iso(subject.pin.expiry_time)}"
    answer.detail = why if refusal or not policy.rules.admit_everyone else ""
    if refusal:
        answer.reason = refusal
    else:
        answer.accepted, answer.name = True, subject.name
        answer.overnight = overnight(policy.rules, attempt.edge, subject, now.time)
