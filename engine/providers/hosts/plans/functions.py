"""Bolt's plan functions."""

import asyncio
from typing import Any, cast

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Props, has_unknown, merged, reveal, unwrap
from engine.providers.hosts.bolt.actions import WaitUntilAvailable, WriteFile
from engine.providers.hosts.bolt.result import BoltFailure
from engine.providers.hosts.plans.evaluation import PlanRun, options_of
from engine.providers.hosts.plans.work import PlanFailedError, field
from engine.providers.hosts.puppet.calls import Call, Library
from engine.providers.hosts.puppet.datatypes import DataType
from engine.providers.hosts.puppet.functions import control, conversion
from engine.providers.hosts.puppet.functions.iteration import items_of
from engine.providers.hosts.puppet.scope import Jump
from engine.providers.hosts.puppet.values import is_true, shown
from engine.providers.hosts.target import HostTarget

library = Library()
_REMOTE = ("catch_errors", "run_as")


def _run(call: Call) -> PlanRun:
    return cast(PlanRun, call.evaluator)


async def _step(call: Call, kind: str, body: Props, rest: tuple[Any, ...], *allowed: str) -> Any:
    """`rest` is a description, options, both or neither. A task's options are among its parameters."""
    more = list(rest)
    if more and (isinstance(unwrap(more[0]), str) or more[1:]):
        body["description"] = more.pop(0)
    if more[1:]:
        raise StackdeckError(f"`{call.name}` has too many arguments")
    given = more[0] if more else {}
    if kind == "task" or given is UNKNOWN:
        body["parameters"] = given
    else:
        body |= options_of(call.name, given, (*_REMOTE, *allowed))
    return await _run(call).step(kind, body, call.scope, call.location)


@library.add(takes_unknown=True)
async def run_command(call: Call, command: str, targets: Any, *rest: Any) -> Any:
    return await _step(call, "command", {"command": command, "targets": targets}, rest, "env_vars")


@library.add(takes_unknown=True)
async def run_script(call: Call, script: str, targets: Any, *rest: Any) -> Any:
    body = {"script": script, "targets": targets}
    return await _step(call, "script", body, rest, "env_vars", "arguments", "pwsh_params")


@library.add(takes_unknown=True)
async def run_task(call: Call, task: str, targets: Any, *rest: Any) -> Any:
    return await _step(call, "task", {"task": task, "targets": targets}, rest)


@library.add("upload_file", "download_file", takes_unknown=True)
async def transfer(call: Call, source: str, destination: str, targets: Any, *rest: Any) -> Any:
    kind = call.name.removesuffix("_file")
    return await _step(call, kind, {kind: source, "destination": destination, "targets": targets}, rest)


@library.add(takes_unknown=True)
async def write_file(call: Call, content: str, destination: str, targets: Any, options: Any = None) -> Any:
    work = _run(call).work
    body = {"targets": targets} | options_of(call.name, options or {}, _REMOTE)
    action, found = (
        WriteFile(content, field({"destination": destination}, "destination", str)),
        work.targets(targets),
    )
    if work.noop or not work.runner:
        work.say(f"{call.location}: not run: write_file {shown(destination)}")
        work.has_left_out = True
        return UNKNOWN
    return await work.run(action, found, body, call.scope.context.run_as, call.location)


@library.add(takes_unknown=True)
async def run_plan(call: Call, name: str, first: Any = None, second: Any = None) -> Any:
    has_targets = second is not None or not isinstance(unwrap(first), dict)
    body = {"targets": first, "parameters": second} if has_targets else {"parameters": first}
    if first is UNKNOWN and second is None:
        body = {"parameters": UNKNOWN}
    return await _run(call).step("plan", {"plan": name} | body, call.scope, call.location)


@library.add(takes_unknown=True)
async def apply_prep(call: Call, targets: Any, options: Any = None) -> Any:
    body = {"targets": targets} | options_of(call.name, options or {}, (*_REMOTE, "required_modules"))
    return await _run(call).work.gather_facts(body, call.scope.context.run_as, call.location)


@library.add()
async def wait_until_available(call: Call, targets: Any, options: Any = None) -> Any:
    work = _run(call).work
    body = options_of(
        call.name, options or {}, ("catch_errors", "description", "retry_interval", "wait_time")
    )
    found = work.targets(targets)
    if has_unknown([targets, body]):
        return UNKNOWN
    action = WaitUntilAvailable(float(body.get("wait_time", 120)), float(body.get("retry_interval", 1)))
    return await work.run(action, found, body, "", call.location)


@library.add()
async def get_targets(call: Call, names: Any) -> Any:
    found = _run(call).work.targets(names)
    return UNKNOWN if has_unknown(names) else found


@library.add()
async def get_target(call: Call, name: Any) -> Any:
    if (found := await get_targets(call, name)) is not UNKNOWN and len(found) != 1:
        raise StackdeckError(f"`get_target` needs exactly one target, and found {len(found)}")
    return found if found is UNKNOWN else found[0]


