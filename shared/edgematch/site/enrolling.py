"""Enrolling many people from a folder of samples each. Templates are made here, on every core."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgematch.errors import BadInput
from edgematch.matchers import AnyMatcher, make_template, open_matcher
from edgematch.models import current_version
from edgematch.names import same_id
from edgematch.operator_client import Operator
from edgematch.samples import read_sample
from edgematch.scoring import on_every_core
from edgematch.site.importing import Plan
from edgematch.site.roster import Problem
from edgematch.v1.admin_pb2 import EnrolRequest, Person


@dataclass
class Enrolments:
    matcher: str
    replace: bool = False
    due: dict[str, Sequence[Path]] = field(default_factory=dict)
    done: list[str] = field(default_factory=list)
    already: int = 0
    problems: list[Problem] = field(default_factory=list)

    def plan(self, samples: Mapping[str, Sequence[Path]], people: Sequence[Person], plan: Plan) -> None:
        enrolled = {
            same_id(person.id): any(each.matcher == self.matcher for each in person.enrolments)
            for person in people
        } | {same_id(listed.id): False for listed in plan.add}
        in_doubt = {same_id(problem.id) for problem in plan.problems}
        for folder, files in samples.items():
            if (subject := same_id(folder)) in in_doubt:
                continue
            if subject not in enrolled:
                self.problems.append(Problem(None, subject, "a folder has this name, but nobody has this id"))
            elif enrolled[subject] and not self.replace:
                self.already += 1
            else:
                self.due[subject] = files

    def open_matcher(self, operator: Operator, dry_run: bool) -> AnyMatcher:
        # The operator would publish this host's model if the fleet had none.
        if dry_run and not current_version(operator.policy(), self.matcher):
            return open_matcher(self.matcher)
        return operator.matcher(self.matcher)

    def carry_out(
        self, operator: Operator | None, matcher: AnyMatcher, progress: Callable[[int], None]
    ) -> None:
        """With no operator the templates are only made, which finds the samples that will not do."""

        def template_of(files: Sequence[Path]) -> bytes | BadInput:
            try:
                return make_template(matcher, [read_sample(file) for file in files])
            except BadInput as error:
                return error

        request = EnrolRequest(matcher=self.matcher, version=matcher.version, replace=self.replace)
        for subject, template in zip(self.due, on_every_core(template_of, self.due.values()), strict=True):
            try:
                if isinstance(template, BadInput):
                    raise template
                if operator:
                    request.id, request.template = subject, template
                    operator.enrol_template(request)
                self.done.append(subject)
            except BadInput as error:
                self.problems.append(Problem(None, subject, str(error)))
            progress(1)
