"""What both ends of a gRPC call agree on: limits, addresses, and how errors cross."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from urllib.parse import quote

import grpc

from edgematch.errors import (
    BadInput,
    EdgematchError,
    MatcherUnavailable,
    NotAllowed,
    NotFound,
    StorageError,
    Unreachable,
    UnusableSample,
)
from edgematch.samples import MAX_SAMPLE_BYTES

CONTROLLER_NAME = "controller.edgematch"
"""The name in every controller's certificate, whatever address it is reached at."""

SOCKET_FILE = "edge.sock"
MAX_MESSAGE_BYTES = MAX_SAMPLE_BYTES + 2**20
_MAX_SOCKET_PATH = 100

Options = list[tuple[str, int | str]]

CHANNEL_OPTIONS: Options = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # A proxy in the environment is not a place that we were told to connect to.
    ("grpc.enable_http_proxy", 0),
    ("grpc.service_config_disable_resolution", 1),
    # Otherwise a new channel inherits the old one's dead connection and its back-off.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_retries", 0),
]
CONTROLLER_OPTIONS: Options = [*CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", CONTROLLER_NAME)]

# The most specific class first.
_CODES: dict[type[EdgematchError], grpc.StatusCode] = {
    NotFound: grpc.StatusCode.NOT_FOUND,
    UnusableSample: grpc.StatusCode.OUT_OF_RANGE,
    BadInput: grpc.StatusCode.INVALID_ARGUMENT,
    NotAllowed: grpc.StatusCode.PERMISSION_DENIED,
    StorageError: grpc.StatusCode.DATA_LOSS,
    MatcherUnavailable: grpc.StatusCode.FAILED_PRECONDITION,
    EdgematchError: grpc.StatusCode.ABORTED,
}
_ERRORS = {code: kind for kind, code in _CODES.items()}


def status_of(error: EdgematchError) -> grpc.StatusCode:
    return next(code for kind, code in _CODES.items() if isinstance(error, kind))


def error_of(failure: grpc.RpcError, peer: str) -> EdgematchError:
    code, details = failure.code(), failure.details() or ""
    if code in _ERRORS:
        return _ERRORS[code](details)
    if code is grpc.StatusCode.RESOURCE_EXHAUSTED:
        return BadInput(f"{peer} refused the request as too much: {details}")
    if code is grpc.StatusCode.DEADLINE_EXCEEDED:
        return Unreachable(f"{peer} did not answer in time")
    if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
        return Unreachable(f"cannot reach {peer}: {details.rpartition('last error: ')[2]}")
    return EdgematchError(f"{peer} failed: {details}")


@contextmanager
def calling(peer: str) -> Iterator[None]:
    """Turn the other end's refusal back into the error that it raised."""
    try:
        yield
    except grpc.RpcError as failure:
        raise error_of(failure, peer) from None


@contextmanager
def socket_address(folder: str | os.PathLike[str]) -> Iterator[str]:
    """Where the edge in `folder` listens, for as long as this is open."""
    path = os.path.join(os.path.abspath(folder), SOCKET_FILE)  # noqa: PTH100, PTH118 (pathlib is slow to import)
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        yield f"unix:{quote(os.fsencode(path))}"
        return
    # The kernel refuses a longer socket path, so name the folder by a descriptor.
    descriptor = os.open(folder, getattr(os, "O_PATH", os.O_RDONLY))
    try:
        yield f"unix:/proc/self/fd/{descriptor}/{SOCKET_FILE}"
    finally:
        os.close(descriptor)


def check_address(address: str) -> str:
    host, _, port = address.rpartition(":")
    bracketed = host.startswith("[") and host.endswith("]")
    plain = host and not any(c in host for c in ":/ ,")
    if not (plain or bracketed) or not port.isdecimal() or not 0 < int(port) < 65536:
        raise BadInput(f"{address!r} is not an address such as 127.0.0.1:7443")
    return address


def is_serving(channel: grpc.Channel) -> bool:
    from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
    from grpc_health.v1.health_pb2_grpc import HealthStub

    try:
        return bool(
            HealthStub(channel).Check(HealthCheckRequest(), timeout=3).status == HealthCheckResponse.SERVING
        )
    except grpc.RpcError:
        return False


def first_reachable(
    addresses: Sequence[str], credentials: grpc.ChannelCredentials
) -> tuple[str, grpc.Channel]:
    """A channel to the first replica that answers; to the last if none does, so that calls say why."""
    for address in addresses[:-1]:
        channel = grpc.secure_channel(address, credentials, CONTROLLER_OPTIONS)
        if is_serving(channel):
            return address, channel
        channel.close()
    return addresses[-1], grpc.secure_channel(addresses[-1], credentials, CONTROLLER_OPTIONS)
