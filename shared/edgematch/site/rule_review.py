"""What a set of rules would do to the fleet and the people that there are."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from edgematch.decision.rules import EVERYONE, group_key, scope_of
from edgematch.site.spelling import suggestion
from edgematch.v1.admin_pb2 import Person
from edgematch.v1.state_pb2 import Rules


class Effect(NamedTuple):
    """Counts of people who may pass at an edge at some time."""

    edge: str
    people: int
    gained: int
    lost: int


class _Sort(NamedTuple):
    groups: frozenset[str]
    kinds: frozenset[str]


class Review:
    def __init__(self, people: Iterable[Person], edges: Collection[str]) -> None:
        """`edges` are those in service."""
        self._edges = edges
        # Many people, but few sorts of them.
        written = Counter(
            (tuple(person.groups), tuple(each.sample_kind for each in person.enrolments))
            for person in people
            if not person.suspended
        )
        self._people = Counter[_Sort]()
        for (groups, kinds), count in written.items():
            self._people[_Sort(frozenset(map(group_key, groups)), frozenset(kinds))] += count
        self._members: dict[str, set[_Sort]] = {}
        for sort in self._people:
            for group in sort.groups:
                self._members.setdefault(group, set()).add(sort)
        self._groups = {group for groups, _ in written for group in groups}
        self.kinds = {kind for sort in self._people for kind in sort.kinds}

    def effects(self, old: Rules, new: Rules) -> list[Effect]:
        """For each edge at which somebody gains or loses all access."""
        effects = []
        for edge in sorted({*self._edges, *_edges_of(new)}):
            before, after = self._admitted(old, edge), self._admitted(new, edge)
            if before != after:
                effects.append(Effect(edge, *map(self._count, (after, after - before, before - after))))
        return effects

    def warnings(self, rules: Rules) -> list[str]:
        return [] if rules.admit_everyone else [*self._about_edges(rules), *self._about_people(rules)]

    def _about_edges(self, rules: Rules) -> Iterator[str]:
        placed = _edges_of(rules)
        left_out = set(self._edges) - placed
        for edge in sorted(left_out):
            yield f"edge {edge!r} is in no site, so it admits nobody"
        for edge in sorted(placed):
            if edge not in self._edges:
                yield f"no edge called {edge!r} is in service{suggestion(edge, left_out)}"
            if not scope_of(rules, edge).ByteSize():
                yield f"no grant covers edge {edge!r}, so it admits nobody"

    def _about_people(self, rules: Rules) -> Iterator[str]:
        for group in sorted({group for grant in rules.grants for group in grant.groups} - {EVERYONE}):
            if group_key(group) not in self._members:
                yield f"nobody is in group {group!r}{suggestion(group, self._groups)}"
        nowhere = set(self._people)
        for door in (door for site in rules.sites for door in site.doors):
            nowhere -= (admitted := self._admitted(rules, door.edge))
            for kind in door.require:
                if lacking := self._count(sort for sort in admitted if kind not in sort.kinds):
                    yield f"edge {door.edge!r} requires a {kind}; its people not enrolled for one: {lacking}"
        if nowhere:
            ungranted = {group for sort in nowhere for group in sort.groups}
            groups = sorted(group for group in self._groups if group_key(group) in ungranted)
            named = f" (in {', '.join(groups[:10])}{', ...' * (len(groups) > 10)})" if groups else ""
            yield f"people whom no grant admits anywhere: {self._count(nowhere)}{named}"

    def _admitted(self, rules: Rules, edge: str) -> set[_Sort]:
        scope = scope_of(rules, edge)
        if scope.everyone:
            return set(self._people)
        return {sort for group in scope.groups for sort in self._members.get(group, ())}

    def _count(self, sorts: Iterable[_Sort]) -> int:
        return sum(self._people[sort] for sort in sorts)


def _edges_of(rules: Rules) -> set[str]:
    return {door.edge for site in rules.sites for door in site.doors}
