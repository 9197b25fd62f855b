import numpy as np
import pytest

from edgematch.matchers import make_template, open_matcher
from edgematch.samples import Sample
from edgematch.samples.signature import read_signature
from edgematch.synthetic.signatures import Writer


def test_the_same_arguments_give_the_same_signature_and_others_another():
    writer = Writer(3)
    assert writer.sign(1, 2) == Writer(3).sign(1, 2.0)
    assert writer.forged(1) == Writer(3).forged(1)
    assert len({writer.sign(1), writer.sign(2), writer.sign(1, 2), writer.forged(1), Writer(-3).sign(1)}) == 5


def test_signatures_have_a_human_pace_and_some_lift_the_pen():
    signatures = [read_signature(Writer(seed).sign(0)) for seed in range(30)]
    assert all(1 < signature.time[-1] < 6 for signature in signatures)
    assert {np.count_nonzero(~signature.pen_down) for signature in signatures} == {1, 2, 3, 4}


@pytest.fixture(scope="module")
def margins():
    """Above the default matcher's threshold: on the day, after two years, and forged."""
    matcher, rows = open_matcher("signature"), []
    for writer in map(Writer, range(15)):
        template = matcher.load(make_template(matcher, [Sample(writer.sign(n)) for n in range(5)]))
        for n in range(5, 11):
            probes = writer.sign(n), writer.sign(n, day=730), writer.forged(n)
            rows.append([matcher.compare(template, matcher.extract(probe)) for probe in probes])
    return np.array(rows).T - matcher.operating_point.threshold


def test_the_default_matcher_tells_writers_from_forgers(margins):
    assert margins[0].min() > 0 > margins[2].max()


def test_writers_drift(margins):
    assert margins[0].mean() - 1 > margins[1].mean() > margins[2].mean() + 5
