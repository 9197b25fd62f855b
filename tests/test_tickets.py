"""Enrolling at an edge with a one-time ticket."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgematch.errors import BadInput, EdgematchError, NotAllowed, NotFound, UnusableSample
from edgematch.samples import Sample
from edgematch.synthetic.faces import Person
from edgematch.v1.admin_pb2 import Details
from people import Signer, eventually, logged, write_files

SPENT = "unknown, has been used or has expired"


@pytest.fixture(scope="module")
def edge(shared_fleet):
    edge = shared_fleet.add_edge("lobby")
    shared_fleet.wait_for_sync()
    return edge


def ticket_for(fleet, subject, matcher="signature", seconds=600):
    fleet.operator.put([Details(id=subject)])
    return fleet.operator.issue_ticket(subject, matcher, seconds).code


def test_a_ticket_enrols_its_person_once(shared_fleet, edge, edgematch, tmp_path):
    fleet, ada = shared_fleet, Signer("ada")
    fleet.operator.put([Details(id=ada.id)])
    code = edgematch("subject", "ticket", ada.id, "--profile", fleet.profile).stdout.strip()
    assert re.fullmatch(r"\w{4}-\w{4}-\w{4}", code)
    files = write_files(tmp_path, ada.references)
    enrolled = edgematch("edge", "enrol", edge.folder, code.lower().replace("-", " "), *files, "--json")
    assert json.loads(enrolled.stdout)["subject"] == ada.id
    with pytest.raises(NotAllowed, match=SPENT):
        edge.sensor.enrol(code, Signer("intruder").references)
    fleet.wait_for_sync()
    assert edge.sensor.verify(ada.id, ada.signature()).accepted
    assert logged(fleet.operator, kinds=["enrol"])[-1].record.details["ticket_at"] == "lobby"
    stored = b"".join(path.read_bytes() for path in fleet.folder.rglob("*") if path.is_file())
    for secret in (code.encode(), code.replace("-", "").encode(), ada.references[0].data[200:240]):
        assert secret not in stored


def test_only_the_template_travels(shared_fleet, edge):
    code = ticket_for(shared_fleet, "padded", "face-wavelet")
    pictures = [Sample(Person(20).photo(each) + bytes(500_000)) for each in range(3)]
    before = edge.link.bytes_up
    edge.sensor.enrol(code, pictures)
    assert edge.link.bytes_up - before < 100_000


def test_each_sample_gets_feedback_and_a_refusal_does_not_spend_the_ticket(shared_fleet, edge):
    bo, code = Signer("bo", seed=7), ticket_for(shared_fleet, "bo")
    first, second, *_ = bo.references
    assert edge.sensor.check_samples(code, [first]).min_samples == 3
    with pytest.raises(UnusableSample, match="sample 2: a single dot"):
        edge.sensor.check_samples(code, [first, Sample(b"x,y,time\n1,1,0\n")])
    with pytest.raises(BadInput, match="sample 3: a duplicate of sample 1"):
        edge.sensor.check_samples(code, [first, second, first])
    with pytest.raises(BadInput, match="sample 6: does not"):
        edge.sensor.enrol(code, [*bo.references, Signer("other", seed=8).references[0]])
    with pytest.raises(BadInput, match="too few samples"):
        edge.sensor.enrol(code, [first])
    assert not shared_fleet.operator.person("bo").enrolments
    assert edge.sensor.enrol(code, bo.references).subject == "bo"


def test_a_ticket_replaces_a_template_and_lifts_no_suspension(shared_fleet, edge):
    old, new = Signer("cy").enrol(shared_fleet.operator), Signer("cy")
    shared_fleet.operator.suspend("cy")
    edge.sensor.enrol(ticket_for(shared_fleet, "cy"), new.references)
    assert shared_fleet.operator.person("cy").suspended
    shared_fleet.operator.resume("cy")
    shared_fleet.wait_for_sync()
    assert [edge.sensor.verify("cy", each.signature()).accepted for each in (old, new)] == [False, True]


def test_a_ticket_ends_when_it_expires_is_issued_again_or_its_person_is_erased(shared_fleet, edge):
    fleet = shared_fleet
    void = [ticket_for(fleet, "late", seconds=0.01), ticket_for(fleet, "twice"), ticket_for(fleet, "gone")]
    both = [ticket_for(fleet, "twice"), ticket_for(fleet, "twice", "face-wavelet")]
    assert [edge.sensor.describe_ticket(code).sample_kind for code in both] == ["signature", "face"]
    fleet.operator.erase("gone")
    time.sleep(0.01)
    for code in [*void, "", "2222-2222-2222"]:
        with pytest.raises(NotAllowed, match=SPENT):
            edge.sensor.enrol(code, Signer("anyone").references)
    with pytest.raises(NotFound):
        fleet.operator.issue_ticket("mistyped", "signature")


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except EdgematchError as error:
        return error


def test_of_two_who_use_one_ticket_at_once_only_one_enrols(shared_fleet, edge):
    code, rivals = ticket_for(shared_fleet, "raced"), [Signer("raced", seed) for seed in (5, 7)]
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda each: outcome(edge.sensor.enrol, code, each.references), rivals))
    assert sorted(isinstance(each, NotAllowed) for each in results) == [False, True]


def test_enrolments_waiting_on_a_dead_link_hold_up_no_decision(shared_fleet, edge):
    dee = Signer("dee").enrol(shared_fleet.operator)
    code, signature = ticket_for(shared_fleet, "waiting"), dee.signature()
    shared_fleet.wait_for_sync()
    edge.link.silence()
    with ThreadPoolExecutor(10) as threads:
        calls = [threads.submit(outcome, edge.sensor.describe_ticket, code) for _ in range(10)]
        eventually(lambda: sum(call.done() for call in calls) >= 7)
        assert edge.sensor.verify(dee.id, signature).accepted
        assert not all(call.done() for call in calls)
        edge.link.cut()
    assert sum("enrolling needs the controller" in str(call.result()) for call in calls) == 3
    edge.link.restore()
    shared_fleet.wait_for_sync()
    assert edge.sensor.describe_ticket(code).subject == "waiting"


def test_nobody_enrols_at_an_edge_that_is_not_trusted_with_templates(shared_fleet, edge):
    shared_fleet.operator.set_matching(edge.name, central_matching=True)
    shared_fleet.wait_for_sync()
    with pytest.raises(NotAllowed, match="not trusted with templates"):
        edge.sensor.describe_ticket(ticket_for(shared_fleet, "eve"))
