"""Joining a controller: the edge makes its own key, and trades a token for a certificate."""

from collections.abc import Callable, Sequence
from pathlib import Path

import grpc

from edgematch import certificates
from edgematch.errors import BadInput
from edgematch.files import new_folder, write_private
from edgematch.rpc import calling, first_reachable
from edgematch.sealing import create_key
from edgematch.tokens import read_token
from edgematch.v1.sync_pb2 import JoinReply, JoinRequest
from edgematch.v1.sync_pb2_grpc import SyncStub
from edgematch_edge.settings import SETTINGS_FILE, settings_text

AUTHORITY_FILE, CERTIFICATE_FILE, KEY_FILE = "authority.pem", "edge.pem", "edge.key"


def join(folder: Path, token_text: str) -> str:
    """Returns the edge's name."""
    token = read_token(token_text)
    try:
        authority, guest = certificates.to_pem(token.authority), certificates.to_pem(token.certificate)
        guest_key = certificates.private_pem(certificates.key_from_secret(token.secret))
    except ValueError:
        raise BadInput("that is not a join token") from None

    def certify(request: JoinRequest) -> JoinReply:
        credentials = grpc.ssl_channel_credentials(authority, guest_key, guest)
        address, channel = first_reachable(token.addresses, credentials)
        with channel, calling(f"the controller at {address}"):
            return SyncStub(channel).Join(request, timeout=20)

    return make_folder(folder, authority, token.addresses, certify)


def make_folder(
    folder: Path, authority: bytes, addresses: Sequence[str], certify: Callable[[JoinRequest], JoinReply]
) -> str:
    key = certificates.new_key()
    # The folder comes first: the token must not be spent on a place that cannot be written.
    with new_folder(folder):
        create_key(folder)
        write_private(folder / KEY_FILE, certificates.private_pem(key))
        write_private(folder / AUTHORITY_FILE, authority)
        certificate = certify(JoinRequest(public_key=certificates.public_pem(key.public_key()))).certificate
        write_private(folder / CERTIFICATE_FILE, certificate)
        write_private(folder / SETTINGS_FILE, settings_text(addresses).encode())
    return certificates.identity_of(certificate).name
