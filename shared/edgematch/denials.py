"""Who is suspended or erased, as a set of denials that only ever grows.

Order does not matter: a suspension stands until a resume names it. So two hosts that merge their
sets agree, and a controller restored from a backup can relearn from any edge.
"""

from collections import defaultdict
from collections.abc import Iterable

from edgematch.v1.state_pb2 import Denial


class Denials:
    def __init__(self, denials: Iterable[Denial] = ()) -> None:
        self._suspensions: defaultdict[bytes, list[Denial]] = defaultdict(list)
        self._lifted: set[bytes] = set()
        self.erased: set[bytes] = set()
        for denial in denials:
            self.add(denial)

    def add(self, denial: Denial) -> None:
        if denial.kind == Denial.SUSPEND:
            self._suspensions[denial.target].append(denial)
        elif denial.kind == Denial.RESUME:
            self._lifted.update(denial.lifts)
        elif denial.kind == Denial.ERASE:
            self.erased.add(denial.target)

    def suspensions(self, key: bytes) -> list[Denial]:
        """Those of the subject's suspensions that still stand."""
        return [denial for denial in self._suspensions.get(key, ()) if denial.id not in self._lifted]
