"""The real stores, services and sync rules of both ends, joined by calls in place of a network."""

import inspect
from contextlib import contextmanager
from types import SimpleNamespace

from edgematch import certificates, times
from edgematch.audit.checker import check_log
from edgematch.audit.records import Logged
from edgematch.profile import read_profile
from edgematch.tokens import read_token
from edgematch.v1.admin_pb2 import CodeRequest, Details, InviteRequest, LogQuery, PutRequest
from edgematch.v1.edge_pb2 import Sample, VerifyRequest
from edgematch.v1.log_pb2 import Checkpoint
from edgematch.v1.state_pb2 import Empty
from edgematch.v1.sync_pb2 import Denials
from edgematch_central import feed
from edgematch_central.controller import Controller
from edgematch_central.presence import Attendance
from edgematch_central.registry import edges, policies
from edgematch_central.registry.enrolment import Enroller
from edgematch_central.services import admin
from edgematch_central.services.sync import SyncService
from edgematch_central.setup import initialise
from edgematch_central.storage.store import read_state
from edgematch_edge.cache_check import Snapshot
from edgematch_edge.edge import Edge
from edgematch_edge.joining import make_folder
from edgematch_edge.sync import greeting
from edgematch_edge.sync.follower import apply_page
from edgematch_edge.verifier import Verifier


class Stub:
    """Calls what a service's handlers would run in a thread, as the holder of a certificate."""

    def __init__(self, service, certificate):
        self._service, self._identity = service, certificates.identity_of(certificate)

    def __getattr__(self, name):
        handler = getattr(self._service, name)
        work = inspect.unwrap(handler, stop=lambda each: not inspect.iscoroutinefunction(each))
        return lambda request: work(self._service, request, self._identity)


class WiredController:
    def __init__(self, folder):
        self.central = Controller(folder)
        parts = self.central, Attendance(self.central), Enroller(self.central)
        operator = read_profile(folder / "operator.toml").certificate
        self.people, self.fleet, self.policies, self.audit = (
            Stub(service(*parts), operator)
            for service in (
                admin.PeopleService,
                admin.FleetService,
                admin.PoliciesService,
                admin.AuditService,
            )
        )
        self.sync = SyncService(*parts, streams=None, matcher=None)

    def join(self, name, folder):
        token = read_token(self.fleet.Invite(InviteRequest(name=name, valid_seconds=60)).code)
        guest = Stub(self.sync, certificates.to_pem(token.certificate))
        make_folder(folder, certificates.to_pem(token.authority), token.addresses, guest.Join)
        return WiredEdge(folder)

    def give_pin(self, subject):
        self.people.Put(PutRequest(people=[Details(id=subject)]))
        return self.people.IssuePin(CodeRequest(id=subject, valid_seconds=3600)).code

    def logged(self, **query):
        return [Logged.of(row) for row in self.audit.Read(LogQuery(**query)).rows]

    def verify(self, restores=(), witnesses=()):
        head = self.audit.Head(Empty())
        for each in witnesses:
            head.witnesses.add(source="elsewhere", checkpoint=each)
        query = LogQuery(end=Checkpoint.FromString(head.checkpoint.payload).size, evidence=True)
        return check_log(self.central.public_key, head, self.audit.Read(query).rows, restores)


class WiredEdge:
    def __init__(self, folder):
        self.folder, self.edge, self.damage = folder, Edge(folder), []
        self._verifier = Verifier(self.edge, SimpleNamespace(request_repair=self.damage.append))

    def restarted(self):
        """Nothing is saved on the way out, so this is a crash."""
        self.edge.close()
        return WiredEdge(self.folder)

    def verify(self, subject, pin):
        samples = [Sample(kind="pin", data=pin.encode())]
        return self._verifier.verify(VerifyRequest(subject=subject, samples=samples))

    def connect(self, controller):
        self._central, self.stub = controller.central, Stub(controller.sync, self.edge.identity.certificate)
        while not greeting.heed(self.edge, self.stub.Greet(greeting.hello(self.edge))):
            pass
        if not self.edge.revoked:
            self.stub.ReturnDenials(Denials(denials=greeting.denials_to_return(self.edge)))

    def _scope(self, connection):
        known = edges.authorise(connection, self.edge.identity, edges.IN_SERVICE)
        return known.scope(policies.load(connection)) if known.state == edges.ACTIVE else None

    def next_page(self, budget=2**20):
        with self._central.store.read() as connection:
            cursor, state = self.edge.cache.state.cursor, read_state(connection)
            return feed.build_page(self._central, connection, state, cursor, self._scope(connection), budget)

    def read_page(self, budget=2**20):
        page = self.next_page(budget)
        self.edge.clock.heard(times.now())
        apply_page(self.edge, page, page.caught_up)
        return page

    def upload(self, most=1000, acknowledged=True):
        batch = self.edge.outbox.next_batch(most)
        if batch:
            head = self.stub.Upload(batch)
            if acknowledged:
                self.edge.outbox.acknowledge(head)
        return batch

    def check(self):
        with self._central.store.read() as connection:
            Snapshot(self.edge.cache).check(feed.digest_of(connection, self._scope(connection)))

    def sync(self, controller):
        self.connect(controller)
        while not self.read_page().caught_up or self.upload():
            pass
        self.check()


@contextmanager
def wired_pair(folder):
    """A controller and an edge called door, in sync, who know ada and her `pin`."""
    initialise(folder / "central", "127.0.0.1:1")
    controller = WiredController(folder / "central")
    pair = SimpleNamespace(controller=controller, door=controller.join("door", folder / "door"))
    pair.pin = controller.give_pin("ada")
    pair.door.sync(controller)
    try:
        yield pair
    finally:
        pair.door.edge.close()
        pair.controller.central.close()
