"""An edge with a kiosk, and a client that asks as its page does."""

import base64
import http.client
import json
from typing import NamedTuple

from edgematch.v1.admin_pb2 import PolicyChange
from edgematch.v1.state_pb2 import Door, Grant, Rules, Site
from edgematch_cli.fleet import free_address


def add_kiosk(fleet, name, settings="", start=True):
    edge = fleet.add_edge(name, start=False)
    edge.address = free_address()
    edge.configure("", f'[kiosk]\nlisten = "{edge.address}"\n{settings}')
    if start:
        edge.start()
    return edge


def require(fleet, edge, kinds):
    """Everyone may pass at the edge with those kinds of sample. With None, there are no rules."""
    site = Site(name="site", time_zone="UTC", doors=[Door(edge=edge.name, require=kinds)])
    rules = Rules(sites=[site], grants=[Grant(name="all", groups=["*"], edges=[edge.name])])
    fleet.operator.change_policy(PolicyChange(rules=Rules(admit_everyone=True) if kinds is None else rules))
    fleet.wait_for_sync()


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


def encoded(data):
    return base64.b64encode(data).decode()


class Client:
    def __init__(self, address, tls=None):
        self.connection = (
            http.client.HTTPSConnection(address, context=tls) if tls else http.client.HTTPConnection(address)
        )
        self.headers = {"Origin": f"http{'s' if tls else ''}://{address}", "Content-Type": "application/json"}

    def send(self, method, path, body=None, **headers):
        """A header of None is left out."""
        given = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        self.connection.request(method, path, body, {name: value for name, value in given.items() if value})
        response = self.connection.getresponse()
        return Reply(response.status, response.headers, response.read())

    def call(self, name, **fields):
        return self.send("POST", f"/api/{name}", json.dumps(fields).encode())

    def verify(self, subject, request_id="", **samples):
        files = {kind: encoded(data) for kind, data in samples.items()}
        return self.call("verify", id=subject, samples=files, request_id=request_id)
