"""Filling a fleet with people and records faster than its interfaces would, to measure at size."""

import os
import random
from contextlib import closing

from edgematch.audit.chain import Kind
from edgematch.people import Enrolled
from edgematch.samples import Sample
from edgematch.synthetic.signatures import Writer
from edgematch.v1.edge_pb2 import Comparison
from edgematch.v1.log_pb2 import Record
from edgematch_central.controller import Controller
from edgematch_central.registry import subjects

EMBEDDING_BYTES = 512
AT_ONCE = 2000


def direct_edge(fleet, name):
    """Not started, and with no simulated link to slow it down."""
    edge = fleet.add_edge(name, start=False)
    edge.configure(edge.link.address, fleet.address)
    return edge


def enrol_writers(fleet, count):
    writers = {f"writer-{number}": Writer(number) for number in range(count)}
    for subject, writer in writers.items():
        fleet.operator.enrol(subject, "signature", [Sample(writer.sign(attempt)) for attempt in range(5)])
    return writers


def add_people(fleet, count, template=lambda: os.urandom(EMBEDDING_BYTES), matcher=None):
    """Through the controller's own write path. Sync never looks inside a template. Returns their keys."""
    keys, matcher = [], matcher or fleet.operator.matcher("signature")
    enrolment = {"matcher": matcher.name, "version": matcher.version, "sample_kind": matcher.sample_kind}
    with closing(Controller(fleet.controller.folder)) as central:
        for start in range(0, count, AT_ONCE):
            with central.store.write("benchmark") as write:
                people = []
                for number in range(start, min(start + AT_ONCE, count)):
                    subject = subjects.new_person(write, f"person-{number}").subject
                    subject.name = f"Person Number {number}"
                    subject.enrolments.add(**enrolment, time=write.time)
                    people.append(Enrolled(subject, [template()]))
                    write.record(Kind.ENROL, subject.key)
                    keys.append(subject.key)
                subjects.save(central, write, people)
    return keys


def decision(keys, time):
    """A record as an edge makes it, about one of these people."""
    score = random.gauss(8, 4)
    return Record(
        kind="decision",
        time=time,
        controller_time=time,
        subject=random.choice(keys),
        accepted=score >= 0,
        reason="matched" if score >= 0 else "no_match",
        score=score,
        threshold=0,
        comparisons=[Comparison(matcher="signature", version="1", template_revision=77, score=score)],
    )
