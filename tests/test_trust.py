"""Who may call what, and what becomes of requests that make no sense."""

import random
import time

import grpc
import pytest

from edgematch import certificates
from edgematch.certificates import Authority, Holder
from edgematch.errors import BadInput
from edgematch.profile import read_profile
from edgematch.rpc import CONTROLLER_OPTIONS, MAX_MESSAGE_BYTES, calling, socket_address
from edgematch.tokens import read_token
from edgematch.v1 import admin_pb2, edge_pb2, sync_pb2
from edgematch.v1.state_pb2 import Denial, Signed
from edgematch.v1.sync_pb2_grpc import SyncStub
from faults import Badge, run
from people import logged
from wired import WiredEdge


def methods(module):
    return {
        f"/{service.full_name}/{method.name}": method
        for service in module.DESCRIPTOR.services_by_name.values()
        for method in service.methods
    }


ADMIN, SYNC, EDGE = map(methods, (admin_pb2, sync_pb2, edge_pb2))
OPEN_TO_ALL_ROLES = {"List", "Show", "Status", "Probe", "ReadModel"}
MAY = {
    "enroller": OPEN_TO_ALL_ROLES | {"Enrol", "Unlock", "Revert", "IssueTicket"},
    "auditor": OPEN_TO_ALL_ROLES
    | {"ShowReceipt", "ListUnseen", "ListOperators", "Read", "Head", "NoteExport", "ListExposure"},
}


@pytest.fixture(scope="module")
def fleet(shared_fleet):
    shared_fleet.door = shared_fleet.add_edge("door")
    shared_fleet.ada = Badge(shared_fleet, "ada")
    shared_fleet.wait_for_sync()
    return shared_fleet


def channel_with(fleet, key=None, certificate=None):
    credentials = grpc.ssl_channel_credentials(read_profile(fleet.profile).authority, key, certificate)
    return grpc.secure_channel(fleet.address, credentials, CONTROLLER_OPTIONS)


def as_edge(fleet, edge):
    return channel_with(fleet, *((edge.folder / name).read_bytes() for name in ("edge.key", "edge.pem")))


def as_operator(fleet, path):
    return channel_with(fleet, read_profile(path).key, read_profile(path).certificate)


def outcome(channel, path, request=b""):
    try:
        if path.endswith("/Follow"):
            next(channel.stream_stream(path)(iter([request]), timeout=60), None)
        else:
            channel.unary_unary(path)(request, timeout=60)
    except grpc.RpcError as failure:
        return failure.code().name
    return "OK"


def not_refused(channel, paths):
    with channel:
        return {path.rpartition("/")[2] for path in paths if outcome(channel, path) != "PERMISSION_DENIED"}


def issue(fleet, name, role, *options):
    run(fleet, "operator", "issue", name, "--role", role, "-o", fleet.folder / f"{name}.toml", *options)
    return fleet.folder / f"{name}.toml"


def test_no_certificate_or_a_foreign_authoritys_gets_no_connection(fleet):
    key = certificates.new_key()
    foreign = Authority.create().issue(Holder.OPERATOR, "admin", key.public_key()).certificate
    for channel in (
        channel_with(fleet),
        channel_with(fleet, certificates.private_pem(key), foreign),
        grpc.insecure_channel(fleet.address, CONTROLLER_OPTIONS),
    ):
        with channel:
            assert outcome(channel, "/edgematch.v1.Fleet/Status") == "UNAVAILABLE"
    with as_operator(fleet, fleet.profile) as channel:
        assert outcome(channel, "/edgematch.v1.Fleet/Status") == "OK"


def test_each_kind_of_certificate_reaches_only_its_own_calls(fleet):
    token = read_token(fleet.operator.invite("guest").code)
    key = certificates.private_pem(certificates.key_from_secret(token.secret))
    assert not_refused(channel_with(fleet, key, certificates.to_pem(token.certificate)), ADMIN | SYNC) == {
        "Join"
    }
    assert not_refused(as_edge(fleet, fleet.door), [*ADMIN, "/edgematch.v1.Sync/Join"]) == set()
    assert not_refused(as_operator(fleet, fleet.profile), SYNC) == set()


@pytest.mark.parametrize("role", MAY)
def test_each_role_reaches_only_its_own_calls(fleet, role):
    profile = issue(fleet, f"an {role}", role)
    assert not_refused(as_operator(fleet, profile), ADMIN) == MAY[role]
    assert f"is an {role}" in run(None, "subject", "suspend", "ada", "--profile", profile, expect=2)


