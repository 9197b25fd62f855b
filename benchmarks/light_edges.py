"""Many edges in one process. Each speaks the real protocol over its own connection, with its own
certificate, at the real intervals; none keeps a cache or a journal on disk."""

import asyncio
import os
import random
import time
from contextlib import suppress

import grpc
from crowd import decision

from edgematch import certificates, times
from edgematch.audit.chain import INCARNATION_BYTES, batch_statement, record_hash
from edgematch.rpc import CONTROLLER_OPTIONS
from edgematch.serving import until_first, wait_for
from edgematch.signing import sign_bytes
from edgematch.tokens import read_token
from edgematch.v1.log_pb2 import Batch
from edgematch.v1.sync_pb2 import Hello, JoinRequest, Page, Report
from edgematch.v1.sync_pb2_grpc import SyncStub
from edgematch_edge.sync.follower import FIRST_PAGE_BYTES, REPORT_SECONDS, SILENCE_SECONDS
from edgematch_edge.sync.link import CALL_SECONDS, RETRY_SECONDS
from edgematch_edge.sync.uploader import FIRST_BATCH_RECORDS


class LightEdge:
    def __init__(self, address):
        self.address, self.key, self.news = address, certificates.new_key(), asyncio.Event()
        self.report = Report(
            incarnation=os.urandom(INCARNATION_BYTES), ready=True, page_bytes=FIRST_PAGE_BYTES
        )
        self.records, self.acknowledged, self.heard_at, self.connections = [], 0, 0.0, 0

    async def join(self, token):
        token = read_token(token)
        authority, guest = certificates.to_pem(token.authority), certificates.to_pem(token.certificate)
        guest_key = certificates.private_pem(certificates.key_from_secret(token.secret))
        async with self._channel(grpc.ssl_channel_credentials(authority, guest_key, guest)) as channel:
            reply = await SyncStub(channel).Join(
                JoinRequest(public_key=certificates.public_pem(self.key.public_key()))
            )
        self.serial = certificates.identity_of(reply.certificate).serial
        self.credentials = grpc.ssl_channel_credentials(
            authority, certificates.private_pem(self.key), reply.certificate
        )

    def _channel(self, credentials, address=None):
        return grpc.aio.secure_channel(address or self.address, credentials, CONTROLLER_OPTIONS)

    def decide(self, count, keys):
        for _ in range(count):
            record = decision(keys, times.now())
            record.incarnation, record.sequence = self.report.incarnation, len(self.records) + 1
            record.previous = record_hash(self.records[-1]) if self.records else b""
            self.records.append(record.SerializeToString())

    async def run(self):
        while True:
            with suppress(grpc.RpcError, TimeoutError, asyncio.InvalidStateError):
                async with self._channel(self.credentials) as channel:
                    stub, mine = SyncStub(channel), self.report.incarnation
                    welcome = await stub.Greet(
                        Hello(incarnation=mine, held=[mine], cursor=self.report.cursor), timeout=CALL_SECONDS
                    )
                    self.acknowledged = sum(head.sequence for head in welcome.heads)
                    self.connections += 1
                    call = stub.Follow()
                    await until_first(self._report(call), self._follow(call), self._upload(stub))
            await asyncio.sleep(random.uniform(*RETRY_SECONDS))

    async def _report(self, call):
        while True:
            self.report.time, self.report.records_waiting = times.now(), len(self.records) - self.acknowledged
            await call.write(self.report)
            await wait_for(self.news, REPORT_SECONDS)

    async def _follow(self, call):
        while isinstance(page := await asyncio.wait_for(call.read(), SILENCE_SECONDS), Page):
            if page.denials:
                self.heard_at = time.monotonic()
            if page.HasField("checkpoint"):
                del self.report.witnessed[:]
                self.report.witnessed.append(page.checkpoint)
            if page.cursor != self.report.cursor:
                self.report.cursor.CopyFrom(page.cursor)
                self.report.scrubbed = page.cursor.denials
                # A real edge commits first, on a host of its own; here that would hold up the others' pages.
                asyncio.get_running_loop().call_later(0.5, self.news.set)

    async def _upload(self, stub):
        while records := self.records[self.acknowledged : self.acknowledged + FIRST_BATCH_RECORDS]:
            batch = Batch(
                incarnation=self.report.incarnation, first_sequence=self.acknowledged + 1, records=records
            )
            statement = batch_statement(
                self.serial, batch.incarnation, batch.first_sequence, map(record_hash, records)
            )
            batch.signature = sign_bytes(self.key, statement)
            self.acknowledged = (await stub.Upload(batch)).sequence
            self.news.set()
        await asyncio.Future()

    async def listen_to_bare_server(self, address, connected):
        async with self._channel(self.credentials, address) as channel:
            call = channel.unary_stream("/floor/listen")(b"")
            await call.read()
            connected.set()
            while await call.read():
                self.heard_at = time.monotonic()
