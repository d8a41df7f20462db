"""Puppet's data types, and what each accepts. A secret has the type of its content, and is `Sensitive` too."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret, leaves, reveal, unwrap
from engine.providers.hosts.puppet.limits import MAX_SOURCE, LimitError
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.puppet.values import DEFAULT, Reference, as_text, is_number

Test: TypeAlias = Callable[[Any], bool]

_SCALAR = (str, int, float, bool)
_PLAIN: dict[str, Test] = {
    "Any": lambda _: True,
    "Boolean": lambda value: isinstance(value, bool),
    "Collection": lambda value: isinstance(value, list | dict),
    "Data": lambda value: all(
        each in (None, UNKNOWN) or isinstance(each, _SCALAR) for each in leaves(reveal(value))
    ),
    "Default": lambda value: value is DEFAULT,
    "Iterable": lambda value: type(value) is int or hasattr(value, "__iter__"),
    "Regexp": lambda value: isinstance(value, Regexp),
    "RichData": lambda _: True,
    "Scalar": lambda value: isinstance(value, (*_SCALAR, Regexp)),
    "ScalarData": lambda value: isinstance(value, _SCALAR),
    "Type": lambda value: isinstance(value, DataType | Reference),
    "Undef": lambda value: value is None,
}
_NUMBERS = {"Integer": (int,), "Float": (float,), "Numeric": (int, float)}
_WRAPPERS = ("NotUndef", "Optional", "Sensitive", "Variant")
NAMES = frozenset(
    (*_PLAIN, *_NUMBERS, *_WRAPPERS, "Array", "Enum", "Hash", "Pattern", "String", "Struct", "Tuple")
)


@dataclass(frozen=True, slots=True)
class DataType:
    name: str
    text: str
    arguments: tuple[Any, ...] = field(compare=False)
    test: Callable[[Any, bool], bool] = field(compare=False, repr=False)
    is_sensitive: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return self.text

    def accepts(self, value: Any) -> bool:
        """Whether a parameter of this type takes the value. It needn't be secret yet, and 1 will do for 1.0."""
        return self.fits(value, False)

    def fits(self, value: Any, is_strict: bool = True) -> bool:
        """An unknown value fits any type."""
        return unwrap(value) is UNKNOWN or self.test(value, is_strict)


def simple_type(name: str, test: Test, arguments: tuple[Any, ...] = ()) -> DataType:
    return DataType(name, _text(name, arguments), arguments, lambda value, _: test(unwrap(value)))


def make_type(name: str, given: tuple[Any, ...] = ()) -> DataType:
    """Build one of `NAMES`."""
    if name in _PLAIN and not given:
        return simple_type(name, _PLAIN[name])
    try:
        test = _wrapper(name, given) if name in _WRAPPERS else _test(name, given)
    except (ValueError, TypeError, AttributeError, IndexError):
        raise StackdeckError(
            f"the type {name} doesn't take these parameters", hint="Write it like Optional[Enum[on, off]]."
        ) from None
    is_sensitive = name == "Sensitive" or any(
        getattr(each, "is_sensitive", False) for each in leaves([*given])
    )
    if name in _WRAPPERS:
        return DataType(name, _text(name, given), given, test, is_sensitive)

    def on_content(value: Any, is_strict: bool) -> bool:
        return test(unwrap(value), is_strict)

    return DataType(name, _text(name, given), given, on_content, is_sensitive)


def _text(name: str, given: tuple[Any, ...]) -> str:
    words = ", ".join(f"'{each}'" if isinstance(each, str) else as_text(each) for each in given)
    if len(words) > MAX_SOURCE >> 4:
        raise LimitError("this type is too large")
    return f"{name}[{words}]" if given else name


def _type(given: Any) -> DataType:
    if not isinstance(given, DataType | str):
        raise TypeError
    return make_type("Enum", (given,)) if isinstance(given, str) else given


def _wrapper(name: str, given: tuple[Any, ...]) -> Callable[[Any, bool], bool]:
    if name == "Variant":
        types = list(map(_type, given))
        return lambda value, strict: any(each.fits(value, strict) for each in types)
    (inner,) = map(_type, given or (make_type("Any"),))
    if name == "Sensitive":
        return lambda value, strict: (isinstance(value, Secret) or not strict) and inner.fits(value, strict)
    return lambda value, strict: name == "Optional" if unwrap(value) is None else inner.fits(value, strict)


def _test(name: str, given: tuple[Any, ...]) -> Callable[[Any, bool], bool]:
    match name:
        case "Integer" | "Float" | "Numeric":
            fits, kinds = _range(given), _NUMBERS[name]
            return lambda value, strict: (
                (type(value) in kinds or (name == "Float" and not strict and is_number(value)))
                and fits(value)
            )
        case "String":
            fits = _range(given)
            return lambda value, _: isinstance(value, str) and fits(len(value))
        case "Enum":
            return lambda value, _: isinstance(value, str) and (value in given or not given)
        case "Pattern":
            patterns = list(map(Regexp.of, given or ("",)))
            return lambda value, _: isinstance(value, str) and any(each.search(value) for each in patterns)
        case "Array" | "Hash" | "Tuple":
            return _collection(name, given)
        case "Struct":
            (fields,) = given
            return _struct(fields)
    raise ValueError(name)


def _range(bounds: tuple[Any, ...]) -> Test:
    least, most = bounds + (DEFAULT,) * (2 - len(bounds))
    if not all(each is DEFAULT or is_number(each) for each in bounds):
        raise TypeError
    low, high = -math.inf if least is DEFAULT else least, math.inf if most is DEFAULT else most
    return lambda number: low <= number <= high


def _collection(name: str, given: tuple[Any, ...]) -> Callable[[Any, bool], bool]:
    types = [each for each in given if isinstance(each, DataType)]
    sizes = given[len(types) :]
    fits = _range((len(types),) * 2 if name == "Tuple" and types and not sizes else sizes)
    if name == "Hash":
        key, item = types or [make_type("Any")] * 2
        return lambda value, strict: (
            isinstance(value, dict)
            and fits(len(value))
            and all(key.fits(k, strict) and item.fits(v, strict) for k, v in value.items())
        )
    types = types or [make_type("Any")]
    return lambda value, strict: (
        isinstance(value, list)
        and fits(len(value))
        and all(types[min(at, len(types) - 1)].fits(each, strict) for at, each in enumerate(value))
    )


def _struct(fields: dict[Any, Any]) -> Callable[[Any, bool], bool]:
    types, required = {}, set()
    for key, each in fields.items():
        name = key if isinstance(key, str) else key.arguments[0]
        types[name] = _type(each)
        if not (types[name].fits(None) if isinstance(key, str) else key.name == "Optional"):
            required.add(name)
    return lambda value, strict: (
        isinstance(value, dict)
        and required <= value.keys() <= types.keys()
        and all(types[key].fits(each, strict) for key, each in value.items())
    )
