"""Evaluates plans of both kinds, and their `apply` blocks."""

import asyncio
import json
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Props, has_secret, has_unknown, masked, reveal, unwrap
from engine.providers.hosts.apply.actions import ApplyCatalog
from engine.providers.hosts.apply.check import TYPES
from engine.providers.hosts.bolt.members import MEMBERS, TARGET_DATA
from engine.providers.hosts.bolt.parameters import with_targets
from engine.providers.hosts.bolt.plan import BoltPlan, BoltStep
from engine.providers.hosts.bolt.result import BoltFailure
from engine.providers.hosts.catalog import Catalog
from engine.providers.hosts.plans.work import PlanFailedError, Work, field, with_options
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.calls import Call, Function
from engine.providers.hosts.puppet.compiler import Compiler
from engine.providers.hosts.puppet.evaluator import Evaluator
from engine.providers.hosts.puppet.limits import LimitError
from engine.providers.hosts.puppet.scope import Jump, Scope
from engine.providers.hosts.puppet.values import FailError, as_text, kind_of, located, suggestion
from engine.providers.hosts.target import HostTarget

_QUIET_LEVELS = ("trace", "debug", "info")
_CHANGE_TARGETS = {"add_facts", "apply_prep", "run_plan", "set_feature", "set_var"}
# These options have no underscore before them.
_PLAIN_OPTIONS = ("arguments", "description", "pwsh_params", "retry_interval", "wait_time")


@dataclass(frozen=True, slots=True)
class Caller:
    """What a plan inherits from those that called it."""

    run_as: str
    yaml_plans: tuple[str, ...] = ()
    """The YAML plans that led here. They have no condition, so one that comes twice would never end."""


