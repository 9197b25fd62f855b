"""A state machine over the real stores and sync rules, against a model of what must hold."""

import itertools
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from edgematch.errors import NotFound
from edgematch.v1.admin_pb2 import Details, ListRequest, Named, PolicyChange, PutRequest, SuspendRequest
from edgematch.v1.state_pb2 import Denial, Door, Grant, Rules, Site
from edgematch_central import backup, passphrase
from edgematch_central.setup import initialise
from wired import WiredController, WiredEdge

IDS, DOORS = st.sampled_from(["007", "7", "Zoë"]), st.sampled_from(["north", "south"])
STAFF_ONLY_SOUTH = Rules(
    sites=[Site(name="site", time_zone="UTC", doors=[Door(edge="north"), Door(edge="south")])],
    grants=[
        Grant(name="all", groups=["*"], edges=["north"]),
        Grant(name="few", groups=["staff"], edges=["south"]),
    ],
)


class Network(RuleBasedStateMachine):
    start = None

    def __init__(self):
        super().__init__()
        self.folder, self.numbers = Path(tempfile.mkdtemp(dir=self.start.parent)), itertools.count()
        shutil.copytree(self.start, self.folder, dirs_exist_ok=True)
        self.controller = WiredController(self.folder / "central")
        self.edges = {name: WiredEdge(self.folder / name) for name in ("north", "south")}
        self.linked, self.backups, self.restores = set(), [], []
        self.pins, self.answers = {}, []
        self.heard = {name: [] for name in self.edges}
        """The denials that each edge has been sent, ever."""
        for subject in ("007", "7"):
            self.enrol(subject, "staff")
        self.back_up()
        self.settle()

    def linked_edge(self, door):
        if door not in self.linked:
            self.edges[door].connect(self.controller)
            self.linked.add(door)
        return self.edges[door]

    def people(self):
        return {person.key: person for person in self.controller.people.List(ListRequest()).people}

    @rule(subject=IDS, group=st.sampled_from(["staff", "guest"]))
    def enrol(self, subject, group):
        self.controller.people.Put(PutRequest(people=[Details(id=subject, groups={"names": [group]})]))
        self.pins[subject] = self.controller.give_pin(subject)

    @rule(subject=IDS, action=st.sampled_from(["Erase", "Suspend", "Resume"]))
    def deny(self, subject, action):
        request = Named(name=subject) if action == "Erase" else SuspendRequest(ids=[subject])
        try:
            getattr(self.controller.people, action)(request)
        except NotFound:
            assert subject not in [person.id for person in self.people().values()]

    @rule(rules=st.sampled_from([Rules(admit_everyone=True), STAFF_ONLY_SOUTH]))
    def change_rules(self, rules):
        self.controller.policies.Change(PolicyChange(rules=rules))

    @rule(door=DOORS, subject=IDS)
    def attempt(self, door, subject):
        answer = self.edges[door].verify(subject, self.pins.get(subject, "0"))
        self.answers.append((answer.transaction, door, answer.accepted))
        if answer.accepted:
            key = self.edges[door].edge.cache.find(subject).subject.key
            assert key not in denied(self.heard[door], Denial.SUSPEND)

    @rule(door=DOORS, budget=st.sampled_from([140, 2**20]))
    def read_a_page(self, door, budget):
        page = self.linked_edge(door).read_page(budget)
        self.heard[door] += [Denial.FromString(each.payload) for each in page.denials]
        if page.caught_up:
            self.edges[door].check()

    @rule(door=DOORS, most=st.integers(1, 3), acknowledged=st.booleans())
    def upload(self, door, most, acknowledged):
        self.linked_edge(door).upload(most, acknowledged)

    @rule(door=DOORS)
    def partition(self, door):
        self.linked.discard(door)

    @rule(door=DOORS)
    def crash(self, door):
        self.edges[door] = self.edges[door].restarted()
        self.linked.discard(door)

    @precondition(lambda self: len(self.backups) < 3)
    @rule()
    def back_up(self):
        self.backups.append(self.folder / f"backup-{next(self.numbers)}")
        backup.back_up(self.controller.central.folder, self.backups[-1], "secret")

    @rule(which=st.integers(0, 2))
    def restore(self, which):
        self.controller.central.close()
        folder = self.folder / f"central-{next(self.numbers)}"
        self.restores.append(
            backup.restore(self.backups[which % len(self.backups)], folder, "secret").restore
        )
        self.controller, self.linked = WiredController(folder), set()

    @invariant()
    def nobody_whose_erasure_an_edge_has_heard_of_is_there(self):
        for door, each in self.edges.items():
            assert not denied(self.heard[door], Denial.ERASE) & set(each.edge.cache.keys())

    @rule()
    def settle(self):
        doors = [self.linked_edge(door) for door in self.edges]
        for door, each in zip(self.edges, doors, strict=True):
            self.read_a_page(door, 2**20)
            while each.upload():
                pass
        people, heard = self.people(), [*self.heard["north"], *self.heard["south"]]
        assert not denied(heard, Denial.ERASE) & people.keys()
        suspended = {key for key, person in people.items() if person.suspended}
        assert suspended == denied(heard, Denial.SUSPEND) & people.keys()
        everyone = self.edges["south"].edge.cache.state.policy.rules.admit_everyone
        assert set(self.edges["north"].edge.cache.keys()) == people.keys()
        assert set(self.edges["south"].edge.cache.keys()) == {
            key for key, person in people.items() if everyone or "staff" in person.groups
        }
        decisions = self.controller.logged(kinds=["decision"])
        found = [(each.transaction, each.entry.edge, each.record.accepted) for each in decisions]
        assert sorted(found) == sorted(self.answers)
        findings = self.controller.verify(self.restores)
        assert (findings.quarantined, findings.missing) == (0, 0)
        assert not self.controller.logged(kinds=["edge_cloned"])

    def teardown(self):
        self.settle()
        for each in self.edges.values():
            each.edge.close()
        self.controller.central.close()
        shutil.rmtree(self.folder)


def denied(denials, kind):
    lifted = {each for denial in denials for each in denial.lifts}
    return {denial.target for denial in denials if denial.kind == kind and denial.id not in lifted}


@pytest.fixture
def network(tmp_path, monkeypatch):
    monkeypatch.setattr(passphrase, "SCRYPT_COST", 2)
    monkeypatch.setattr(Network, "start", tmp_path / "start")
    initialise(Network.start / "central", "127.0.0.1:1")
    controller = WiredController(Network.start / "central")
    for name in ("north", "south"):
        controller.join(name, Network.start / name).edge.close()
    controller.central.close()
    return Network


def test_any_order_of_changes_partitions_crashes_and_restores(network):
    # Shrinking a failure takes minutes, as every step commits to disk.
    quick = settings(max_examples=15, stateful_step_count=40, phases=[Phase.generate])
    run_state_machine_as_test(network, settings=quick)
