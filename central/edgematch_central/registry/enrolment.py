"""Templates: enrolled by an operator or with a ticket."""

import statistics
import threading
from functools import partial

from sqlalchemy import Connection, delete, select

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.decision.gallery import Gallery, GalleryTooLarge
from edgematch.decision.pool import Abilities
from edgematch.errors import BadInput, EnrolmentRefused, NotAllowed
from edgematch.names import check_text
from edgematch.people import Enrolled
from edgematch.v1.admin_pb2 import EnrolRequest, Person
from edgematch.v1.edge_pb2 import Ticket
from edgematch.v1.state_pb2 import Enrolment, Policy
from edgematch.v1.sync_pb2 import Redemption
from edgematch_central.controller import Controller
from edgematch_central.registry import people, policies, subjects
from edgematch_central.registry.edges import Edge
from edgematch_central.registry.tickets import describe_ticket, ticket_fingerprint
from edgematch_central.storage import tables
from edgematch_central.storage.store import Write, read_state
from edgematch_central.storage.tables import tickets

MAX_TEMPLATE_BYTES = 2**20
FALSE_DUPLICATES = 0.001
"""The share of new people who may be mistaken for someone already enrolled."""


class Enroller:
    def __init__(self, central: Controller) -> None:
        self._central = central
        self._galleries: dict[tuple[str, str], tuple[Gallery, int]] = {}
        # Otherwise one face could be enrolled under two ids at the same moment.
        self._one_at_a_time = threading.Lock()

    def enrol(
        self, operator: str, request: EnrolRequest, redeemed: tuple[bytes, str] | None = None
    ) -> Person:
        """`redeemed` is a ticket's fingerprint and the edge at which it is used up."""
        central = self._central
        if len(request.template) > MAX_TEMPLATE_BYTES:
            raise BadInput(f"a template may take at most {MAX_TEMPLATE_BYTES >> 20} MiB")
        abilities = central.matchers.get(request.matcher, request.version)
        template = abilities.matcher.load(request.template)
        with self._one_at_a_time:
            if not request.allow_duplicate:
                self._refuse_duplicate(abilities, template, request.id, name_them=redeemed is None)
            with central.store.write(operator) as write:
                if (
                    redeemed
                    and not write.connection.execute(
                        delete(tickets).where(tickets.c.fingerprint == redeemed[0])
                    ).rowcount
                ):
                    raise NotAllowed("this ticket has just been used")
                person = self._with_template(write, request, abilities.matcher.sample_kind)
                subjects.save(central, write, [person])
                write.record(
                    Kind.ENROL,
                    person.subject.key,
                    matcher=request.matcher,
                    version=request.version,
                    **({"ticket_at": redeemed[1]} if redeemed else {}),
                    **({"duplicate_allowed": True} if request.allow_duplicate else {}),
                )
                return people.describe(write.connection, [person.subject]).people[0]

    def _with_template(self, write: Write, request: EnrolRequest, kind: str) -> Enrolled:
        person = subjects.find(self._central, write.connection, request.id) or subjects.new_person(
            write, request.id
        )
        subject = person.subject
        if not request.replace and any(each.matcher == request.matcher for each in subject.enrolments):
            raise EnrolmentRefused(
                f"{request.id!r} is already enrolled with {request.matcher}; add --replace"
            )
        if not 0 <= request.consent_time <= times.after(write.time, times.DAY):
            raise BadInput("consent cannot have been given in the future")
        pairs = zip(subject.enrolments, person.templates, strict=True)
        kept = [pair for pair in pairs if not request.replace or pair[0].sample_kind != kind]
        enrolment = Enrolment(
            matcher=request.matcher,
            version=request.version,
            sample_kind=kind,
            revision=write.state.revision + 1,
            time=write.time,
            consent_time=request.consent_time or write.time,
        )
        del subject.enrolments[:]
        subject.enrolments.extend([*(each for each, _ in kept), enrolment])
        if request.HasField("name"):
            subject.name = check_text(request.name, "a name")
        people.forgive_failures(write, subject)
        return Enrolled(subject, [*(template for _, template in kept), request.template])

    def _refuse_duplicate(
        self, abilities: Abilities, template: object, subject_id: str, name_them: bool
    ) -> None:
        if not abilities.identifies or not abilities.recalls:
            return
        central, model = self._central, (abilities.matcher.name, abilities.matcher.version)
        with central.store.read() as connection:
            gallery = self._gallery(connection, model)
            threshold = _duplicate_threshold(gallery, model, policies.load(connection))
            fetch, probes = (
                partial(subjects.with_key, central, connection),
                abilities.recalls.recall(template),
            )
            scores: dict[str, list[float]] = {}
            for probe in probes:
                for person, score in gallery.scored(model, probe, fetch):
                    scores.setdefault(person.subject.id, []).append(score)
        for other, found in scores.items():
            # Most of the samples must say so: one alone would raise false alarms several times as often.
            alike = len(found) * 2 > len(probes) and statistics.median(found) >= threshold
            if alike and central.people.lookup(other) != central.people.lookup(subject_id):
                kind = abilities.matcher.sample_kind
                if name_them:
                    raise EnrolmentRefused(
                        f"this {kind} is already enrolled as {other!r}; --allow-duplicate overrides"
                    )
                raise EnrolmentRefused(f"this {kind} is already enrolled under another id; ask an operator")

    def _gallery(self, connection: Connection, model: tuple[str, str]) -> Gallery:
        """Everyone enrolled with the model, brought up to date with what changed since last time."""
        central = self._central
        gallery, since = self._galleries.get(model) or (Gallery(central.matchers), 0)
        newly_denied = list(
            connection.scalars(select(tables.denials.c.target).where(tables.denials.c.revision > since))
        )
        for key in set(newly_denied) if len(gallery) else ():
            if subjects.with_key(central, connection, key) is None:
                gallery.remove(key)
        for person in subjects.where(central, connection, tables.subjects.c.revision > since):
            gallery.put(person, only=model)
        self._galleries[model] = gallery, read_state(connection).revision
        return gallery

    def redeem(self, edge: Edge, redemption: Redemption) -> Ticket:
        with self._central.store.read() as connection:
            ticket, operator = describe_ticket(self._central, connection, redemption.code)
        if redemption.version != ticket.version:
            raise BadInput(f"the {ticket.matcher} model has just changed; please start again")
        request = EnrolRequest(
            id=ticket.subject,
            matcher=ticket.matcher,
            version=ticket.version,
            template=redemption.template,
            replace=True,
        )
        self.enrol(operator, request, (ticket_fingerprint(self._central, redemption.code), edge.name))
        return ticket


def _duplicate_threshold(gallery: Gallery, model: tuple[str, str], policy: Policy) -> float:
    rate = FALSE_DUPLICATES
    while True:
        try:
            return gallery.threshold(model, policy, rate)
        except GalleryTooLarge:
            # The strictest that the matcher supports is better than no check, as an operator can override.
            rate *= 2
            if rate > max(len(gallery), 1):
                raise
