"""The static check of a plan. It reads every file that the plan names, so saving one starts a preview."""

from collections.abc import Iterable

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import Value
from engine.providers.hosts.apply.check import TYPES, check_declaration, check_value
from engine.providers.hosts.apply.sources import MODULES
from engine.providers.hosts.bolt.members import MEMBER_NAMES
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.plans.libraries import IN_APPLY, IN_PLANS
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.check import Checker, literal_keys, literals
from engine.providers.hosts.puppet.values import located, suggestion

_KINDS = {"run_plan": "plan", "run_task": "task", "run_script": "script", "upload_file": "upload"}


def check_plan(project: BoltProject, name: str) -> None:
    (checker := _PlanChecker(project)).reach_plan(name)
    checker.finish()


class _PlanChecker(Checker):
    def __init__(self, project: BoltProject) -> None:
        super().__init__(project.modules.loader, {False: IN_PLANS, True: IN_APPLY}, MEMBER_NAMES, TYPES)
        self._project = project
        self._plans: set[str] = set()

    def reach_plan(self, name: str) -> None:
        if name in self._plans:
            return
        self._plans.add(name)
        if isinstance((plan := self._project.plan(name)).result, s.Definition):
            self.reach(plan.result)
            return
        names, parts = set(plan.parameters.declared), []
        for step in plan.steps:
            parts.append((step.body, set(names)))
            if step.resources:
                parts.append((s.Apply(step.location, (), step.resources), set()))
            names.add(step.name)
            for key, value in step.body.pairs if isinstance(step.body, s.Hash) else ():
                try:
                    self._named(step.kind, literals(value) if literals(key) == [step.kind] else [], [])
                except StackdeckError as error:
                    raise located(error, step.location) from None
        for node, known in reversed([*parts, (plan.result, names)]):
            self.add(node, known - {""})

    def check_resource(self, type_: str, attributes: Iterable[str], location: Location) -> None:
        check_declaration(type_, attributes, location)

    def check_literal(self, type_: str, attribute: str, value: Value, location: Location) -> None:
        check_value(type_, attribute, value, location)

    def check_references(self, node: s.Node) -> None:
        if isinstance(node, s.Call) and node.name in _KINDS and node.arguments:
            self._named(_KINDS[node.name], literals(node.arguments[0]), literal_keys(node.arguments[-1]))
        elif isinstance(node, s.Attribute) and node.name == "source":
            for address in (each for each in literals(node.value) if each.startswith(MODULES)):
                module, _, rest = address.removeprefix(MODULES).partition("/")
                folder, files = self._project.modules.folder(module), self._project.files
                if folder and (files.is_file(path := folder / "files" / rest) or files.is_folder(path)):
                    files.entries(path, "")

    def _named(self, kind: str, names: list[str], given: list[str]) -> None:
        project = self._project
        for name in names:
            if kind in ("script", "upload") and not name.startswith("/"):
                project.files.entries(project.modules.file(name), "")
            if kind not in ("plan", "task"):
                continue
            parameters = (project.plan(name) if kind == "plan" else project.task(name)).parameters
            for key in given:
                if not (key in parameters.declared or key.startswith("_") or parameters.is_open):
                    hint = suggestion(key, parameters.declared)
                    raise StackdeckError(f"{parameters.owner} has no parameter {key}", hint=hint)
            if kind == "plan":
                self.reach_plan(name)
