"""One of Bolt's tasks, run again whenever its parameters or its files change."""

import asyncio
from collections.abc import Mapping
from typing import Any, ClassVar

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.values import UNKNOWN, Props, Value, conceal, reveal, unwrap
from engine.providers.base.call_context import call_context
from engine.providers.hosts.bolt import task as bolt
from engine.providers.hosts.bolt.actions import RunTask
from engine.providers.hosts.bolt.parameters import Parameters
from engine.providers.hosts.bolt.runner import BoltRunner, RunListener
from engine.providers.hosts.resources.base import COMMON_INPUTS, HostResource, stream, target_in
from engine.providers.hosts.target import HostTarget


class TaskResource(HostResource):
    INPUTS: ClassVar[Mapping[str, Any]] = {
        **COMMON_INPUTS,
        "task": str,
        "parameters": dict,
        "triggers": list,
        "files": dict,
    }
    REQUIRED = ("target", "task")
    OUTPUTS = ("result",)
    UPDATE_INPUTS = ("task", "parameters", "triggers", "files")

    async def mark_sensitive(self, inputs: Props) -> Props:
        task, _ = await self._planned(inputs["task"])
        return with_sensitive_parameters(inputs, task.parameters)

    async def check(self, inputs: Props, target: HostTarget | None) -> Props:
        task, files = await self._planned(inputs["task"])
        if (parameters := parameters_in(inputs)) is not UNKNOWN:
            RunTask(task, parameters)
        if target:
            task.implementation(target)
        return with_files(inputs, files)

    async def write(self, new: Record, old: Record | None) -> Props:
        task, files = await self._load(new.inputs["task"])
        with_files(new.inputs, files)
        runner, target = BoltRunner(self.site.connections, _LogListener(), concurrency=1), target_in(new)
        runner.learn(new.inputs)
        action = RunTask(task, parameters_in(new.inputs))
        [result] = (await runner.run(action, [target], reveal(new.inputs.get("runAs", "")))).results
        if result.failure:
            raise StackdeckError(
                f"{task.name} failed on {target.name}: {runner.shown(result.failure.message)}"
            )
        return {"result": runner.stored(result.value)}

    async def _planned(self, name: Value) -> tuple[bolt.BoltTask, dict[str, str]]:
        """Load the task once per operation, for all hosts. A write loads it again, to notice an edit."""
        return await call_context().once((self, reveal(name)), lambda: self._load(name))

    async def _load(self, name: Value) -> tuple[bolt.BoltTask, dict[str, str]]:
        """Load the task and the digests of its files."""
        project = (await self.site.project()).without_cache()
        return await asyncio.to_thread(project.task, known_name("task", name)), project.files.digests


class _LogListener(RunListener):
    def printed(self, target: str, line: str, is_error: bool) -> None:
        stream(line, is_error)


def known_name(kind: str, name: Value) -> str:
    if reveal(name) is UNKNOWN:
        raise StackdeckError(f"the name of its {kind} must be known in a preview")
    return str(reveal(name))


def parameters_in(inputs: Props) -> Value:
    """Return the `parameters` input. A secret map becomes a map of secrets."""
    given = inputs.get("parameters", {})
    if (plain := unwrap(given)) is given or plain is UNKNOWN:
        return plain
    return {name: conceal(each) for name, each in plain.items()}


def with_sensitive_parameters(inputs: Props, declared: Parameters) -> Props:
    given = inputs.get("parameters")
    return inputs | {"parameters": declared.mark_sensitive(given)} if isinstance(given, dict) else inputs


def with_files(inputs: Props, digests: Value) -> Props:
    """Add the file digests to the inputs. Raises if a rollback needs older files, which are not stored."""
    if reveal(inputs.get("files", digests)) != digests:
        raise StackdeckError("its files have changed since that version")
    return inputs | {"files": digests}
