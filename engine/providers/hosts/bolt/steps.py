"""Runs a plan's steps in order.

A dry run follows the same code without any host, and each action returns an unknown. So every error that doesn't
depend on a host's output is raised before the first step runs, including errors in nested plans.
"""

import asyncio
import json
from pathlib import Path
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Props, conceal, leaves, map_leaves, masked, reveal, unwrap
from engine.providers.hosts.bolt.actions import BoltAction, Download, RunCommand, RunScript, RunTask, Upload
from engine.providers.hosts.bolt.document import located
from engine.providers.hosts.bolt.parameters import KINDS, kind_of
from engine.providers.hosts.bolt.plan import BoltPlan, BoltStep
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.bolt.result import BoltFailure
from engine.providers.hosts.bolt.runner import BoltRunner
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


def dry_run(project: BoltProject, name: str, given: Props) -> list[HostTarget]:
    """Dry-run a plan and return the known targets of its steps. Blocks, so call it in a thread."""
    asyncio.run((walk := _PlanRun(project, None)).plan(project.plan(name), given, "", ()))
    return list(walk.visited.values())


async def run_plan(
    project: BoltProject, runner: BoltRunner, name: str, given: Props, run_as: str = ""
) -> Any:
    """Run a plan and return its result. It must have passed a dry run."""
    try:
        return await _PlanRun(project, runner).plan(project.plan(name), given, run_as, ())
    except StackdeckError as error:
        raise PlanFailedError(BoltFailure.of(error)) from None


def with_targets(plan: BoltPlan, given: Props, targets: Any) -> Props:
    """Add separately given targets to the plan's `targets` or `nodes` parameter."""
    names = [each for each in ("targets", "nodes") if each in plan.parameters.declared]
    if len(names) != 1:
        raise StackdeckError(
            f"the plan {plan.name} can't be given targets this way",
            hint="The plan needs exactly one parameter named either targets or nodes.",
        )
    if given.get(names[0]) is not None:
        raise StackdeckError(f"the plan {plan.name} is given its {names[0]} twice")
    return given | {names[0]: targets}


