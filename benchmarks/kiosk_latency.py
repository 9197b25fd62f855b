"""An answer through the kiosk beside the same through the socket, on one real edge. About a minute.

    python benchmarks/kiosk_latency.py

Calls alternate, each with a new sample. The last table shows whether the time that a rejection takes
tells a known id from an unknown one.
"""

import base64
import http.client
import itertools
import json
import statistics
import time

from edgematch.samples import FACE, PIN, SIGNATURE, Sample
from edgematch.v1.admin_pb2 import PolicyChange
from edgematch_cli.fleet import free_address
from edgematch_cli.fleet.fleet import temporary_fleet
from edgematch_cli.subject_simulate import enrol_simulated
from edgematch_edge.sensors import cast

PEOPLE, ACCEPTS, REJECTIONS = 5, 300, 15
TARGET = 1.25

attempts = itertools.count(100)


class Kiosk:
    def __init__(self, address):
        self._connection = http.client.HTTPConnection(address)
        self._headers = {"Origin": f"http://{address}", "Content-Type": "application/json"}

    def verify(self, subject, sample, request_id):
        samples = {sample.kind: base64.b64encode(sample.data).decode()}
        body = json.dumps({"id": subject, "samples": samples, "request_id": request_id})
        self._connection.request("POST", "/api/verify", body.encode(), self._headers)
        return json.load(self._connection.getresponse())["result"] == "accepted"


def timed(verify, subject, sample):
    started = time.perf_counter()
    accepted = verify(subject, sample, str(next(attempts)))
    return accepted, 1000 * (time.perf_counter() - started)


def accept_times(ways, kind, pins):
    taken = {way: [] for way in ways}
    for turn in range(ACCEPTS):
        number = turn % PEOPLE + 1
        for way, verify in ways.items():
            data = pins[number] if kind == PIN else cast.genuine(kind, number, next(attempts))
            accepted, milliseconds = timed(verify, cast.subject_id(number), Sample(data, kind))
            taken[way] += [milliseconds] * accepted
    return [statistics.median(each) for each in taken.values()]


def rejection_times(verify, kind):
    taken = {cast.subject_id(1): [], "nobody": []}
    for _, subject in itertools.product(range(REJECTIONS), taken):
        accepted, milliseconds = timed(verify, subject, Sample(cast.genuine(kind, 2, next(attempts)), kind))
        taken[subject] += [milliseconds] * (not accepted)
    return [statistics.median(each) for each in taken.values()]


def main():
    with temporary_fleet() as fleet:
        operator, edge, address = fleet.operator, fleet.add_edge("lobby", start=False), free_address()
        offer = json.dumps([SIGNATURE, FACE, PIN])
        edge.configure("", f'[kiosk]\nlisten = "{address}"\noffer = {offer}\nrequests_per_minute = 1000000')
        for matcher in ("signature", "face-wavelet"):
            enrol_simulated(operator, PEOPLE, matcher)
        pins = {n: operator.issue_pin(cast.subject_id(n), 3600).code.encode() for n in range(1, PEOPLE + 1)}
        # A lockout would spare the known id its comparison.
        operator.change_policy(PolicyChange(lockout_failures=0))
        edge.start()
        fleet.wait_for_sync()
        ways = {
            "socket": lambda who, sample, name: edge.sensor.verify(who, sample, request_id=name).accepted,
            "kiosk": Kiosk(address).verify,
        }
        print(f"Median ms to an accept; the target is a ratio of {TARGET} or less")
        for kind in (PIN, SIGNATURE, FACE):
            socket, kiosk = accept_times(ways, kind, pins)
            print(f"  {kind:10} socket {socket:6.2f}  kiosk {kiosk:6.2f}  ratio {kiosk / socket:.2f}")
        print("Median ms to the rejection of someone else's face")
        for way, verify in ways.items():
            known, unknown = rejection_times(verify, FACE)
            print(f"  {way:10} known id {known:7.2f}  unknown id {unknown:7.2f}  ratio {known / unknown:.3f}")


if __name__ == "__main__":
    main()
