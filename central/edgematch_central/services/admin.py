"""The operators' API. Each decorator names who may call, besides administrators."""

import json
from dataclasses import asdict

from edgematch.audit.chain import Kind
from edgematch.certificates import load_public
from edgematch.names import check_text
from edgematch.v1 import admin_pb2 as pb
from edgematch.v1.state_pb2 import Empty, ModelChunk, Policy
from edgematch_central.log import queries
from edgematch_central.presence import fleet_status
from edgematch_central.registry import edges, erasure, operators, people, policies, subjects, tickets, updates
from edgematch_central.registry.operators import Role
from edgematch_central.services.calls import Service, operator_call

ENROLLER, AUDITOR = Role.ENROLLER, Role.AUDITOR


class PeopleService(Service):
    @operator_call(ENROLLER)
    def Enrol(self, request: pb.EnrolRequest, operator: str) -> pb.Person:
        return self.enroller.enrol(operator, request)

    @operator_call()
    def Put(self, request: pb.PutRequest, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return people.put(self.central, write, request.people)

    @operator_call(ENROLLER, AUDITOR)
    def List(self, request: pb.ListRequest, operator: str) -> pb.PeoplePage:
        with self.central.store.read() as connection:
            return people.page(self.central, connection, request.after)

    @operator_call(ENROLLER, AUDITOR)
    def Show(self, request: pb.Named, operator: str) -> pb.Person:
        with self.central.store.read() as connection:
            return people.describe(
                connection, [subjects.get(self.central, connection, request.name).subject]
            ).people[0]

    @operator_call()
    def Suspend(self, request: pb.SuspendRequest, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return people.suspend(self.central, write, request.ids, request.by_import)

    @operator_call()
    def Resume(self, request: pb.SuspendRequest, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return people.resume(self.central, write, request.ids, request.by_import)

    @operator_call(ENROLLER)
    def Unlock(self, request: pb.Named, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return people.unlock(self.central, write, request.name)

    @operator_call(ENROLLER)
    def Revert(self, request: pb.Named, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return updates.revert(self.central, write, request.name)

    @operator_call()
    def IssuePin(self, request: pb.CodeRequest, operator: str) -> pb.Code:
        with self.central.store.write(operator) as write:
            return people.issue_pin(self.central, write, request.id, request.valid_seconds)

    @operator_call(ENROLLER)
    def IssueTicket(self, request: pb.CodeRequest, operator: str) -> pb.Code:
        return tickets.issue_ticket(self.central, operator, request)

    @operator_call()
    def Erase(self, request: pb.Named, operator: str) -> pb.Receipt:
        with self.central.store.write(operator) as write:
            key = subjects.key_of(self.central, write.connection, request.name)
            receipt = erasure.erase(self.central, write, key, "request")
        return self._receipt(receipt)

    @operator_call(AUDITOR)
    def ShowReceipt(self, request: pb.Named, operator: str) -> pb.Receipt:
        return self._receipt(request.name)

    def _receipt(self, receipt: str) -> pb.Receipt:
        with self.central.store.read() as connection:
            return erasure.show_receipt(connection, receipt, self.attendance.everyone())

    @operator_call(AUDITOR)
    def ListUnseen(self, request: pb.UnseenRequest, operator: str) -> pb.PeoplePage:
        with self.central.store.read() as connection:
            unseen = erasure.unseen(self.central, connection, request.seconds, self.attendance.everyone())
        return pb.PeoplePage(people=[pb.Person(id=each.id, name=each.name, key=each.key) for each in unseen])


class FleetService(Service):
    @operator_call()
    def Invite(self, request: pb.InviteRequest, operator: str) -> pb.Code:
        with self.central.store.write(operator) as write:
            return edges.invite(self.central, write, request)

    @operator_call()
    def Approve(self, request: pb.Named, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return edges.approve(self.central, write, request.name)

    @operator_call()
    def SetMatching(self, request: pb.InviteRequest, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return edges.set_matching(write, request.name, request.central_matching)

    @operator_call()
    def Revoke(self, request: pb.Named, operator: str) -> pb.Revocation:
        with self.central.store.write(operator) as write:
            revoked = edges.revoke(self.central, write, request.name)
        with self.central.store.read() as connection:
            held = edges.held_by(self.central, connection, revoked, self.attendance.everyone())
        return pb.Revocation(edge=request.name, held=held)

    @operator_call(ENROLLER, AUDITOR)
    def Status(self, request: Empty, operator: str) -> pb.FleetStatus:
        return self._status()

    @operator_call(ENROLLER, AUDITOR)
    def Probe(self, request: Empty, operator: str) -> pb.FleetStatus:
        with self.central.store.write(operator) as write:
            write.checkpoint()
            # From the clock, so that a restored controller does not use a number again.
            write.state.probe = max(write.state.probe + 1, write.time)
        return self._status()

    def _status(self) -> pb.FleetStatus:
        # Reports first: one that is newer than the head that it is compared with would look ahead of it.
        presences = self.attendance.everyone()
        with self.central.store.read() as connection:
            return fleet_status(connection, presences)

    @operator_call()
    def IssueOperator(self, request: pb.OperatorRequest, operator: str) -> pb.IssuedOperator:
        key = load_public(request.public_key)
        with self.central.store.write(operator) as write:
            info, certificate = operators.issue(
                self.central, write, request.name, request.role, request.valid_seconds, key
            )
        return pb.IssuedOperator(
            operator=info, certificate=certificate, addresses=self.central.settings.advertise
        )

    @operator_call(AUDITOR)
    def ListOperators(self, request: Empty, operator: str) -> pb.Operators:
        with self.central.store.read() as connection:
            return pb.Operators(operators=operators.listing(connection))

    @operator_call()
    def RevokeOperator(self, request: pb.Named, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return operators.revoke(self.central, write, request.name)


class PoliciesService(Service):
    @operator_call(ENROLLER, AUDITOR)
    def Show(self, request: Empty, operator: str) -> Policy:
        with self.central.store.read() as connection:
            return policies.load(connection)

    @operator_call()
    def Change(self, request: pb.PolicyChange, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            return policies.change(write, request)

    @operator_call()
    def WriteModel(self, request: ModelChunk, operator: str) -> Empty:
        policies.write_model(self.central, operator, request)
        return Empty()

    @operator_call(ENROLLER, AUDITOR)
    def ReadModel(self, request: ModelChunk, operator: str) -> ModelChunk:
        with self.central.store.read() as connection:
            return policies.read_model(connection, request)

    @operator_call()
    def Calibrate(self, request: pb.CalibrationRequest, operator: str) -> pb.Calibration:
        from edgematch.evaluation import calibrate_enrolled

        with self.central.store.read() as connection:
            matcher = policies.current_matcher(self.central, connection, request.matcher).matcher
        templates = subjects.templates_for(self.central, matcher.name, matcher.version)
        figures = calibrate_enrolled(matcher, templates, request.fmr)
        return pb.Calibration(version=matcher.version, figures=json.dumps(asdict(figures)))


class AuditService(Service):
    @operator_call(AUDITOR)
    def Read(self, request: pb.LogQuery, operator: str) -> pb.LogPage:
        with self.central.store.read() as connection:
            return queries.read(self.central, connection, request)

    @operator_call(AUDITOR)
    def Head(self, request: Empty, operator: str) -> pb.LogHead:
        presences = self.attendance.everyone()
        with self.central.store.write(operator) as write:
            head = pb.LogHead(checkpoint=write.checkpoint())
            for edge in edges.where(write.connection):
                for checkpoint in presences[edge.serial].report.witnessed if edge.serial in presences else ():
                    head.witnesses.add(source=f"edge {edge.name}", checkpoint=checkpoint)
        return head

    @operator_call(AUDITOR)
    def NoteExport(self, request: pb.ExportNote, operator: str) -> pb.Changed:
        with self.central.store.write(operator) as write:
            key = (
                subjects.key_of(self.central, write.connection, request.subject)
                if request.HasField("subject")
                else b""
            )
            write.record(Kind.EXPORT, key, what=check_text(request.what, "what is exported"))
            return people.changed(write)

    @operator_call(AUDITOR)
    def ListExposure(self, request: Empty, operator: str) -> pb.Exposures:
        with self.central.store.read() as connection:
            return pb.Exposures(exposures=queries.exposures(self.central, connection))
