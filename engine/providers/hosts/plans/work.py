"""Does a plan's work on its hosts.

A dry run has no runner: it builds each action, which validates it, and gives an unknown for its result. A noop run
does the same with every action that could change a host, and says so.
"""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import (
    UNKNOWN,
    Props,
    conceal,
    has_unknown,
    leaves,
    map_leaves,
    masked,
    merged,
    reveal,
    unwrap,
)
from engine.providers.hosts.apply.actions import GatherFacts
from engine.providers.hosts.bolt.actions import BoltAction, Download, RunCommand, RunScript, RunTask, Upload
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.bolt.result import BoltFailure
from engine.providers.hosts.bolt.runner import BoltRunner
from engine.providers.hosts.puppet.values import KINDS, kind_of
from engine.providers.hosts.target import HostTarget

_FUNCTIONS = {
    "command": "run_command",
    "script": "run_script",
    "task": "run_task",
    "upload": "upload_file",
    "download": "download_file",
}
_PLACEHOLDERS = {str: "unknown", bool: False}


class PlanFailedError(Exception):
    def __init__(self, failure: BoltFailure) -> None:
        self.failure = failure


class Work:
    def __init__(self, project: BoltProject, runner: BoltRunner | None, *, noop: bool = False) -> None:
        self.project, self.runner, self.noop = project, runner, noop
        self.visited: dict[str, HostTarget] = {}
        self.has_left_out = False
        """Whether an action was not run, so that a file of the plan's making may be missing."""
        self.unknown_data: set[str] = set()
        """Which of `facts`, `vars` and `features` may have been changed by something that was not run."""
        self._changed: dict[str, HostTarget] = {}

    def say(self, message: str) -> None:
        if self.runner:
            self.runner.listener.said(self.runner.shown(message), is_verbose=False)

    def targets(self, value: Any) -> list[HostTarget]:
        """Resolve names and targets, leaving out those that are unknown."""
        found = []
        for each in [value] if isinstance(value := reveal(value), dict) else reversed(list(leaves(value))):
            if isinstance(each, str | HostTarget):
                found += self.project.targets(each) if isinstance(each, str) else [each]
            elif each is not UNKNOWN:
                raise StackdeckError(f"`targets` must be names or targets, and holds {kind_of(each)}")
        self.visited |= (named := {each.name: self.current(each) for each in found})
        return list(named.values())

    def current(self, target: HostTarget) -> HostTarget:
        return self._changed.get(target.name, target)

    def change(self, target: HostTarget, **data: Any) -> HostTarget:
        self._changed[target.name] = replace(self.current(target), **data)
        return self._changed[target.name]

    async def step(self, kind: str, body: Props, run_as: str, location: Location) -> Any:
        """Run a command, script, task or transfer. `body` has the keys of a YAML step."""
        targets = self.targets(body["targets"])
        action = await asyncio.to_thread(self._action, kind, body)
        can_run = not self.noop or (isinstance(action, RunTask) and action.task.supports_noop)
        if action and can_run and not has_unknown(body):
            results = await self.run(action, targets, body, run_as, location)
            # What a task answers to noop is not what it would answer otherwise.
            if not (self.noop and not field(body, "noop", bool, False)):
                return results
        elif self.runner:
            names = ", ".join(each.name for each in targets) or "targets that are not known"
            self.say(f"{location}: not run: {kind} {action.subject if action else '(not known)'} on {names}")
        self.has_left_out = True
        return UNKNOWN

    async def run(
        self, action: BoltAction, targets: list[HostTarget], body: Props, run_as: str, location: Location
    ) -> Any:
        if not self.runner:
            return UNKNOWN
        run_as, description = field(body, "run_as", str, run_as), str(masked(body.get("description") or ""))
        results = await self.runner.run(action, targets, run_as, description)
        if results.ok or field(body, "catch_errors", bool, False):
            return results
        failed = len(results.only(ok=False).results)
        among = f"{len(targets)} target{'s' if len(targets) > 1 else ''}"
        message = f"{location}: the {action.kind} failed on {failed} of {among}"
        details = {"action": _FUNCTIONS.get(action.kind, action.kind), "object": action.subject}
        kind = "bolt/apply-failure" if action.kind == "apply" else "bolt/run-failure"
        raise PlanFailedError(BoltFailure(kind, message, details | {"result_set": results}))

    async def gather_facts(self, body: Props, run_as: str, location: Location) -> Any:
        results = await self.run(GatherFacts(), self.targets(body["targets"]), body, run_as, location)
        if results is UNKNOWN or has_unknown(body["targets"]):
            self.unknown_data.add("facts")
            return UNKNOWN
        for each in results.only(ok=True):
            self.change(each.target, facts=merged(each.target.facts, each.value))
        return results

    def _action(self, kind: str, body: Props) -> BoltAction | None:
        """Build a step's action, or return None if it depends on an unknown value."""
        project, subject = self.project, field(body, kind, str)
        if reveal(body[kind]) is UNKNOWN or (kind in ("script", "upload") and self.may_appear(subject)):
            return None
        match kind:
            case "command":
                return RunCommand(body[kind], field(body, "env_vars", dict, {}))
            case "script":
                arguments, environment = field(body, "arguments", list, []), field(body, "env_vars", dict, {})
                return RunScript(project.files, project.modules.file(subject), arguments, environment)
            case "upload":
                return Upload(project.files, project.modules.file(subject), field(body, "destination", str))
            case "download":
                below = Path(field(body, "destination", str))
                if below.is_absolute() or ".." in below.parts or not below.parts:
                    raise StackdeckError("`destination` must be a folder within the project's downloads/")
                return Download(subject, project.folder / "downloads" / below)
        task = project.task(subject)
        if unwrap(body.get("parameters")) is UNKNOWN:
            return None
        noop = field(body, "noop", bool, False) or (self.noop and task.supports_noop)
        return RunTask(task, field(body, "parameters", dict, {}), noop=noop)

    def may_appear(self, reference: str) -> bool:
        """Whether this is a missing download, which a step that was not run may make."""
        path = Path(reference)
        return (
            self.has_left_out and path.is_relative_to(self.project.folder / "downloads") and not path.exists()
        )


def with_options(body: Props) -> Props:
    """Move options that are written as parameters, such as `_run_as`, onto the step."""
    if not isinstance(given := body.get("parameters"), dict):
        return body
    options = {key[1:]: given[key] for key in ("_run_as", "_catch_errors", "_noop") if key in given}
    if twice := options.keys() & body.keys():
        raise StackdeckError(f"`{min(twice)}` is set both on the step and among its parameters")
    rest = {str(key): each for key, each in given.items() if key not in [f"_{name}" for name in options]}
    return body | options | {"parameters": rest}


def field(body: Props, key: str, kind: type, default: Any = None) -> Any:
    """Return a step's field, checking its type.

    An unknown gives a placeholder, for an action that is never run. A secret map or list becomes one of secrets.
    """
    value = unwrap(body.get(key))
    if value is UNKNOWN:
        return _PLACEHOLDERS.get(kind, default)
    if value is None and default is not None:
        return default
    if not isinstance(value, kind):
        hint = "Quote it." if kind is str else ""
        raise StackdeckError(f"`{key}` must be {KINDS[kind]}, and is {kind_of(value)}", hint=hint)
    return value if value is body[key] or kind in _PLACEHOLDERS else map_leaves(value, conceal)
