"""What the kiosk tells, and whom it talks to. test_kiosk_page.py tests the page in a browser."""

import io
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from edgematch.samples import Sample
from edgematch.synthetic.faces import Person
from edgematch.v1.admin_pb2 import Details
from kiosks import Client, add_kiosk, encoded, require
from people import Signer, logged
from self_signed import write_certificate

pytest.importorskip("aiohttp")

DOT = b"x,y,time\n1,1,0\n"


@pytest.fixture(scope="module")
def edge(shared_fleet):
    return add_kiosk(
        shared_fleet, "lobby", 'offer = ["signature", "face", "pin"]\nrequests_per_minute = 6000'
    )


@pytest.fixture
def client(edge):
    return Client(edge.address)


@pytest.fixture(scope="module")
def ada(shared_fleet, edge):
    ada = Signer("ada-0815").enrol(shared_fleet.operator, name="Ada Byron")
    shared_fleet.operator.enrol(ada.id, "face-wavelet", [Sample(Person(1).photo(each)) for each in range(3)])
    shared_fleet.wait_for_sync()
    return ada


def each_at_once(edge, attempts):
    def ask(attempt):
        client, started = Client(edge.address), time.monotonic()
        return client.verify(attempt[0], **attempt[1]), time.monotonic() - started

    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(ask, attempts))


def test_an_accept_gives_the_name_and_no_score_and_a_resend_is_one_decision(edge, client, ada):
    before, signature = len(edge.events("decision")), ada.signature().data
    for _ in range(2):
        answer = client.verify(ada.id, "once", signature=signature).json()
        assert answer == {"result": "accepted", "name": "Ada Byron"}
    assert len(edge.events("decision")) == before + 1


def test_every_cause_of_a_rejection_looks_the_same_and_is_held_back(shared_fleet, edge, ada):
    operator, suspended, early = shared_fleet.operator, Signer("suspended"), Signer("early")
    suspended.enrol(operator), early.enrol(operator), operator.suspend(suspended.id)
    operator.put([Details(id="new"), Details(id=early.id, valid_from="2999-01-01")])
    shared_fleet.wait_for_sync()
    attempts = {
        "unknown_subject": ("nobody", {"signature": ada.signature().data}),
        "not_enrolled": ("new", {"pin": b"12345678"}),
        "no_match": (ada.id, {"signature": ada.forgery().data}),
        "replay": (ada.id, {"signature": ada.references[0].data}),
        "suspended": (suspended.id, {"signature": suspended.signature().data}),
        "outside_validity": (early.id, {"signature": early.signature().data}),
    }
    before = len(edge.events("decision"))
    replies = each_at_once(edge, [*attempts.values(), ("\0", {"pin": b"1"})])
    assert sorted(each["reason"] for each in edge.events("decision")[before:]) == sorted(attempts)
    assert {reply.body for reply, _ in replies} == {b'{"result": "rejected"}'}
    assert len({(*reply.headers, reply.status) for reply, _ in replies}) == 1
    assert min(seconds for _, seconds in replies) > 0.49


def blank_picture():
    Image.new("L", (200, 240), 128).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "data", "cause"),
    [("signature", DOT, "a single dot"), ("face", blank_picture(), "no face")],
    ids=[1, 2],
)
def test_an_unusable_sample_is_called_so_whether_or_not_the_id_exists(edge, ada, kind, data, cause):
    (known, first), (unknown, second) = each_at_once(edge, [(ada.id, {kind: data}), ("nobody", {kind: data})])
    assert known.body == unknown.body
    assert (known.json()["result"], known.json()["kind"]) == ("unusable", kind)
    assert cause in known.json()["cause"]
    assert min(first, second) > 0.49


def test_it_asks_for_what_the_rule_requires(shared_fleet, edge, client, ada):
    assert client.call("state").json()["ways"] == [["signature"], ["face"], ["pin"]]
    require(shared_fleet, edge, ["face", "signature"])
    assert client.call("state").json()["ways"] == [["face", "signature"], ["pin"]]
    assert client.verify(ada.id, signature=ada.signature().data).status == 400
    both = client.verify(ada.id, signature=ada.signature().data, face=Person(1).photo(9))
    assert both.json()["result"] == "accepted"
    require(shared_fleet, edge, ["vector"])
    assert client.call("state").json()["ways"] == [["pin"]]
    require(shared_fleet, edge, None)


