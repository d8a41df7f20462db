"""Functions of numbers, and conversions such as `Integer('1')`."""

import math
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import unwrap
from engine.providers.hosts.puppet.calls import Call, Library
from engine.providers.hosts.puppet.datatypes import DataType
from engine.providers.hosts.puppet.functions.iteration import items_of
from engine.providers.hosts.puppet.functions.text import sprintf
from engine.providers.hosts.puppet.operators import hash_of, in_range, to_number
from engine.providers.hosts.puppet.values import as_text, derived, flat, is_number, kind_of, secret

library = Library()
_TRUE, _FALSE = ("true", "yes", "y"), ("false", "no", "n")


def _quoted(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_quoted, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_quoted(key)} => {_quoted(each)}" for key, each in value.items()) + "}"
    if isinstance(value, str):
        return "'" + value.replace("'", "\\'") + "'"
    return "undef" if value is None else as_text(value)


def _string(value: Any, pattern: str = "") -> str:
    if pattern:
        return _quoted(value) if pattern == "%p" else sprintf(pattern, value)
    return _quoted(value) if isinstance(value, list | dict) else as_text(value)


def _numeric(value: Any) -> Any:
    if (number := int(value) if isinstance(value, bool) else to_number(value)) is None:
        raise StackdeckError(f"this is {kind_of(value)} that is not a number")
    return number


def _integer(value: Any, radix: int | None = None) -> Any:
    if isinstance(value, str) and (radix or isinstance(_numeric(value), float)):
        return in_range(int(value, radix or 10))
    return in_range(int(_numeric(value)))


def _boolean(value: Any) -> bool:
    if isinstance(value, bool) or is_number(value):
        return bool(value)
    return {**dict.fromkeys(_TRUE, True), **dict.fromkeys(_FALSE, False)}[as_text(value).lower()]


def _array(value: Any, wraps: bool = False) -> list[Any]:
    return [value] if wraps and not isinstance(value, list) else items_of(value)


CONVERSIONS: dict[str, Any] = {
    "Array": _array,
    "Boolean": _boolean,
    "Float": lambda value: float(_numeric(value)),
    "Hash": lambda value: value if isinstance(value, dict) else hash_of(items_of(value)),
    "Integer": _integer,
    "Numeric": _numeric,
    "Sensitive": secret,
    "String": _string,
}


@library.add()
async def new(call: Call, wanted: DataType, *values: Any) -> Any:
    if wanted.name not in CONVERSIONS:
        raise StackdeckError(f"making a new {wanted} is not supported")
    value = derived(CONVERSIONS[wanted.name], *values)
    if wanted.name == "Sensitive":
        call.evaluator.learn(value)
    if not wanted.accepts(value):
        raise StackdeckError(f"the result is {kind_of(unwrap(value))} that is not {wanted}")
    return value


@library.add()
def abs_(number: int | float | str) -> Any:
    return abs(_numeric(number))


@library.add()
def floor(number: int | float | str) -> Any:
    return in_range(math.floor(_numeric(number)))


@library.add()
def ceiling(number: int | float | str) -> Any:
    return in_range(math.ceil(_numeric(number)))


@library.add()
def round_(number: int | float) -> Any:
    return number if isinstance(number, int) else in_range(int(number + math.copysign(0.5, number)))


@library.add()
def min_(*values: Any) -> Any:
    return min(flat(list(values)))


@library.add()
def max_(*values: Any) -> Any:
    return max(flat(list(values)))


@library.add()
def str2bool(value: str | bool) -> bool:
    word = as_text(value).lower()
    return word in ("1", "t") or (word not in ("", "0", "f", "undef", "undefined") and _boolean(word))


@library.add()
def bool2str(value: bool, yes: str = "true", no: str = "false") -> str:
    return yes if value else no