@library.add("set_var", "add_facts", "set_feature", takes_unknown=True)
async def change_target(call: Call, target: HostTarget, key: str | dict[Any, Any], value: Any = True) -> Any:
    work, name = (
        _run(call).work,
        {"set_var": "vars", "add_facts": "facts", "set_feature": "features"}[call.name],
    )
    if unwrap(target) is UNKNOWN or unwrap(key) is UNKNOWN or (name == "features" and value is UNKNOWN):
        work.unknown_data.add(name)
        return UNKNOWN
    if isinstance(unwrap(key), dict) != (name == "facts"):
        raise TypeError
    now = work.current(unwrap(target))
    if name == "facts":
        return work.change(now, facts=merged(now.facts, field({"facts": key}, "facts", dict)))
    if name == "vars":
        return work.change(now, vars=now.vars | {unwrap(key): value})
    return work.change(
        now, features=now.features | {unwrap(key)} if is_true(value) else now.features - {unwrap(key)}
    )


@library.add(takes_unknown=True)
async def fail_plan(
    call: Call,
    message: str | BoltFailure,
    kind: str | None = None,
    details: Any = None,
    code: str | None = None,
) -> None:
    raise PlanFailedError(
        message if isinstance(message, BoltFailure) else _failure(message, kind, details, code)
    )


def _failure(message: Any, kind: Any = None, details: Any = None, code: Any = None) -> BoltFailure:
    return BoltFailure(shown(kind or "bolt/plan-failure"), shown(message), details, shown(code))


@library.add()
async def new(call: Call, wanted: DataType, *values: Any) -> Any:
    if wanted.name != "Error":
        return await conversion.new(call, wanted, *values)
    if len(values) == 1 and isinstance(given := values[0], dict):
        values = tuple(given.get(key) for key in ("msg", "kind", "details", "issue_code"))
    return _failure(*values)


@library.add(takes_block=True)
async def catch_errors(call: Call, kinds: list[Any] | None = None) -> Any:
    return await _run(call).caught(call.run_block(), reveal(kinds))


@library.add(takes_block=True)
async def without_default_logging(call: Call) -> Any:
    return await call.run_block()


@library.add(takes_block=True)
async def parallelize(call: Call, items: Any) -> list[Any]:
    """Every item runs to its end, whether or not another fails."""

    async def run(item: Any) -> Any:
        try:
            return await call.run_block(item)
        except Jump as jump:
            return jump.value

    results: list[Any] = await asyncio.gather(*map(run, items_of(items)), return_exceptions=True)
    if errors := [each for each in results if isinstance(each, BaseException)]:
        if other := next((each for each in errors if not isinstance(each, PlanFailedError)), None):
            raise other
        failed = [at for at, each in enumerate(results) if isinstance(each, PlanFailedError)]
        results = [each.failure if at in failed else each for at, each in enumerate(results)]
        message = (
            f"{call.location}: {len(failed)} of {len(results)} items failed: {results[failed[0]].message}"
        )
        details = {"action": "parallelize", "failed_indices": failed, "results": results}
        raise PlanFailedError(BoltFailure("bolt/parallel-failure", message, details))
    return results


@library.add("out::message", "out::verbose", takes_unknown=True)
async def out(call: Call, value: Any) -> None:
    call.evaluator.log("info" if call.name == "out::verbose" else "notice", value)


@library.add(
    *(f"log::{each}" for each in ("trace", "debug", "info", "warn", "error", "fatal")), takes_unknown=True
)
async def log(call: Call, value: Any) -> None:
    call.evaluator.log(call.name.removeprefix("log::"), value)


@library.add("ctrl::sleep")
async def sleep(call: Call, seconds: int | float) -> None:
    if (work := _run(call).work).runner and not work.noop:
        await asyncio.sleep(unwrap(seconds))


@library.add("ctrl::do_until", takes_block=True)
async def do_until(call: Call, options: dict[Any, Any] | None = None) -> Any:
    if unknown := set(given := reveal(options or {})) - {"limit", "interval"}:
        raise StackdeckError(f"the option {min(map(str, unknown))} of `{call.name}` is not supported")
    turns = 0
    while not is_true(result := await call.run_block()) and (turns := turns + 1) != given.get("limit"):
        # A noop run changes nothing, so another turn would give the same answer.
        if (work := _run(call).work).has_left_out or work.noop:
            _run(call).on_skip(call.location, ends_body=False)
            return UNKNOWN
        await sleep(call, given.get("interval", 0))
    return result


@library.add("file::read", "file::exists", "file::readable")
async def local_file(call: Call, reference: str) -> Any:
    if _run(call).work.may_appear(unwrap(reference)):
        return UNKNOWN
    return await (control.file if call.name == "file::read" else control.exists)(call, reference)
