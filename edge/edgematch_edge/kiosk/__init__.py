"""A page on which people sign, look into the camera or type a PIN, and enrol with a ticket."""

from contextlib import AbstractAsyncContextManager, nullcontext

from edgematch.errors import require_extra
from edgematch_edge.deciders import Deciders
from edgematch_edge.edge import Edge
from edgematch_edge.enrolment import Enrolment
from edgematch_edge.verifier import Verifier


def open_kiosk(
    edge: Edge, verifier: Verifier, enrolment: Enrolment, deciders: Deciders
) -> AbstractAsyncContextManager[None]:
    """It listens while this is entered, if the edge has one. Raises at once if it could not work."""
    if (settings := edge.settings.kiosk) is None:
        return nullcontext()
    require_extra("site", "aiohttp")
    from edgematch_edge.kiosk.desk import Desk
    from edgematch_edge.kiosk.guard import Guard
    from edgematch_edge.kiosk.server import Server

    desk = Desk(settings, edge, verifier, enrolment, deciders)
    return Server(settings, Guard(settings, edge), desk).listening()
