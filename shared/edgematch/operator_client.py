"""What an operator's script uses to run the fleet. The command line is built on it."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

import grpc

from edgematch import times
from edgematch.errors import BadInput, Unreachable
from edgematch.models import CHUNK_BYTES, Model, ModelDownload, ModelStore, current_version
from edgematch.names import check_id, check_name
from edgematch.profile import Profile, read_profile
from edgematch.rpc import calling, first_reachable
from edgematch.samples import Sample
from edgematch.v1 import admin_pb2 as pb
from edgematch.v1.admin_pb2_grpc import AuditStub, FleetStub, PeopleStub, PoliciesStub
from edgematch.v1.state_pb2 import Empty, ModelChunk, ModelInfo, Policy

if TYPE_CHECKING:
    from edgematch.matchers import AnyMatcher

Request = TypeVar("Request")
Reply = TypeVar("Reply")

OUT_OF_SERVICE = ("revoked", "replaced")
PEOPLE_PER_CALL = 2000
_LONG_CALL_SECONDS = 600
# A copy may be elsewhere; an unapproved edge may know the person by a key that a restore lost.
_IN_DOUBT = ("cloned", "unapproved")


class SyncResult(NamedTuple):
    status: pb.FleetStatus
    unconfirmed: list[str]
    repaired: list[str]
    """Edges whose cache was found wrong during the wait."""

    @property
    def in_sync(self) -> bool:
        return not self.unconfirmed and not self.status.scrub_due


class Operator:
    """Every method raises an `EdgematchError` that names the cause if the controller refuses."""

    def __init__(self, profile: str | os.PathLike[str] | None = None, timeout: float = 120) -> None:
        path = profile or os.environ.get("EDGEMATCH_PROFILE")
        if not path:
            raise BadInput("name an operator profile with --profile FILE or EDGEMATCH_PROFILE")
        self.profile, self._timeout = read_profile(Path(path)), timeout
        self._matchers: dict[str, AnyMatcher] = {}
        self._connect()

    def _connect(self) -> None:
        credentials = grpc.ssl_channel_credentials(
            self.profile.authority, self.profile.key, self.profile.certificate
        )
        self._address, self._channel = first_reachable(self.profile.addresses, credentials)
        self._people, self._fleet = PeopleStub(self._channel), FleetStub(self._channel)
        self._policies, self._audit = PoliciesStub(self._channel), AuditStub(self._channel)

    def _call(
        self, method: "grpc.UnaryUnaryMultiCallable[Request, Reply]", request: Request, seconds: float = 0
    ) -> Reply:
        try:
            with calling(f"the controller at {self._address}"):
                return method(request, timeout=seconds or self._timeout)
        except Unreachable:
            # The next call starts afresh, with whichever replica answers.
            self._connect()
            raise

    # People

    def matcher(self, name: str) -> "AnyMatcher":
        """The matcher with the fleet's current model, which is fetched, or else published from this host."""
        from edgematch.matchers import open_matcher

        if name not in self._matchers:
            store, policy = ModelStore(), self.policy()
            version = current_version(policy, name)
            if version and not store.find(name, version):
                self._download(
                    next(m for m in policy.models if (m.matcher, m.version) == (name, version)), store
                )
            matcher = open_matcher(name, version, store)
            if not version and (local := store.find(name)):
                self.publish_model(local)
            self._matchers[name] = matcher
        return self._matchers[name]

    def enrol(
        self,
        subject: str,
        matcher: str,
        samples: Sequence[Sample],
        *,
        name: str | None = None,
        replace: bool = False,
        allow_duplicate: bool = False,
        consent_time: int = 0,
    ) -> pb.Person:
        """The template is made here; the samples do not leave this host."""
        from edgematch.matchers import make_template

        request = pb.EnrolRequest(
            id=check_id(subject),
            name=name,
            replace=replace,
            allow_duplicate=allow_duplicate,
            consent_time=consent_time,
        )
        loaded = self.matcher(matcher)
        request.matcher, request.version, request.template = (
            matcher,
            loaded.version,
            make_template(loaded, samples),
        )
        return self.enrol_template(request)

    def enrol_template(self, request: pb.EnrolRequest) -> pb.Person:
        return self._call(self._people.Enrol, request, _LONG_CALL_SECONDS)

    def put(self, people: Sequence[pb.Details]) -> pb.Changed:
        """Add or change up to `PEOPLE_PER_CALL` people, all or none."""
        return self._call(self._people.Put, pb.PutRequest(people=people))

    def people(self) -> list[pb.Person]:
        everyone, after = list[pb.Person](), b""
        while True:
            page = self._call(self._people.List, pb.ListRequest(after=after))
            everyone += page.people
            if not (after := page.next):
                return sorted(everyone, key=lambda person: person.id)

    def person(self, subject: str) -> pb.Person:
        return self._call(self._people.Show, _person(subject))

    def suspend(self, *subjects: str, by_import: bool = False) -> pb.Changed:
        return self._call(
            self._people.Suspend, pb.SuspendRequest(ids=map(check_id, subjects), by_import=by_import)
        )

    def resume(self, *subjects: str, by_import: bool = False) -> pb.Changed:
        """With `by_import`, only suspensions that an import made are lifted."""
        return self._call(
            self._people.Resume, pb.SuspendRequest(ids=map(check_id, subjects), by_import=by_import)
        )

    def unlock(self, subject: str) -> pb.Changed:
        return self._call(self._people.Unlock, _person(subject))

    def revert(self, subject: str) -> pb.Changed:
        return self._call(self._people.Revert, _person(subject))

    def issue_pin(self, subject: str, valid_seconds: float) -> pb.Code:
        return self._call(
            self._people.IssuePin, pb.CodeRequest(id=check_id(subject), valid_seconds=valid_seconds)
        )

    def issue_ticket(self, subject: str, matcher: str, valid_seconds: float = times.DAY) -> pb.Code:
        request = pb.CodeRequest(id=check_id(subject), matcher=matcher, valid_seconds=valid_seconds)
        return self._call(self._people.IssueTicket, request)

    def erase(self, subject: str) -> pb.Receipt:
        return self._call(self._people.Erase, _person(subject))

    def receipt(self, receipt: str) -> pb.Receipt:
        return self._call(self._people.ShowReceipt, pb.Named(name=receipt))

    def unseen(self, seconds: float) -> list[pb.Person]:
        return sorted(
            self._call(self._people.ListUnseen, pb.UnseenRequest(seconds=seconds)).people, key=lambda p: p.id
        )

    # Edges and operators

    def invite(
        self, name: str, valid_seconds: float = times.DAY, *, central_matching: bool = False
    ) -> pb.Code:
        request = pb.InviteRequest(
            name=check_name(name, "an edge's name"),
            valid_seconds=valid_seconds,
            central_matching=central_matching,
        )
        return self._call(self._fleet.Invite, request)

    def approve(self, edge: str) -> pb.Changed:
        return self._call(self._fleet.Approve, pb.Named(name=edge))

    def set_matching(self, edge: str, *, central_matching: bool) -> pb.Changed:
        return self._call(
            self._fleet.SetMatching, pb.InviteRequest(name=edge, central_matching=central_matching)
        )

    def revoke_edge(self, edge: str) -> pb.Revocation:
        return self._call(self._fleet.Revoke, pb.Named(name=edge))

    def status(self) -> pb.FleetStatus:
        return self._call(self._fleet.Status, Empty())

    def wait_for_sync(self, timeout: float = 30) -> SyncResult:
        """Until every edge has checked its cache against the controller's and uploaded its journal."""
        deadline = time.monotonic() + timeout
        probe = _once_reachable(
            lambda: self._call(self._fleet.Probe, Empty(), max(timeout, 5)).probe, deadline
        )
        status, unconfirmed = self._wait(
            lambda edge: edge.confirmed_probe >= probe and edge.holds_current_state,
            lambda status, waiting: bool(waiting) or status.scrub_due,
            deadline,
        )
        return SyncResult(
            status, unconfirmed, [edge.name for edge in status.edges if edge.failed_probe >= probe]
        )

    def wait_for_denial(
        self, change: pb.Changed, timeout: float = 30, *, connected_only: bool = False
    ) -> list[str]:
        """Returns the edges that have not confirmed a suspension or a resume in time."""
        return self._wait(
            lambda edge: edge.denials_revision >= change.revision and edge.state not in _IN_DOUBT,
            lambda status, waiting: any(edge.connected or not connected_only for edge in waiting),
            time.monotonic() + timeout,
        )[1]

    def _wait(
        self,
        has_shown: Callable[[pb.EdgeStatus], bool],
        worth_waiting: Callable[[pb.FleetStatus, list[pb.EdgeStatus]], bool],
        deadline: float,
    ) -> tuple[pb.FleetStatus, list[str]]:
        shown, pause = set[tuple[str, int]](), 0.01
        while True:
            status = _once_reachable(self.status, deadline)
            in_service = {
                (edge.name, edge.joined_time): edge
                for edge in status.edges
                if edge.state not in OUT_OF_SERVICE
            }
            shown |= {host for host, edge in in_service.items() if has_shown(edge)}
            waiting = [edge for host, edge in in_service.items() if host not in shown]
            if time.monotonic() >= deadline or not worth_waiting(status, waiting):
                return status, [edge.name for edge in waiting]
            time.sleep(pause := min(1.3 * pause, 0.25))

    def issue_operator(self, name: str, role: str, valid_seconds: float) -> tuple[Profile, pb.OperatorInfo]:
        from edgematch.certificates import new_key, private_pem, public_pem

        key = new_key()
        request = pb.OperatorRequest(
            name=name, role=role, valid_seconds=valid_seconds, public_key=public_pem(key.public_key())
        )
        issued = self._call(self._fleet.IssueOperator, request)
        return Profile(
            list(issued.addresses), self.profile.authority, issued.certificate, private_pem(key)
        ), issued.operator

    def operators(self) -> Sequence[pb.OperatorInfo]:
        return self._call(self._fleet.ListOperators, Empty()).operators

    def revoke_operator(self, name: str) -> pb.Changed:
        return self._call(self._fleet.RevokeOperator, pb.Named(name=name))

    # Policy and models

    def policy(self) -> Policy:
        return self._call(self._policies.Show, Empty())

    def change_policy(self, change: pb.PolicyChange) -> pb.Changed:
        return self._call(self._policies.Change, change)

    def calibrate(self, matcher: str, fmr: float) -> pb.Calibration:
        return self._call(
            self._policies.Calibrate, pb.CalibrationRequest(matcher=matcher, fmr=fmr), _LONG_CALL_SECONDS
        )

    def publish_model(self, model: Model) -> None:
        """Send the model to every edge, and make it the one that new enrolments use."""
        data = model.path.read_bytes()
        info = ModelInfo(matcher=model.matcher, version=model.version, size=len(data))
        if all((each.matcher, each.version) != (info.matcher, info.version) for each in self.policy().models):
            for offset in range(0, len(data), CHUNK_BYTES):
                self._call(
                    self._policies.WriteModel,
                    ModelChunk(model=info, offset=offset, data=data[offset : offset + CHUNK_BYTES]),
                )
        self.change_policy(pb.PolicyChange(current_model=info))
        self._matchers.pop(model.matcher, None)

    def _download(self, model: ModelInfo, store: ModelStore) -> None:
        download = ModelDownload(model)
        while wanted := download.wanted():
            download.add(self._call(self._policies.ReadModel, wanted))
        store.install(model.matcher, download.checked(), make_current=store.find(model.matcher) is None)

    # The log

    def log_pages(self, query: pb.LogQuery) -> Iterator[pb.LogPage]:
        """Pages of the log as it stood at the first one. `edgematch.audit.records.Logged.of` reads a row."""
        query = pb.LogQuery.FromString(query.SerializeToString())
        page = self._call(self._audit.Read, query)
        # The controller reads the next page while the caller works on this one.
        with ThreadPoolExecutor(1) as ahead:
            while page.start < page.end:
                query.start, query.end = page.start, page.end
                following = ahead.submit(self._call, self._audit.Read, query)
                yield page
                page = following.result()
        yield page

    def log_rows(self, query: pb.LogQuery) -> Iterator[pb.LogRow]:
        for page in self.log_pages(query):
            yield from page.rows

    def log_head(self) -> pb.LogHead:
        return self._call(self._audit.Head, Empty())

    def note_export(self, what: str, subject: str | None = None) -> None:
        self._call(self._audit.NoteExport, pb.ExportNote(what=what, subject=subject))

    def exposures(self) -> Sequence[pb.Exposure]:
        return self._call(self._audit.ListExposure, Empty(), _LONG_CALL_SECONDS).exposures

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _person(subject: str) -> pb.Named:
    return pb.Named(name=check_id(subject))


def _once_reachable(ask: Callable[[], Reply], deadline: float) -> Reply:
    while True:
        try:
            return ask()
        except Unreachable:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