def test_enrolment_drops_the_sample_at_fault_even_if_it_came_first(shared_fleet, client):
    bo, operator = Signer("bo", seed=7), shared_fleet.operator
    operator.put([Details(id=bo.id)])
    ticket, samples = operator.issue_ticket(bo.id, "signature").code, [Signer("other", seed=8).references[0]]
    results, waiting = [], [*bo.references, bo.signature()]
    while "enrolled" not in results:
        reply = client.call("enrol", ticket=ticket, samples=[encoded(each.data) for each in samples]).json()
        results.append(reply["result"])
        if reply["result"] == "again":
            assert reply["drop"] == 0 and reply["cause"].startswith("does not agree")
            del samples[0]
        samples.append(waiting.pop(0) if waiting else None)
    assert results.count("again") == 1
    assert client.call("enrol", ticket=ticket).status == 403
    shared_fleet.wait_for_sync()
    assert client.verify(bo.id, signature=bo.signature().data).json()["result"] == "accepted"


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("POST", "/api/state", {}, 200),
        ("POST", "/api/state", {"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ("GET", "/", {"Host": "[::1]:9", "Origin": None}, 200),
        ("POST", "/api/state", {"Origin": None}, 403),
        ("POST", "/api/state", {"Origin": "null"}, 403),
        ("POST", "/api/verify", {"Origin": "http://127.0.0.1:1"}, 403),
        ("OPTIONS", "/api/verify", {"Origin": "https://other.example"}, 403),
        ("GET", "/", {"Host": "other.example", "Origin": None}, 421),
        (
            "POST",
            "/api/state",
            {"Host": "127.0.0.1.example:80", "Origin": "http://127.0.0.1.example:80"},
            421,
        ),
        ("POST", "/api/verify", {"Content_Type": "text/plain"}, 415),
        ("POST", "/api/verify", {"Content_Length": str(5 * 2**20)}, 413),
        ("GET", "/..%2Fserver.py", {}, 404),
    ],
)
def test_only_its_own_page_is_answered(client, method, path, headers, status):
    reply = client.send(method, path, **headers)
    assert reply.status == status
    assert reply.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "unsafe" not in reply.headers["Content-Security-Policy"]
    assert reply.headers["Cache-Control"] == "no-store"
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_body_of_unstated_length_has_the_same_limit(client):
    assert client.send("POST", "/api/verify", iter([b" " * 2**20] * 5)).status == 413


@pytest.mark.parametrize(
    "body",
    [b"", b"[" * 100_000, b"\xff", b'{"id": 7, "samples": {}}', b'{"id": "7", "samples": {"pin": "a"}}'],
    ids=range(5),
)
def test_a_malformed_request_is_refused(client, body):
    assert client.send("POST", "/api/verify", body).status == 400


def test_no_id_name_or_sample_reaches_the_log_or_the_disk(shared_fleet, edge, client, ada):
    with socket.create_connection((client.connection.host, client.connection.port)) as raw:
        raw.sendall(f"POST /api/verify HTTP/1.1\r\n{ada.id}\r\n\r\n".encode())
        assert b" 400 " in raw.recv(100)
    signature = ada.signature().data
    assert client.verify(ada.id, signature=signature).json()["result"] == "accepted"
    shared_fleet.wait_for_sync()
    assert logged(shared_fleet.operator, kinds=["decision"])[-1].subject == ada.id
    written = b"".join(path.read_bytes() for path in shared_fleet.folder.rglob("*") if path.is_file())
    for secret in (ada.id.encode(), b"Ada Byron", signature[200:240], encoded(signature)[200:240].encode()):
        assert secret not in written


def test_tls_pairing_and_rate_limits(shared_fleet, edge):
    settings = 'certificate = "server.pem"\nkey = "server.key"\npairing_code = "blue-tablet-7"\nenrol = false'
    gate = add_kiosk(shared_fleet, "gate", f"{settings}\nrequests_per_minute = 8", start=False)
    client = Client(gate.address, write_certificate(gate.folder))
    gate.start()
    assert client.send("GET", "/", Host="door.example", Origin=None).status == 200
    assert client.send("GET", "/", Host="other.example", Origin=None).status == 421
    assert [client.call(name).status for name in ("state", "verify", "enrol")] == [401] * 3

    cookie = client.call("pair", code="blue-tablet-7 ").headers["Set-Cookie"]
    assert all(part in cookie for part in ("__Host-", "HttpOnly", "Secure", "SameSite=Strict"))
    assert [client.call("pair", code=f"guess {each}").status for each in range(4)] == [403] * 4
    assert client.call("pair", code="blue-tablet-7").status == 429

    client.headers["Cookie"] = cookie.partition(";")[0]
    assert client.call("state").json()["enrol"] is False
    assert client.call("enrol", ticket="ABCD").body == b"nobody can enrol at this kiosk"
    assert 429 in [client.call("verify").status for _ in range(8)]
    assert client.send("POST", "/api/state", Cookie=client.headers["Cookie"][:-1]).status == 401
    assert gate.stop() == 0


def test_a_port_that_is_taken_is_one_line_at_the_start(shared_fleet, edge, edgematch):
    second = shared_fleet.add_edge("second", start=False)
    second.configure("", f'[kiosk]\nlisten = "{edge.address}"')
    result = edgematch("edge", "run", second.folder, expect=2)
    assert result.stderr == f"edgematch: kiosk: cannot listen on {edge.address}: Address already in use\n"
