"""Templates that follow people as they change: an edge proposes, the controller decides."""

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.decision.rules import in_scope
from edgematch.names import check_text
from edgematch.people import Enrolled
from edgematch.v1.admin_pb2 import Changed
from edgematch.v1.sync_pb2 import Proposal
from edgematch_central.controller import Controller
from edgematch_central.registry import denials, people, policies, subjects
from edgematch_central.registry.edges import Edge
from edgematch_central.storage.store import Write

# Each update goes to every edge that holds the person, and handwriting drifts over months.
UPDATE_INTERVAL_SECONDS = 7 * times.DAY


def consider(central: Controller, write: Write, edge: Edge, proposal: Proposal) -> None:
    """Apply an edge's proposed template update if every check passes; otherwise nothing happens."""
    person, policy = (
        subjects.with_key(central, write.connection, proposal.subject_key),
        policies.load(write.connection),
    )
    if person is None or not (edge.central_matching or in_scope(edge.scope(policy), person.subject.groups)):
        return
    if denials.about(write.connection, [person.subject.key]).suspensions(person.subject.key):
        return
    seen, templates = proposal.comparison, list(person.templates)
    for position, enrolment in enumerate(person.subject.enrolments):
        if (enrolment.matcher, enrolment.revision) != (seen.matcher, seen.template_revision):
            continue
        updater = central.matchers.get(enrolment.matcher, enrolment.version).updater(policy)
        if not updater or write.time < times.after(enrolment.update_time, UPDATE_INTERVAL_SECONDS):
            return
        templates[position] = updater.update(templates[position], proposal.data)
        enrolment.revision, enrolment.update_time = write.state.revision + 1, write.time
        subjects.save(central, write, [Enrolled(person.subject, templates)])
        transaction = check_text(proposal.transaction, "a transaction id")
        write.record(
            Kind.TEMPLATE_UPDATED, person.subject.key, matcher=seen.matcher, edge=edge.name, after=transaction
        )


def revert(central: Controller, write: Write, subject_id: str) -> Changed:
    person, count = subjects.get(central, write.connection, subject_id), 0
    templates = list(person.templates)
    for position, enrolment in enumerate(person.subject.enrolments):
        updates = enrolment.update_time and central.matchers.get(enrolment.matcher, enrolment.version).updates
        if updates:
            templates[position] = updates.revert(templates[position])
            enrolment.revision, enrolment.update_time = write.state.revision + 1, 0
            write.record(Kind.TEMPLATE_REVERTED, person.subject.key, matcher=enrolment.matcher)
            count += 1
    if count:
        subjects.save(central, write, [Enrolled(person.subject, templates)])
    return people.changed(write, count)
