"""Serialises a value that has no Output in it in one pass, where the SDK runs a coroutine for each of its parts."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable
from typing import Any

from ..link import MAX_EXACT_INTEGER
from .look_ups import look_up
from .replace import replace, sdk_module

_LEAVES = frozenset({str, float, bool, type(None)})
_MAPS = (dict, abc.Mapping)
_PARAMETERS = ["value", "deps", "property_key", "resource_obj", "input_transformer", "typ"]
_ABOUT_OUTPUTS = ["keep_output_values", "exclude_resource_refs_from_deps"]
# The SDK's rules about types that `_plain` follows, or leaves to the SDK.
_KNOWN_RULES = {
    *(
        "unwrap_type",
        "is_input_type",
        "input_type_to_dict",
        "input_type_types",
        "input_type_py_to_pulumi_names",
    ),
    *("reduce_discriminated_union", "_py_name_for"),
    # These are names of functions there too, but here they are a map's method and the built-in.
    *("get", "set"),
}


def install() -> None:
    """Add the fast path. The SDK's function is recursive, so the plain parts of any value take it too."""

    async def serialize_property(
        value: Any,
        deps: Any,
        property_key: Any,
        resource_obj: Any = None,
        input_transformer: Any = None,
        typ: Any = None,
        *others: Any,
        **named: Any,
    ) -> Any:
        if len(others) <= len(_ABOUT_OUTPUTS) and not (named and any(map(named.get, other_options))):
            try:
                return _plain(value, typ, input_transformer)
            except _NotPlain:
                pass
        return await stock(value, deps, property_key, resource_obj, input_transformer, typ, *others, **named)

    stock = replace("runtime.rpc", "serialize_property", serialize_property)
    other_options = _other_options(inspect.unwrap(stock).__code__)


def _other_options(code: types.CodeType) -> list[str]:
    """Return the parameters that the fast path leaves to the SDK. Raises if the SDK has a rule that it doesn't know."""
    parameters = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    known = [*_PARAMETERS, *_ABOUT_OUTPUTS]
    if parameters[: len(known)] != known[: max(len(parameters), len(_PARAMETERS))]:
        raise NotImplementedError("serialize_property has other parameters")
    defined = vars(sdk_module("_types"))
    rules = {
        name for name in code.co_names if getattr(defined.get(name), "__module__", "") == "pulumi._types"
    }
    if unknown := rules - _KNOWN_RULES:
        raise NotImplementedError(f"serialize_property uses {min(unknown)}")
    return parameters[len(known) :]


def prepare(declared: Iterable[Any]) -> None:
    """Analyse types ahead, so that each child inherits the result."""
    for typ in declared:
        with contextlib.suppress(Exception):
            _shape(typ).of_a_map  # noqa: B018


class _NotPlain(Exception):
    """The value contains an Output, a resource, or something else that the SDK's own code must serialise."""


class _Shape:
    """What a declared type says about the keys and parts of a value."""

    def __init__(self, declared: Any) -> None:
        typ = sdk_module("_types").unwrap_type(declared) if declared else None
        self.typ = None if typ is Any else typ

    @functools.cached_property
    def element(self) -> Any:
        try:
            return sdk_module("runtime.rpc")._get_list_element_type(self.typ)
        except AssertionError:
            raise _NotPlain from None

    @functools.cached_property
    def of_a_map(self) -> tuple[dict[str, str] | None, dict[str, Any], Any]:
        """For a map: the keys' wire names (None if the resource translates them), their types, and a default type."""
        typ, rules = self.typ, sdk_module("_types")
        if typ is None:
            return None, {}, None
        if hasattr(rules, "reduce_discriminated_union") and rules.is_discriminated_union(typ):
            raise _NotPlain
        if rules.is_input_type(typ):
            return look_up("input_type_py_to_pulumi_names", typ), look_up("input_type_types", typ), None
        if typ is not dict and typing.get_origin(typ) not in _MAPS:
            return {}, {}, None
        arguments = typing.get_args(typ)
        return ({}, {}, arguments[1]) if len(arguments) == 2 and arguments[0] is str else (None, {}, None)


# By identity, since hashing a nested type takes longer than all the rest. Each entry keeps its type alive.
_shapes: dict[int, tuple[Any, _Shape]] = {}


def _shape(typ: Any) -> _Shape:
    found = _shapes.get(id(typ))
    if found is None:
        found = _shapes[id(typ)] = typ, _Shape(typ)
    return found[1]


def _plain(value: Any, typ: Any, translate: Callable[[str], str] | None) -> Any:
    kind = type(value)
    if kind in _LEAVES or (kind is int and abs(value) <= MAX_EXACT_INTEGER):
        return value
    if kind is dict:
        names, types_, other = _shape(typ).of_a_map
        found = {}
        for key, item in value.items():
            if names is not None:
                name = names.get(key) or key
            elif translate:
                name = translate(key)
            else:
                name = key
            found[name] = item if type(item) in _LEAVES else _plain(item, types_.get(name, other), translate)
        return found
    if kind is list or kind is tuple:
        element = _shape(typ).element
        return [_plain(item, element, translate) for item in value]
    rules = sdk_module("_types")
    if rules.is_input_type(kind) and not isinstance(value, abc.Sequence):
        types_ = look_up("input_type_types", kind)
        return {
            key: _plain(item, types_.get(key), translate)
            for key, item in rules.input_type_to_dict(value).items()
        }
    raise _NotPlain
