"""Simulated people, enrolled and signing, for tests that run daemons."""

import itertools
import time

from edgematch.audit.records import Logged
from edgematch.samples import Sample
from edgematch.synthetic.signatures import Writer
from edgematch.v1.admin_pb2 import LogQuery

_seeds = itertools.count(1)


class Signer:
    """Never signs the same way twice, which would be a replay."""

    def __init__(self, subject, seed=None):
        self.id, self.writer = subject, Writer(next(_seeds) if seed is None else seed)
        self.references = [Sample(self.writer.sign(attempt)) for attempt in range(5)]
        self._attempts = itertools.count(5)
        self._judge = None

    def enrol(self, operator, **options):
        operator.enrol(self.id, "signature", self.references, **options)
        return self

    def signature(self):
        """One that the matcher accepts: these tests are about the daemons, not its error rate."""
        return self._pick(self.writer.sign, accepted=True)

    def forgery(self):
        return self._pick(self.writer.forged, accepted=False)

    def _pick(self, draw, accepted):
        from edgematch.matchers import make_template, open_matcher

        if self._judge is None:
            matcher = open_matcher("signature")
            self._judge = matcher, matcher.load(make_template(matcher, self.references))
        matcher, template = self._judge
        for attempt in itertools.islice(self._attempts, 100):
            data = draw(attempt)
            if (
                matcher.compare(template, matcher.extract(data)) >= matcher.operating_point.threshold
            ) == accepted:
                return Sample(data)
        raise AssertionError(f"the matcher gets {self.id} wrong 100 times in a row")


def logged(operator, **query):
    return [Logged.of(row) for row in operator.log_rows(LogQuery(**query))]


def eventually(condition, seconds=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return value


def write_files(folder, samples):
    paths = [folder / f"sample-{next(_seeds)}.csv" for _ in samples]
    for path, sample in zip(paths, samples, strict=True):
        path.write_bytes(sample.data)
    return paths
