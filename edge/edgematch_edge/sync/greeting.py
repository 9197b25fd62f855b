"""How each connection begins: the two ends find out what the other has lost."""

from edgematch.serving import log
from edgematch.v1.state_pb2 import Signed
from edgematch.v1.sync_pb2 import Hello, Welcome
from edgematch_edge.edge import Edge


def hello(edge: Edge) -> Hello:
    return Hello(incarnation=edge.journal.live.id, held=edge.outbox.held(), cursor=edge.cache.state.cursor)


def heed(edge: Edge, welcome: Welcome) -> bool:
    """False if the edge has had to start another incarnation, and must greet again."""
    if welcome.HasField("wipe") and not edge.revoked:
        edge.wipe(welcome.wipe)
    if not edge.outbox.reconcile(welcome.heads):
        return False
    if not welcome.cursor_known and not edge.revoked:
        log("history_changed")
        edge.cache.start_over()
    return True


def denials_to_return(edge: Edge) -> list[Signed]:
    """Those that the controller may have forgotten. A cursor that it knows shows that it has them all."""
    if edge.revoked:
        return [edge.journal.memory.wipe, *edge.cache.signed_denials()]
    return [] if edge.cache.state.cursor.head else edge.cache.signed_denials()
