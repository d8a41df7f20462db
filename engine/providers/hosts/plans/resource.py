"""The Plan resource. A plan runs each step on all of its hosts, so one resource covers them all."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from engine.model.diagnostic import Severity
from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.values import UNKNOWN, Props, Value, conceal, has_secret, has_unknown, reveal, unwrap
from engine.providers.base.call_context import call_context
from engine.providers.hosts.bolt.parameters import with_targets
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.bolt.runner import BoltRunner, RunListener
from engine.providers.hosts.plans.steps import PlanFailedError, dry_run, run_plan
from engine.providers.hosts.resources.base import HostResource
from engine.providers.hosts.resources.task import (
    known_name,
    parameters_in,
    with_files,
    with_sensitive_parameters,
)
from engine.providers.hosts.site import address_of, require_no_password, require_transport
from engine.providers.hosts.target import HostTarget, with_credentials_concealed


class PlanResource(HostResource):
    INPUTS: ClassVar[Mapping[str, Any]] = {
        **dict.fromkeys(("plan", "runAs"), str),
        **dict.fromkeys(("targets", "triggers"), list),
        **dict.fromkeys(("parameters", "files", "hosts"), dict),
        "waitSeconds": int | float,
    }
    REQUIRED = ("plan",)
    OUTPUTS = ("result",)
    UPDATE_INPUTS = ("plan", "parameters", "triggers", "files", "hosts")

    async def mark_sensitive(self, inputs: Props) -> Props:
        project = await self.site.project()
        plan = await asyncio.to_thread(project.plan, known_name("plan", inputs["plan"]))
        if isinstance(targets := inputs.get("targets"), list):
            for each in targets:
                require_no_password(reveal(each))
            inputs = inputs | {"targets": list(map(with_credentials_concealed, targets))}
        return with_sensitive_parameters(inputs, plan.parameters)

    async def check(self, inputs: Props, target: HostTarget | None) -> Props:
        project, _, hosts = await self._dry_run(inputs)
        for host in hosts:
            require_transport(host)
        if has_unknown([inputs.get("parameters"), inputs.get("targets")]):
            return inputs | {"files": UNKNOWN, "hosts": UNKNOWN}
        addresses = {each.name: self._address(each) for each in hosts}
        return with_files(inputs, project.files.digests) | {"hosts": addresses}

    async def targets(self, record: Record) -> list[HostTarget]:
        found: list[HostTarget] = []
        for each in await self._declared(record.inputs):
            found += await self.site.targets(each) if isinstance(each, str) else [each]
        return found

    async def write(self, new: Record, old: Record | None) -> Props:
        project, given, _ = await self._dry_run(new.inputs)
        with_files(new.inputs, project.files.digests)
        runner = BoltRunner(self.site.connections, listener := _LogListener(), project.concurrency)
        runner.learn(new.inputs)
        try:
            name, run_as = reveal(new.inputs["plan"]), reveal(new.inputs.get("runAs", ""))
            return {"result": runner.stored(await run_plan(project, runner, name, given, run_as))}
        except PlanFailedError as error:
            raise StackdeckError(
                "\n".join([runner.shown(error.failure.message), *listener.failures])
            ) from None

    async def _dry_run(self, inputs: Props) -> tuple[BoltProject, Props, list[HostTarget]]:
        """Dry-run the plan. Returns a project that has read only its files, its parameters, and its hosts."""
        project, name = (await self.site.project()).without_cache(), reveal(inputs["plan"])
        plan = await asyncio.to_thread(project.plan, name)
        if (given := parameters_in(inputs)) is UNKNOWN:
            given = {each: UNKNOWN for each in plan.parameters.declared if each not in ("targets", "nodes")}
        if "targets" in inputs:
            declared = await self._declared(inputs)
            is_text = all(isinstance(each, str) for each in declared)
            given = with_targets(plan.parameters, given, ",".join(declared) if is_text else declared)
        return project, given, await asyncio.to_thread(dry_run, project, name, given)

    async def _declared(self, inputs: Props) -> list[Value]:
        """Return the declared targets as strings, `HostTarget`s and unknowns."""
        if (targets := unwrap(given := inputs.get("targets", []))) is UNKNOWN:
            return [UNKNOWN]
        found: list[Value] = []
        for position, each in enumerate(targets if targets is given else map(conceal, targets), 1):
            if isinstance(each, str):
                found.append(each)
            elif target := await self.site.resolve(each):
                # A plan tells its hosts apart by their names.
                is_named = isinstance(each, dict) and "name" in each
                found.append(target if is_named else replace(target, name=str(position)))
            else:
                found.append(UNKNOWN)
        return found

    def _address(self, target: HostTarget) -> Value:
        address = address_of(self.site.stored(target))
        return conceal(address) if has_secret(target.options.get("host")) else address


class _LogListener(RunListener):
    def __init__(self) -> None:
        self.failures: list[str] = []
        """The failures of the latest step."""

    def began(self, title: str, targets: Sequence[str]) -> None:
        self.failures = []
        call_context().log(Severity.INFO, f"{title} on {', '.join(targets)}")

    def printed(self, target: str, line: str, is_error: bool) -> None:
        call_context().log(Severity.INFO, f"[{target}] {line}")

    def finished(self, result: Props) -> None:
        if error := result["value"].get("_error"):
            self.failures.append(f"{result['target']}: {error['msg']}")

    def said(self, message: str, *, is_verbose: bool) -> None:
        if not is_verbose:
            call_context().log(Severity.INFO, message)