def test_an_expired_or_revoked_profile_is_refused_and_its_tokens_are_void(fleet, tmp_path):
    brief, fired = issue(fleet, "brief", "auditor", "--valid", "0.1s"), issue(fleet, "fired", "administrator")
    time.sleep(0.1)
    assert "profile is expired" in run(None, "audit", "list", "--profile", brief, expect=2)
    token = run(None, "edge", "invite", "back door", "--profile", fired).strip()
    with as_operator(fleet, fired) as open_already:
        assert outcome(open_already, "/edgematch.v1.Fleet/Status") == "OK"
        run(fleet, "operator", "revoke", "fired")
        assert not_refused(open_already, ADMIN) == set()
    assert "voided" in run(None, "edge", "join", tmp_path / "edge", token, expect=2)
    states = {each["name"]: each["state"] for each in run(fleet, "operator", "list", "--json")}
    assert (states["admin"], states["brief"], states["fired"]) == ("active", "expired", "revoked")
    assert "last administrator" in run(fleet, "operator", "revoke", "admin", expect=2)


def test_a_join_token_works_once_and_not_late(fleet, tmp_path):
    token, late = (run(fleet, "edge", "invite", "once", "--valid", valid).strip() for valid in ("1h", "0s"))
    run(None, "edge", "join", tmp_path / "first", token)
    for refused in (token, late):
        assert "has been used, has expired" in run(
            None, "edge", "join", tmp_path / "second", refused, expect=2
        )
    assert not (tmp_path / "second").exists()
    run(fleet, "edge", "revoke", "once")


def test_an_edge_cannot_upload_as_another_or_invent_a_denial(fleet):
    other = WiredEdge(fleet.add_edge("other", start=False).folder)
    transaction = other.verify("ada", "0").transaction
    batch = other.edge.outbox.next_batch(10)
    other.edge.close()
    erasure = Denial(id=b"new", kind=Denial.ERASE, target=fleet.operator.person("ada").key)
    with as_edge(fleet, fleet.door) as channel:
        with pytest.raises(BadInput, match="not signed by the edge that sent it"), calling("it"):
            SyncStub(channel).Upload(batch)
        for payload in (erasure.SerializeToString(), b"\xff"):
            with pytest.raises(BadInput, match="denial"), calling("it"):
                SyncStub(channel).ReturnDenials(sync_pb2.Denials(denials=[Signed(payload=payload)]))
    assert not logged(fleet.operator, transaction=transaction)
    assert fleet.operator.person("ada")
    run(fleet, "edge", "revoke", "other")
    assert not_refused(as_edge(fleet, fleet.edges[-1]), SYNC) == {"Greet"}


def nonsense(descriptor, chance, depth=0):
    """A well-formed message with extreme values, as the fields for its constructor."""
    choices = {
        "string": ["", "\0", "ada", "door", "x" * 100_000, "'; DROP TABLE log; --"],
        "bytes": [b"", b"\xff" * 12, chance.randbytes(5000)],
        "int64": [-(2**63), 2**63 - 1, 1],
        "uint64": [2**64 - 1, 1],
        "uint32": [2**32 - 1, 1],
        "double": [float("nan"), float("inf"), -1.0, 1e300],
        "bool": [True],
        "enum": [1, 99],
    }
    fields = {}
    for field in descriptor.fields:
        if chance.random() < 0.5 and depth < 3:
            kind = next(
                (name for name in choices if field.type == getattr(field, f"TYPE_{name.upper()}")), None
            )
            value = chance.choice(choices[kind]) if kind else nonsense(field.message_type, chance, depth + 1)
            fields[field.name] = [value] if field.is_repeated else value
    return fields


def bombard(channel, known):
    """Returns the calls that crashed, or that took what they should have refused."""
    chance, faults = random.Random(1), set()
    with channel:
        assert outcome(channel, next(iter(known)), bytes(MAX_MESSAGE_BYTES + 1)) == "RESOURCE_EXHAUSTED"
        for path, method in known.items():
            if outcome(channel, path, b"\xff\xff\xff") == "OK":
                faults.add((path, "unreadable"))
            for _ in range(12):
                request = method.input_type._concrete_class(**nonsense(method.input_type, chance))
                if outcome(channel, path, request.SerializeToString()) in (
                    "INTERNAL",
                    "UNKNOWN",
                    "DATA_LOSS",
                ):
                    faults.add((path, str(request)[:300]))
    return faults


def test_oversized_and_malformed_requests_at_the_edge(fleet):
    with socket_address(fleet.door.folder) as address:
        assert not bombard(grpc.insecure_channel(address), EDGE)
    fleet.operator.unlock("ada")
    fleet.wait_for_sync()
    assert fleet.ada.passes(fleet.door)


def test_oversized_and_malformed_requests_at_the_controller(fleet):
    rogue = fleet.add_edge("rogue", start=False)
    assert not bombard(as_edge(fleet, rogue), SYNC)
    assert run(fleet, "sync", "status") and run(fleet, "audit", "verify")
    assert not bombard(as_operator(fleet, fleet.profile), ADMIN)
    assert run(fleet, "audit", "list") and run(fleet, "audit", "verify")
    assert fleet.controller.running
