"""Terraform's typed values, and their form on the wire.

Values are complete: an object has every attribute, null if unset. Sets are sorted, so equal ones compare equal.
A dynamically typed value is `{"type": ..., "value": ...}`, as in Terraform's own state.
"""

from collections.abc import Callable
from typing import Any

import msgpack
import orjson

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Value, fingerprint
from engine.providers.external.server_process import NoAnswerError
from engine.providers.terraform.messages import pb
from engine.providers.terraform.schema import Type

_UNKNOWN = msgpack.ExtType(0, b"\0")
# A dynamic value is stored with its type, which takes two levels for each of its own.
_MAX_DEPTH = 90


class _UnstorableError(ValueError):
    """A value can't be stored. The message says why."""


def each_part(value: Value, type_: Type, change: Callable[[Value, Type], Value]) -> Value:
    """Copy a collection or an object with each part changed. Anything else stays."""
    if value is None or value is UNKNOWN or isinstance(type_, str):
        return value
    kind, inner = type_[:2]
    if kind == "object":
        return {name: change(value.get(name), each) for name, each in inner.items()}
    if kind == "map":
        return {key: change(value[key], inner) for key in sorted(value)}
    if kind == "tuple":
        return [change(item, each) for item, each in zip(value, inner, strict=True)]
    return [change(item, inner) for item in value]


def as_set(items: list[Value]) -> list[Value]:
    """Sort and deduplicate. Items that contain an unknown may turn out different, so all of those are kept."""
    seen: dict[tuple[bytes, int], Value] = {}
    for position, item in enumerate(items):
        key = fingerprint(item)
        seen[key, position if _UNKNOWN_FINGERPRINT in key else 0] = item
    return [seen[key] for key in sorted(seen)]


_UNKNOWN_FINGERPRINT = fingerprint(UNKNOWN)


def encode(value: Value, type_: Type) -> Any:
    return pb.Value(msgpack=msgpack.packb(_to_wire(value, type_)))


def _to_wire(value: Value, type_: Type) -> Any:
    if value is UNKNOWN:
        return _UNKNOWN
    if type_ == "dynamic" and value is not None:
        return [orjson.dumps(value["type"]), _to_wire(value["value"], value["type"])]
    return each_part(value, type_, _to_wire)


def decode(given: Any, type_: Type) -> Value:
    """Decode a resource's or data source's value. Raises if any attribute is unreadable."""
    value, problems = decode_readable(given, type_)
    if problems:
        raise StackdeckError(problems[0])
    return value


def decode_readable(given: Any, type_: Type) -> tuple[Value, list[str]]:
    """Decode a value, with null for each attribute that can't be read or stored. Also returns the errors."""
    try:
        raw = orjson.loads(given.json) if given.json else _unpacked(given.msgpack)
    except ValueError:
        raise NoAnswerError("its provider's answer can't be read") from None
    if not isinstance(raw, dict):
        return None, []
    value, problems = dict.fromkeys(type_[1]), []
    for name, each in type_[1].items():
        try:
            value[name] = _from_wire(raw.get(name), each)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            cause = error if isinstance(error, _UnstorableError) else "not of the type that the schema gives"
            problems.append(f"its provider's answer can't be read: a value in {name} is {cause}")
    return value, problems


def _unpacked(data: bytes) -> Any:
    return msgpack.unpackb(data, ext_hook=lambda *_: UNKNOWN, unicode_errors="replace") if data else None


def _from_wire(value: Any, type_: Type, depth: int = 1) -> Value:
    if value is None or value is UNKNOWN:
        return value
    if depth > _MAX_DEPTH:
        raise _UnstorableError(f"nested more than {_MAX_DEPTH} levels deep")
    if type_ == "dynamic":
        inner, value = (
            (value["type"], value["value"]) if isinstance(value, dict) else (orjson.loads(value[0]), value[1])
        )
        return {"type": inner, "value": _from_wire(value, inner, depth + 1)}
    if type_ == "number":
        try:
            return number(value)
        except ValueError:
            raise _UnstorableError("not a finite number") from None
    if not isinstance(type_, str):
        value = each_part(value, type_, lambda item, inner: _from_wire(item, inner, depth + 1))
    return as_set(value) if type_[0] == "set" else value


def number(value: str | float) -> float | str:
    """Parse a number, or raise ValueError. Whole numbers that fit in 64 bits become integers.

    A larger one that a float would round stays a string, which the protocol accepts as a number.
    """
    if isinstance(value, int) and abs(value) < 2**63:
        return value
    found = float(str(value))
    if found - found != 0:
        raise ValueError(value)
    if abs(found) >= 2**63 and str(value).lstrip("-").isdigit() and int(value) != found:
        return number(int(value)) if abs(int(value)) < 2**63 else str(int(value))
    if not found.is_integer() or abs(found) >= 2**63:
        return found
    return int(value) if isinstance(value, str) and value.lstrip("-").isdigit() else int(found)


def untyped(value: Value, type_: Type) -> Value:
    """Remove the type wrappers of dynamic values, giving the value that a program sees."""
    if type_ == "dynamic" and isinstance(value, dict):
        return untyped(value["value"], value["type"])
    return each_part(value, type_, untyped)


def typed(value: Value) -> Value:
    return value if value is None or value is UNKNOWN else {"type": _type_of(value), "value": value}


def _type_of(value: Value) -> Type:
    if isinstance(value, dict):
        return ["object", {key: _type_of(value[key]) for key in sorted(value)}]
    if isinstance(value, list):
        return ["tuple", list(map(_type_of, value))]
    return {bool: "bool", str: "string", int: "number", float: "number"}.get(type(value), "dynamic")