class _PlanRun:
    def __init__(self, project: BoltProject, runner: BoltRunner | None) -> None:
        self._project, self._runner = project, runner
        self.visited: dict[str, HostTarget] = {}

    async def plan(self, plan: BoltPlan, given: Props, run_as: str, callers: tuple[str, ...]) -> Any:
        if plan.name in callers:
            raise StackdeckError(
                f"a plan calls itself, and would never end: {' → '.join([*callers, plan.name])}"
            )
        scope = dict.fromkeys(plan.parameters.declared) | plan.parameters.bind(given)
        if self._runner:
            # A value from a calling plan may be only partly secret, and the rest of it must not be masked.
            passed = {name for name in given if callers and not plan.parameters.declared[name].is_sensitive}
            self._runner.learn([each for name, each in scope.items() if name not in passed])
        for step in plan.steps:
            try:
                scope[step.name] = await self._step(step, step.body(scope), run_as, (*callers, plan.name))
            except StackdeckError as error:
                raise located(error, step.location) from None
        return plan.result(scope)

    async def _step(self, step: BoltStep, body: Props, run_as: str, callers: tuple[str, ...]) -> Any:
        if step.kind == "eval":
            return body["eval"]
        if step.kind in ("message", "verbose"):
            if self._runner:
                said = self._runner.shown(body[step.kind])
                text = said if isinstance(said, str) else json.dumps(said, indent=2, ensure_ascii=False)
                self._runner.listener.said(text, is_verbose=step.kind == "verbose")
            return None
        body = _with_options(body)
        run_as, is_caught = _get(body, "run_as", str, run_as), _get(body, "catch_errors", bool, False)
        if step.kind == "plan":
            return await self._call(body, run_as, callers, is_caught=is_caught)
        targets = self._targets(body["targets"])
        self.visited |= {each.name: each for each in targets}
        action = await asyncio.to_thread(self._action, step.kind, body)
        if not (self._runner and action):
            return UNKNOWN
        results = await self._runner.run(action, targets, run_as, str(masked(body.get("description") or "")))
        if results.ok or is_caught:
            return results
        failed = len(results.only(ok=False).results)
        among = f"{len(targets)} target{'s' if len(targets) > 1 else ''}"
        message = f"{step.location}: the {step.kind} failed on {failed} of {among}"
        details = {"action": _FUNCTIONS[step.kind], "object": action.subject, "result_set": results}
        raise PlanFailedError(BoltFailure("bolt/run-failure", message, details))

    async def _call(self, body: Props, run_as: str, callers: tuple[str, ...], *, is_caught: bool) -> Any:
        if reveal(body["plan"]) is UNKNOWN:
            return UNKNOWN
        plan = await asyncio.to_thread(self._project.plan, _get(body, "plan", str))
        if unwrap(body.get("parameters")) is UNKNOWN:
            given = dict.fromkeys(plan.parameters.declared, UNKNOWN)
        else:
            given = _get(body, "parameters", dict, {})
            given = given if body.get("targets") is None else with_targets(plan, given, body["targets"])
        try:
            result = await self.plan(plan, given, run_as, callers)
        except PlanFailedError as error:
            if not is_caught:
                raise
            return error.failure
        except StackdeckError as error:
            if not (is_caught and self._runner):
                raise
            return BoltFailure.of(error)
        return UNKNOWN if is_caught and not self._runner else result

    def _targets(self, value: Any) -> list[HostTarget]:
        found = []
        for each in [value] if isinstance(value := reveal(value), dict) else reversed(list(leaves(value))):
            if isinstance(each, str | HostTarget):
                found += self._project.targets(each) if isinstance(each, str) else [each]
            elif each is not UNKNOWN:
                raise StackdeckError(f"`targets` must be names or targets, and holds {kind_of(each)}")
        return list({each.name: each for each in found}.values())

    def _action(self, kind: str, body: Props) -> BoltAction | None:
        """Build a step's action, or return None if it depends on an unknown value."""
        project, subject = self._project, _get(body, kind, str)
        if reveal(body[kind]) is UNKNOWN:
            return None
        match kind:
            case "command":
                return RunCommand(body[kind], _get(body, "env_vars", dict, {}))
            case "script":
                arguments, environment = _get(body, "arguments", list, []), _get(body, "env_vars", dict, {})
                return RunScript(project.files, project.modules.file(subject), arguments, environment)
            case "upload":
                return Upload(project.files, project.modules.file(subject), _get(body, "destination", str))
            case "download":
                below = Path(_get(body, "destination", str))
                if below.is_absolute() or ".." in below.parts or not below.parts:
                    raise StackdeckError("`destination` must be a folder within the project's downloads/")
                return Download(subject, project.folder / "downloads" / below)
        task = project.task(subject)
        if unwrap(body.get("parameters")) is UNKNOWN:
            return None
        return RunTask(task, _get(body, "parameters", dict, {}), noop=_get(body, "noop", bool, False))


def _with_options(body: Props) -> Props:
    """Move options that are written as parameters, such as `_run_as`, onto the step."""
    if not isinstance(given := body.get("parameters"), dict):
        return body
    options = {key[1:]: given[key] for key in ("_run_as", "_catch_errors", "_noop") if key in given}
    if twice := options.keys() & body.keys():
        raise StackdeckError(f"`{min(twice)}` is set both on the step and among its parameters")
    rest = {key: each for key, each in given.items() if not (key[:1] == "_" and key[1:] in options)}
    return body | options | {"parameters": rest}


def _get(body: Props, key: str, kind: type, default: Any = None) -> Any:
    """Return a step's field, checking its type.

    An unknown gives a placeholder, which only a dry run sees. A secret map or list becomes a map or list of secrets.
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