class PlanRun(Evaluator):
    def __init__(
        self, work: Work, in_plans: Mapping[str, Function], in_apply: Mapping[str, Function]
    ) -> None:
        super().__init__(work.project.modules.loader, in_plans)
        self.work, self._in_apply = work, in_apply
        self._said: set[str] = set()

    def learn(self, value: Any) -> None:
        if self.work.runner:
            self.work.runner.learn(value)

    def log(self, level: str, value: Any) -> None:
        if runner := self.work.runner:
            said = runner.shown(value)
            text = said if isinstance(said, str) else json.dumps(said, indent=2, ensure_ascii=False)
            runner.listener.said(text, is_verbose=level in _QUIET_LEVELS)

    def on_skip(self, location: Location, *, ends_body: bool) -> None:
        what = "this and what follows it depend" if ends_body else "this depends"
        self._say_once(f"{location}: not previewed: {what} on a step that was not run")

    def skip(self, node: s.Node, scope: Scope) -> Any:
        if any(isinstance(each, s.Call) and each.name not in self._in_apply for each in s.walk(node)):
            self.work.has_left_out = True
            names = {each.name for each in s.walk(node) if isinstance(each, s.Call)}
            if any("::" in each and each not in self.functions for each in names) or names & _CHANGE_TARGETS:
                self.work.unknown_data |= set(TARGET_DATA)
        return super().skip(node, scope)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.work.say(message)

    def member(self, value: Any, name: str) -> Function | None:
        if isinstance(value, HostTarget) and name in TARGET_DATA:
            return Function(self._data_member)
        return MEMBERS.get(type(value), {}).get(name)

    async def _data_member(self, call: Call, target: Any) -> Any:
        return self._data(unwrap(target), call.name)

    def _data(self, target: HostTarget | None, name: str) -> Any:
        if not target or name in self.work.unknown_data:
            return UNKNOWN
        value = getattr(self.work.current(target), name)
        return sorted(value) if name == "features" else value

    async def plan(self, plan: BoltPlan, given: Props, run_as: str, outer: Scope) -> Any:
        scope = outer.called(None)
        if isinstance(plan.result, s.Definition):
            scope.context = Caller(run_as)
            try:
                await self.bind_by_name(plan.result, given, scope)
            except StackdeckError as error:
                raise (error if outer.depth else located(error, plan.result.location)) from None
        else:
            callers = outer.context.yaml_plans if outer.context else ()
            if plan.name in callers:
                chain = " → ".join([*callers, plan.name])
                raise StackdeckError(f"a plan calls itself, and would never end: {chain}")
            scope.context = Caller(run_as, (*callers, plan.name))
            scope.variables = dict.fromkeys(plan.parameters.declared) | plan.parameters.bind(given)
        # A value from a calling plan may be only partly secret, and the rest of it must not be masked.
        passed = {name for name in given if outer.depth and not plan.parameters.declared[name].is_sensitive}
        self.learn([each for name, each in scope.variables.items() if name not in passed])
        return await self._body(plan, scope)

    async def _body(self, plan: BoltPlan, scope: Scope) -> Any:
        try:
            if isinstance(plan.result, s.Definition):
                await self.evaluate(plan.result.body, scope)
                return None
            for step in plan.steps:
                try:
                    scope.variables[step.name] = await self._yaml_step(step, scope)
                except StackdeckError as error:
                    raise located(error, step.location) from None
            return await self.evaluate(plan.result, replace(scope, variables={}, parent=scope))
        except Jump as jump:
            if jump.kind != "return":
                raise StackdeckError(
                    f"`{jump.kind}` is outside a loop", location=plan.result.location
                ) from None
            return jump.value

    async def _yaml_step(self, step: BoltStep, scope: Scope) -> Any:
        body = await self.evaluate(step.body, replace(scope, variables={}, parent=scope))
        if step.kind == "eval":
            return body["eval"]
        if step.kind in ("message", "verbose"):
            self.log("info" if step.kind == "verbose" else "notice", body[step.kind])
            return None
        if step.resources:
            await self.work.gather_facts(body | {"catch_errors": True}, scope.context.run_as, step.location)
            return await self._apply(step.resources, body, scope, step.location)
        return await self.step(step.kind, body, scope, step.location)

    async def step(self, kind: str, body: Props, scope: Scope, location: Location) -> Any:
        """Run a plan, a command, a script, a task or a transfer. `body` has the keys of a YAML step."""
        try:
            return await self._step(kind, with_options(body), scope, location)
        except StackdeckError as error:
            name, about = reveal(body[kind]), error.diagnostic
            if not (has_secret(body[kind]) and isinstance(name, str) and name and name in about.message):
                raise
            message = about.message.replace(name, masked(body[kind]))
            raise StackdeckError(message, location=about.location) from None

    async def _step(self, kind: str, body: Props, scope: Scope, location: Location) -> Any:
        if kind != "plan":
            return self.after_work(await self.work.step(kind, body, scope.context.run_as, location))
        if reveal(body["plan"]) is UNKNOWN:
            self.on_skip(location, ends_body=False)
            return UNKNOWN
        if "noop" in body:
            raise StackdeckError("`_noop` is not an option of a plan", hint="Use --noop.")
        plan = await asyncio.to_thread(self.work.project.plan, field(body, "plan", str))
        if unwrap(body.get("parameters")) is UNKNOWN:
            given = dict.fromkeys(plan.parameters.declared, UNKNOWN)
        else:
            given = field(body, "parameters", dict, {})
            given = (
                given
                if body.get("targets") is None
                else with_targets(plan.parameters, given, body["targets"])
            )
        running = self.plan(plan, given, field(body, "run_as", str, scope.context.run_as), scope)
        return await (self.caught(running) if field(body, "catch_errors", bool, False) else running)

    def after_work(self, result: Any) -> Any:
        """A plan that waits for its hosts is making progress, so the count of its steps starts again."""
        if result is not UNKNOWN:
            self.steps = 0
        return result

    async def caught(self, running: Awaitable[Any], kinds: list[Any] | None = None) -> Any:
        """Give a failure as the result. In a dry run, a mistake is still an error."""
        try:
            result = await running
        except (PlanFailedError, StackdeckError) as error:
            is_mistake = not (self.work.runner or isinstance(error, PlanFailedError | FailError))
            failure = error.failure if isinstance(error, PlanFailedError) else BoltFailure.of(error)
            if is_mistake or isinstance(error, LimitError) or (kinds and failure.kind not in kinds):
                raise
            result = failure
        return UNKNOWN if self.work.has_left_out or not self.work.runner else result

    async def other(self, node: s.Node, scope: Scope) -> Any:
        if not isinstance(node, s.Apply):
            return await super().other(node, scope)
        arguments = await self.items(node.arguments, scope)
        if arguments is None or (arguments[1:] and has_unknown(arguments[1:])):
            return self.skip(s.Literal(node.location, None), scope)
        if len(arguments) not in (1, 2):
            raise StackdeckError("`apply` takes targets, and then options")
        allowed = ("catch_errors", "description", "noop", "run_as", "required_modules")
        body = {"targets": arguments[0]} | options_of("apply", arguments[1] if arguments[1:] else {}, allowed)
        return await self._apply(node.body, body, scope, node.location)

    async def _apply(self, block: s.Node, body: Props, scope: Scope, location: Location) -> Any:
        work, targets = self.work, self.work.targets(body["targets"])
        catalogs = {each.name: await self._catalog(block, each, scope) for each in targets}
        if has_unknown(body["targets"]):
            self.on_skip(location, ends_body=False)
            catalogs[""] = await self._catalog(block, None, scope)
        noop = work.noop or field(body, "noop", bool, False)
        action = await asyncio.to_thread(ApplyCatalog, catalogs, work.project.modules, noop=noop)
        return self.after_work(await work.run(action, targets, body, scope.context.run_as, location))

    async def _catalog(self, block: s.Node, target: HostTarget | None, scope: Scope) -> Catalog:
        facts, variables = self._data(target, "facts"), self._data(target, "vars")
        name = target.name if target else UNKNOWN
        trusted: Props = {"authenticated": "local", "certname": name, "extensions": {}, "external": {}}
        own = {"facts": facts, "trusted": trusted, "clientcert": name}
        layers = [each for each in (variables, scope.visible(), facts, own) if each is not UNKNOWN]
        compiler = Compiler(self, self._in_apply, TYPES, knows_facts=len(layers) == 4)
        catalog = await compiler.compile(
            block, {k: v for each in layers for k, v in each.items()}, scope.depth
        )
        self.steps += compiler.steps // 100
        for what, place in compiler.omitted:
            self._say_once(f"{place}: not previewed: {what} depends on a step that was not run")
        return catalog


def options_of(function: str, given: Any, allowed: tuple[str, ...]) -> Props:
    """Read a function's options, such as `_run_as`, as the keys of a YAML step."""
    if not isinstance(given, dict):
        raise StackdeckError(
            f"the options of `{function}` must be a hash that isn't secret, and are {kind_of(given)}"
        )
    names = {f"_{each}": each for each in allowed} | {
        each: each for each in allowed if each in _PLAIN_OPTIONS
    }
    for key in given:
        if key not in names:
            raise StackdeckError(
                f"the option {as_text(key)} of `{function}` is not supported",
                hint=suggestion(as_text(key), names),
            )
    return {names[key]: each for key, each in given.items()}
