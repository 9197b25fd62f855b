"""Making a new controller, and letting its owner back in."""

import socket
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.certificates import Authority, Holder, new_key, private_pem
from edgematch.files import new_folder, write_private
from edgematch.profile import Profile, profile_text
from edgematch.rpc import CONTROLLER_NAME, check_address
from edgematch.sealing import create_key
from edgematch_central import controller
from edgematch_central.controller import Controller
from edgematch_central.registry import operators, policies
from edgematch_central.settings import SETTINGS_FILE, CentralSettings, settings_text

PROFILE_FILE = "operator.toml"
FIRST_OPERATOR = "admin"
ON_THE_HOST = "(host)"
"""The operator of what is done with the folder itself rather than with a profile."""


def initialise(folder: Path, listen: str, advertise: Sequence[str] = (), database: str | None = None) -> None:
    addresses = [check_address(address) for address in advertise or [_reachable_at(check_address(listen))]]
    settings = CentralSettings(listen=check_address(listen), advertise=addresses, database=database)
    with new_folder(folder):
        authority, server_key = Authority.create(), new_key()
        server = authority.issue(Holder.CONTROLLER, CONTROLLER_NAME, server_key.public_key())
        create_key(folder)
        for name, content in {
            controller.AUTHORITY_KEY: private_pem(authority.key),
            controller.AUTHORITY_CERTIFICATE: authority.certificate,
            controller.SERVER_KEY: private_pem(server_key),
            controller.SERVER_CERTIFICATE: server.certificate,
            SETTINGS_FILE: settings_text(settings).encode(),
        }.items():
            write_private(folder / name, content)
        with closing(Controller(folder, create=True)) as central:
            with central.store.write(ON_THE_HOST) as write:
                write.start_epoch()
                write.record(Kind.INITIALISED)
                policies.save(write, policies.default_policy())
                write.checkpoint()
            issue_first_profile(central)


def issue_first_profile(central: Controller) -> Path:
    key = new_key()
    with central.store.write(ON_THE_HOST) as write:
        _, certificate = operators.issue(
            central, write, FIRST_OPERATOR, operators.Role.ADMINISTRATOR, 366 * times.DAY, key.public_key()
        )
    profile = Profile(
        central.settings.advertise, central.authority.certificate, certificate, private_pem(key)
    )
    write_private(central.folder / PROFILE_FILE, profile_text(profile))
    return central.folder / PROFILE_FILE


def _reachable_at(listen: str) -> str:
    host, _, port = listen.rpartition(":")
    return f"{socket.gethostname()}:{port}" if host in ("0.0.0.0", "[::]") else listen
