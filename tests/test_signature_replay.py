"""A recording of a signature is known again; a fresh signature is never taken for one."""

import numpy as np
import pytest

from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.matchers import open_matcher
from edgematch.samples.signature import Signature, read_signature, write_signature
from edgematch.synthetic.signatures import Writer


def _as_svc(signature):
    x, y, time, pressure, pen_down = signature
    points = np.column_stack([x, y, 31_000_000 + 1000 * time, pen_down, 0 * x, 0 * x, pressure])
    return "\r\n".join([str(len(x)), *(" ".join(f"{v:.0f}" for v in point) for point in points)]).encode()


def _changed(change):
    return lambda signature: write_signature(change(signature))


def _noisy(signature):
    x, y = signature[:2] + np.random.default_rng(0).normal(
        0, np.ptp(signature.x) / 500, (2, len(signature.x))
    )
    return signature._replace(x=x, y=y)


COPIES = {
    "in another format": _as_svc,
    "moved and stretched": _changed(lambda s: s._replace(x=s.x / 3 + 50, y=s.y / 2, time=s.time + 60)),
    "turned": _changed(lambda s: s._replace(x=s.x + 0.1 * s.y, y=s.y - 0.1 * s.x)),
    "slower": _changed(lambda s: s._replace(time=s.time * 1.1)),
    "without pressure or strokes": _changed(lambda s: Signature(*s[:3])),
    "trimmed": _changed(lambda s: Signature(*(column[4:-2] for column in s))),
    "with noise": _changed(_noisy),
}


@pytest.fixture(scope="module")
def matcher():
    return open_matcher("signature")


@pytest.fixture(scope="module", params=[1, 2, 3])
def history(matcher, request):
    """A writer, enrolled with attempts 0 to 4, who has since been accepted with 5 to 99."""
    writer = Writer(request.param)
    samples = [matcher.extract(writer.sign(attempt)) for attempt in range(100)]
    return writer, matcher.load(matcher.enrol(samples[:5])), b"".join(map(matcher.trace, samples[5:]))


@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_of_an_enrolled_or_accepted_signature_is_a_replay(matcher, history, copy):
    writer, template, traces = history
    enrolled, accepted = (matcher.extract(COPIES[copy](read_signature(writer.sign(n)))) for n in (2, 60))
    assert matcher.is_replay(template, enrolled, b"")
    assert matcher.is_replay(template, accepted, traces)
    assert not matcher.is_replay(template, accepted, b"")


def test_fresh_signatures_are_not(matcher, history):
    writer, template, traces = history
    assert not any(
        matcher.is_replay(template, matcher.extract(writer.sign(n)), traces) for n in range(100, 150)
    )


@pytest.mark.parametrize("copy", COPIES)
def test_enrolment_names_a_disguised_duplicate(matcher, copy):
    samples = [Writer(4).sign(attempt) for attempt in range(4)]
    samples.insert(3, COPIES[copy](read_signature(samples[1])))
    with pytest.raises(EnrolmentRefused, match="a copy") as refusal:
        matcher.enrol([matcher.extract(sample) for sample in samples])
    assert refusal.value.sample == 3


def test_traces_cut_short_are_refused(matcher, history):
    writer, template, traces = history
    with pytest.raises(BadInput, match="not traces"):
        matcher.is_replay(template, matcher.extract(writer.sign(0)), traces[:-1])
