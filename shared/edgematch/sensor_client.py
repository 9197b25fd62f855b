"""What a sensor program uses to ask the edge beside it. It imports little, so that it starts fast."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self, TypeVar

import grpc

from edgematch.errors import BadInput, Unreachable
from edgematch.names import check_id
from edgematch.rpc import CHANNEL_OPTIONS, error_of, is_serving, socket_address
from edgematch.samples import Sample
from edgematch.v1 import edge_pb2 as pb
from edgematch.v1.edge_pb2_grpc import EdgeStub

Request = TypeVar("Request")
Reply = TypeVar("Reply")

_ENROLMENT_SECONDS = 150


class Sensor:
    """A rejection is an answer; only a request that was not decided raises an `EdgematchError`."""

    def __init__(self, edge_folder: str | os.PathLike[str], timeout: float = 30) -> None:
        self._folder, self._timeout, self._open = edge_folder, timeout, ExitStack()
        address = self._open.enter_context(socket_address(edge_folder))
        self._channel = self._open.enter_context(grpc.insecure_channel(address, CHANNEL_OPTIONS))
        self._stub = EdgeStub(self._channel)

    def is_serving(self) -> bool:
        """The edge's health check: false if it is not running, cannot write its journal, or is revoked."""
        return is_serving(self._channel)

    def verify(self, subject: str, *samples: Sample, request_id: str = "") -> pb.Answer:
        """Give each attempt its own `request_id` to be able to send it again safely."""
        request = pb.VerifyRequest(
            subject=check_id(subject), samples=_on_wire(samples), request_id=request_id
        )
        return self._call(self._stub.Verify, request)

    def identify(self, sample: Sample, request_id: str = "") -> pb.Answer:
        return self._call(
            self._stub.Identify, pb.IdentifyRequest(sample=_on_wire([sample])[0], request_id=request_id)
        )

    def describe_ticket(self, code: str) -> pb.Ticket:
        return self._call(self._stub.DescribeTicket, pb.TicketRequest(code=code), _ENROLMENT_SECONDS)

    def check_samples(self, code: str, samples: Sequence[Sample]) -> pb.Ticket:
        """Call with the samples so far after each new one; raises with the cause if it will not do."""
        return self._with_ticket(self._stub.CheckSamples, code, samples)

    def enrol(self, code: str, samples: Sequence[Sample]) -> pb.Ticket:
        return self._with_ticket(self._stub.Enrol, code, samples)

    def _with_ticket(
        self,
        method: "grpc.UnaryUnaryMultiCallable[pb.TicketRequest, pb.Ticket]",
        code: str,
        samples: Sequence[Sample],
    ) -> pb.Ticket:
        try:
            return self._call(
                method, pb.TicketRequest(code=code, samples=_on_wire(samples)), _ENROLMENT_SECONDS
            )
        except BadInput as error:
            # The edge knows the samples only by number.
            names = {f"sample {number}": sample.name for number, sample in enumerate(samples, 1)}
            raise type(error)(
                re.sub(r"sample \d+", lambda at: names.get(at[0]) or at[0], str(error))
            ) from None

    def extend_offline_limit(self, seconds: float, reason: str = "") -> pb.Extension:
        return self._call(self._stub.ExtendOfflineLimit, pb.ExtendRequest(seconds=seconds, reason=reason))

    def _call(
        self, method: "grpc.UnaryUnaryMultiCallable[Request, Reply]", request: Request, seconds: float = 0
    ) -> Reply:
        try:
            return method(request, timeout=max(seconds, self._timeout))
        except grpc.RpcError as failure:
            error = error_of(failure, f"the edge in {self._folder}")
            if isinstance(error, Unreachable) and any(
                cause in str(error) for cause in ("No such file", "refused")
            ):
                error = Unreachable(f"no edge is running in {self._folder}")
            raise error from None

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _on_wire(samples: Sequence[Sample]) -> list[pb.Sample]:
    return [pb.Sample(kind=sample.kind, data=sample.data) for sample in samples]
