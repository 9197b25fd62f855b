"""Joining a controller: the edge makes its own key, and trades a token for a certificate."""

from pathlib import Path

import grpc

from edgematch import certificates
from edgematch.errors import BadInput
from edgematch.files import new_folder, write_private
from edgematch.rpc import calling, first_reachable
from edgematch.sealing import create_key
from edgematch.tokens import read_token
from edgematch.v1.sync_pb2 import JoinRequest
from edgematch.v1.sync_pb2_grpc import SyncStub
from edgematch_edge.settings import SETTINGS_FILE, settings_text

AUTHORITY_FILE, CERTIFICATE_FILE, KEY_FILE = "authority.pem", "edge.pem", "edge.key"


def join(folder: Path, token_text: str) -> str:
    """Returns the edge's name."""
    token, key = read_token(token_text), certificates.new_key()
    try:
        authority, guest = certificates.to_pem(token.authority), certificates.to_pem(token.certificate)
        guest_key = certificates.private_pem(certificates.key_from_secret(token.secret))
    except ValueError:
        raise BadInput("that is not a join token") from None
    # The folder comes first: the token must not be spent on a place that cannot be written.
    with new_folder(folder):
        create_key(folder)
        write_private(folder / KEY_FILE, certificates.private_pem(key))
        write_private(folder / AUTHORITY_FILE, authority)
        address, channel = first_reachable(
            token.addresses, grpc.ssl_channel_credentials(authority, guest_key, guest)
        )
        with channel, calling(f"the controller at {address}"):
            reply = SyncStub(channel).Join(
                JoinRequest(public_key=certificates.public_pem(key.public_key())), timeout=20
            )
        write_private(folder / CERTIFICATE_FILE, reply.certificate)
        write_private(folder / SETTINGS_FILE, settings_text(token.addresses).encode())
    return certificates.identity_of(reply.certificate).name
