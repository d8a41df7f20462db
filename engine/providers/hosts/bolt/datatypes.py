"""Parses and checks the Puppet data types of task and plan parameters."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, leaves, reveal
from engine.providers.hosts.bolt.result import BoltFailure, Result, ResultSet
from engine.providers.hosts.target import HostTarget

_Test: TypeAlias = Callable[[Any], bool]

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|/(?:[^/\\]|\\.)*/|-?\d+(?:\.\d+)?(?!\w)|[\w:-]+|=>|\S""", re.S
)
_SCALAR = (str, int, float, bool)
_PLAIN: dict[str, _Test] = {
    "Any": lambda _: True,
    "Boolean": lambda value: isinstance(value, bool),
    "Data": lambda value: all(each in (None, UNKNOWN) or isinstance(each, _SCALAR) for each in leaves(value)),
    "Error": lambda value: isinstance(value, BoltFailure),
    "Result": lambda value: isinstance(value, Result),
    "ResultSet": lambda value: isinstance(value, ResultSet),
    "Scalar": lambda value: isinstance(value, _SCALAR),
    "ScalarData": lambda value: isinstance(value, _SCALAR),
    "Target": lambda value: isinstance(value, HostTarget),
    "TargetSpec": lambda value: (
        not isinstance(value, dict)
        and all(each is UNKNOWN or isinstance(each, str | HostTarget) for each in leaves(value))
    ),
    "Undef": lambda value: value is None,
}
_NUMBERS = {"Integer": (int,), "Float": (int, float), "Numeric": (int, float)}
_COLLECTIONS = ("Array", "Hash", "Struct", "Tuple")
_OTHERS = (*_COLLECTIONS, "Enum", "NotUndef", "Optional", "Pattern", "Sensitive", "String", "Variant")


@dataclass(frozen=True, slots=True)
class _Term:
    name: str
    arguments: tuple[Any, ...]


class DataType:
    def __init__(self, text: str) -> None:
        self.text = " ".join(text.split())
        tokens = _TOKEN.findall(text)[::-1]
        self.is_sensitive = "Sensitive" in tokens
        try:
            self._test = _test(_term(tokens))
            if tokens:
                raise ValueError(text)
        except (ValueError, TypeError, IndexError, AttributeError, RecursionError, re.error):
            raise StackdeckError(
                f"the type {self.text} can't be parsed", hint="Write it like Optional[Enum[on, off]]."
            ) from None

    def accepts(self, value: Any) -> bool:
        """Whether the value has this type. An unknown value matches any type."""
        return self._test(reveal(value))


def _term(tokens: list[str]) -> Any:
    token = tokens.pop()
    if token == "{":
        return _items(tokens, "}")
    if token[0] in "'\"" and len(token) > 1:
        return re.sub(r"""\\([\\'"])""", r"\1", token[1:-1])
    if token[0] == "/" and len(token) > 1:
        return _pattern(token[1:-1])
    if re.fullmatch(r"-?[\d.]+", token):
        return float(token)
    if token[0].isupper():
        has_arguments = tokens[-1:] == ["["] and tokens.pop()
        return _Term(token.removeprefix("Boltlib::"), tuple(_items(tokens, "]") if has_arguments else ()))
    if not re.match(r"\w", token):
        raise ValueError(token)
    return token


def _items(tokens: list[str], end: str) -> list[Any]:
    items = []
    while tokens[-1] != end:
        item = _term(tokens)
        if end == "}" and tokens.pop() != "=>":
            raise ValueError(end)
        items.append((item, _term(tokens)) if end == "}" else item)
        if tokens[-1] != end and tokens.pop() != ",":
            raise ValueError(end)
    tokens.pop()
    return items


def _pattern(ruby: str) -> re.Pattern[str]:
    spelled = {r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", r"\h": "[0-9a-fA-F]"}
    if "[:" in ruby and re.search(r"\[:\w+:\]", ruby):
        raise StackdeckError("a POSIX class in a Pattern is not supported", hint="Write [a-z], \\w or \\d.")
    return re.compile(re.sub(r"\\.", lambda found: spelled.get(found[0], found[0]), ruby), re.M | re.A)


def _test(term: Any) -> _Test:
    test = (lambda value: value == term) if isinstance(term, str) else _named(term.name, term.arguments)
    return lambda value: value is UNKNOWN or test(value)


def _named(name: str, given: tuple[Any, ...]) -> _Test:
    if name in _PLAIN and not given:
        return _PLAIN[name]
    if name in _NUMBERS or name == "String":
        fits = _range(given)
        if name == "String":
            return lambda value: isinstance(value, str) and fits(len(value))
        return lambda value: type(value) in _NUMBERS[name] and fits(value)
    match name:
        case "Enum":
            return lambda value: isinstance(value, str) and (value in given or not given)
        case "Pattern":
            patterns = [each if isinstance(each, re.Pattern) else _pattern(each) for each in given or ("",)]
            return lambda value: isinstance(value, str) and any(each.search(value) for each in patterns)
        case "Optional" | "NotUndef" | "Sensitive":
            (inner,) = map(_test, given or (_Term("Any", ()),))
            return lambda value: (
                name == "Optional" or (name == "Sensitive" and inner(None)) if value is None else inner(value)
            )
        case "Variant":
            tests = list(map(_test, given))
            return lambda value: any(test(value) for test in tests)
        case "Array" | "Hash" | "Tuple":
            return _collection(name, given)
        case "Struct":
            (fields,) = given
            return _struct(fields)
        case _ if name in _PLAIN:
            raise ValueError(name)
    raise StackdeckError(
        f"the type {name} is not supported",
        hint=f"Write it with these: {', '.join(sorted([*_PLAIN, *_NUMBERS, *_OTHERS]))}.",
    )


def _range(bounds: tuple[Any, ...]) -> _Test:
    least, most = bounds + ("default",) * (2 - len(bounds))
    low = -math.inf if least == "default" else float(least)
    high = math.inf if most == "default" else float(most)
    return lambda number: low <= number <= high


def _collection(name: str, given: tuple[Any, ...]) -> _Test:
    tests = [_test(each) for each in given if isinstance(each, _Term)]
    sizes = given[len(tests) :]
    fits = _range((len(tests),) * 2 if name == "Tuple" and tests and not sizes else sizes)
    if name == "Hash":
        key, item = tests or [_PLAIN["Any"]] * 2
        return lambda value: (
            isinstance(value, dict) and fits(len(value)) and all(key(k) and item(v) for k, v in value.items())
        )
    tests = tests or [_PLAIN["Any"]]
    return lambda value: (
        isinstance(value, list)
        and fits(len(value))
        and all(tests[min(at, len(tests) - 1)](each) for at, each in enumerate(value))
    )


def _struct(fields: list[tuple[Any, Any]]) -> _Test:
    tests, required = {}, set()
    for key, term in fields:
        name = key if isinstance(key, str) else key.arguments[0]
        tests[name] = _test(term)
        if not (tests[name](None) if isinstance(key, str) else key.name == "Optional"):
            required.add(name)
    return lambda value: (
        isinstance(value, dict)
        and required <= value.keys() <= tests.keys()
        and all(tests[key](each) for key, each in value.items())
    )
