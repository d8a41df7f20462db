"""The `.name` and `[key]` accessors of plan expressions. A value taken from a secret is secret."""

import json
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeAlias

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret, conceal, has_secret, has_unknown, reveal
from engine.providers.hosts.bolt.document import suggestion
from engine.providers.hosts.bolt.parameters import kind_of
from engine.providers.hosts.bolt.result import BoltFailure, Result, ResultSet, as_data
from engine.providers.hosts.target import HostTarget


def as_text(value: Any) -> str:
    """Format a value as Puppet's string interpolation does."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} => {as_text(each)}" for key, each in value.items()) + "}"
    if isinstance(value, BoltFailure):
        return value.message
    if (value := reveal(as_data(value))) is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def holds_secret(value: Any) -> bool:
    return has_secret(as_data(value))


_Accessors: TypeAlias = dict[str, Callable[..., Any]]


def _fields(*names: str, **renamed: str) -> _Accessors:
    return {name: attrgetter(renamed.get(name, name)) for name in (*names, *renamed)}


_OF_SIZED: _Accessors = {"length": len, "size": len, "empty": lambda of: not of}
_OF_RESULTS: _Accessors = _fields("ok") | {
    **dict.fromkeys(("count", "length", "size"), lambda of: len(of.results)),
    "empty": lambda of: not of.results,
    "error_set": lambda of: of.only(ok=False),
    "find": ResultSet.find,
    "first": lambda of: next(iter(of.results), None),
    "names": lambda of: [each.target.name for each in of.results],
    "ok_set": lambda of: of.only(ok=True),
    "results": lambda of: list(of.results),
    "targets": lambda of: [each.target for each in of.results],
    "to_data": as_data,
}
_OF_RESULT: _Accessors = _fields("action", "ok", "status", "target", "value", error="failure") | {
    "message": lambda of: of.value.get("_output"),
    "sensitive": lambda of: of.value.get("_sensitive"),
    "to_data": as_data,
}
_OF_TARGET: _Accessors = _fields("facts", "name", "transport", "uri", "vars", safe_name="name") | {
    "features": lambda of: sorted(of.features),
    "host": lambda of: of.options.get("host"),
    "port": lambda of: of.options.get("port"),
    "user": lambda of: of.options.get("user"),
}
_OF_MAP: _Accessors = {**_OF_SIZED, "keys": list, "values": lambda of: list(of.values())}
_ACCESSORS: dict[type, _Accessors] = {
    ResultSet: _OF_RESULTS,
    Result: _OF_RESULT,
    BoltFailure: _fields("details", "issue_code", "kind", "message", msg="message"),
    HostTarget: _OF_TARGET,
    str: _OF_SIZED | {"strip": str.strip},
    list: _OF_SIZED | {"join": lambda of, between="": between.join(map(as_text, of))},
    dict: _OF_MAP,
}
NAMES = frozenset({"unwrap", *(name for each in _ACCESSORS.values() for name in each)})


def access(value: Any, name: str, arguments: list[Any]) -> Any:
    if name == "unwrap":
        return value
    if value is UNKNOWN or has_unknown(arguments) or (name == "join" and has_unknown(value)):
        return UNKNOWN
    if isinstance(value, Secret) or holds_secret(arguments) or (name == "join" and holds_secret(value)):
        found = _access(reveal(value), name, reveal(arguments))
        return found if found is UNKNOWN else conceal(found)
    return _access(value, name, arguments)


def _access(value: Any, name: str, arguments: list[Any]) -> Any:
    known = _ACCESSORS.get(type(value), {})
    if value is UNKNOWN:
        return UNKNOWN
    if name not in known:
        raise StackdeckError(f"{kind_of(value)} has no .{name}", hint=suggestion(name, known))
    try:
        return known[name](value, *arguments)
    except (TypeError, AttributeError):
        raise StackdeckError(f".{name} doesn't take these arguments") from None


def index(value: Any, key: Any) -> Any:
    """Return `value[key]`, or None if there is no such key."""
    if value is UNKNOWN or (key := reveal(key)) is UNKNOWN:
        return UNKNOWN
    if isinstance(value, Secret):
        found = index(value.value, key)
        return found if found is None or found is UNKNOWN else conceal(found)
    items = value.value if isinstance(value, Result) else value
    if isinstance(value, ResultSet):
        items = value.results
    if isinstance(items, dict) and isinstance(key, str | int):
        return items.get(str(key))
    if isinstance(items, list | tuple | str) and type(key) is int:
        if -len(items) <= key < len(items):
            return items[key]
        return "" if isinstance(items, str) else None
    raise StackdeckError(f"{kind_of(value)} can't be indexed with {kind_of(key)}")
