"""The types and methods that a plan has for results, errors and targets."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeAlias

from engine.model.values import UNKNOWN, Secret, leaves, reveal, unwrap
from engine.providers.hosts.bolt.result import BoltFailure, Result, ResultSet, as_data
from engine.providers.hosts.puppet.calls import Call, Function
from engine.providers.hosts.puppet.datatypes import Test
from engine.providers.hosts.puppet.values import is_true, secret
from engine.providers.hosts.target import HostTarget

OBJECT_TYPES: dict[str, Test] = {
    "ApplyResult": lambda value: isinstance(value, Result) and value.action == "apply",
    "Error": lambda value: isinstance(value, BoltFailure),
    "PlanResult": lambda _: True,
    "Result": lambda value: isinstance(value, Result),
    "ResultSet": lambda value: isinstance(value, ResultSet),
    "Target": lambda value: isinstance(value, HostTarget),
    "TargetSpec": lambda value: (
        not isinstance(value, dict)
        and all(each is UNKNOWN or isinstance(each, str | HostTarget) for each in leaves(reveal(value)))
    ),
}

_Getters: TypeAlias = dict[str, Callable[[Any], Any]]


def _fields(*names: str, **renamed: str) -> _Getters:
    return {name: attrgetter(renamed.get(name, name)) for name in (*names, *renamed)}


def _getter(get: Callable[[Any], Any]) -> Function:
    async def run(_: Call, of: Any) -> Any:
        return secret(get(of.value)) if isinstance(of, Secret) else get(of)

    return Function(run)


async def _find(_: Call, of: Any, name: str) -> Any:
    return unwrap(of).find(unwrap(name))


async def _filter_set(call: Call, of: Any) -> Any:
    kept = [(each, await call.run_block(each)) for each in unwrap(of)]
    if any(verdict is UNKNOWN for _, verdict in kept):
        return UNKNOWN
    return ResultSet(tuple(each for each, verdict in kept if is_true(verdict)))


_OF_RESULTS: _Getters = _fields("ok") | {
    **dict.fromkeys(("count", "length", "size"), lambda of: len(of.results)),
    "empty": lambda of: not of.results,
    "error_set": lambda of: of.only(ok=False),
    "first": lambda of: next(iter(of.results), None),
    "names": lambda of: [each.target.name for each in of.results],
    "ok_set": lambda of: of.only(ok=True),
    "results": lambda of: list(of.results),
    "targets": lambda of: [each.target for each in of.results],
    "to_data": as_data,
}
_OF_RESULT: _Getters = _fields("action", "ok", "status", "target", "value", error="failure") | {
    "message": lambda of: of.value.get("_output"),
    "report": lambda of: of.value.get("report"),
    "sensitive": lambda of: of.value.get("_sensitive"),
    "to_data": as_data,
}
_OF_TARGET: _Getters = _fields("name", "transport", "uri", protocol="transport", safe_name="name") | {
    "config": lambda of: {"transport": of.transport, of.transport: of.options},
    "host": lambda of: of.options.get("host"),
    "port": lambda of: of.options.get("port"),
    "user": lambda of: of.options.get("user"),
}
_GETTERS: dict[type, _Getters] = {
    ResultSet: _OF_RESULTS,
    Result: _OF_RESULT,
    BoltFailure: _fields("details", "issue_code", "kind", "message", msg="message"),
    HostTarget: _OF_TARGET,
}
MEMBERS = {kind: {name: _getter(get) for name, get in each.items()} for kind, each in _GETTERS.items()}
MEMBERS[ResultSet] |= {"find": Function(_find), "filter_set": Function(_filter_set, takes_block=True)}
# A plan can change these of a target, so its run has them.
TARGET_DATA = ("facts", "features", "vars")
MEMBER_NAMES = frozenset({*TARGET_DATA, *(name for each in MEMBERS.values() for name in each)})
