"""Speeds up the SDK by skipping work whose result is never used. Each shortcut gives the same result as the SDK.

They replace functions inside the SDK, so they are installed only on a version in `sdk.TESTED`.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Iterable
from typing import Any

import pulumi
from pulumi.runtime.proto import alias_pb2

from .link import MAX_EXACT_INTEGER

# Typed as Any, since their functions are replaced.
_resource: Any = sys.modules["pulumi.runtime.resource"]
_output: Any = sys.modules["pulumi.output"]
_rpc: Any = sys.modules["pulumi.runtime.rpc"]
_types: Any = sys.modules["pulumi._types"]

_LEAVES = frozenset({str, float, bool, type(None)})
_MAPS = (dict, abc.Mapping)
_LOOK_UPS = (
    *("input_type_types", "input_type_py_to_pulumi_names", "output_type_types"),
    *("resource_types", "resource_pulumi_to_py_names"),
)


def install() -> None:
    _skip_what_is_never_used()
    _keep_type_look_ups()
    _serialize_plain_values_at_once()
    _decode_outputs_on_demand()


def _skip_what_is_never_used() -> None:
    """Skip debug messages, and the URNs that are computed only for mocks and for engines without alias specs."""
    stock_aliases = _resource.prepare_aliases

    async def no_urn() -> None:
        return None

    async def prepare_aliases(resource: Any, options: Any, takes_specs: bool) -> Any:
        aliases = options and options.aliases
        if aliases and isinstance(aliases, list) and all(map(_names_only_a_type, aliases)):
            return [_alias(each.type_) for each in aliases]
        return await stock_aliases(resource, options, takes_specs)

    stock_urn = _resource.create_urn

    def create_urn(*arguments: Any, **named: Any) -> Any:
        is_for_mocks = sys._getframe(1).f_code.co_name == "do_register"
        return types.SimpleNamespace(future=no_urn) if is_for_mocks else stock_urn(*arguments, **named)

    setattr(pulumi.log, "debug", lambda *_, **__: None)  # noqa: B010
    setattr(sys.modules["pulumi.resource"], "collapse_alias_to_urn", lambda *_: None)  # noqa: B010
    _resource.prepare_aliases, _resource.create_urn = prepare_aliases, create_urn


def _names_only_a_type(alias: Any) -> bool:
    return (
        type(alias) is pulumi.Alias
        and type(alias.type_) is str
        and all(getattr(alias, name) is ... for name in ("name", "parent", "stack", "project"))
    )


@functools.cache
def _alias(type_: str) -> alias_pb2.Alias:
    return alias_pb2.Alias(spec=alias_pb2.Alias.Spec(type=type_, parentUrn=""))


# Types. Look-ups are cached, and each child inherits the warm parent's cache.

_looked_up: dict[tuple[str, type], Any] = {}
_stock_look_ups = {name: getattr(_types, name, None) for name in _LOOK_UPS}


def _look_up(name: str, cls: type) -> Any:
    found = _looked_up.get((name, cls))
    if found is None:
        found = _looked_up[name, cls] = typing.cast(Any, _stock_look_ups[name])(cls)
    return found


def _keep_type_look_ups() -> None:
    for name in _LOOK_UPS:
        setattr(_types, name, functools.partial(_look_up, name))


def look_ups_made(modules: set[str]) -> list[str]:
    """List the cached look-ups for classes in `modules`, in the format of `look_up_ahead`."""
    return [
        f"{name} {cls.__module__} {cls.__qualname__}" for name, cls in _looked_up if cls.__module__ in modules
    ]


def look_up_ahead(look_ups: Iterable[str]) -> None:
    for name, module, class_name in map(str.split, look_ups):
        # What fails here fails again in the child.
        with contextlib.suppress(Exception):
            cls = getattr(importlib.import_module(module), class_name)
            found = _look_up(name, cls)
            for typ in found.values() if name == "input_type_types" else ():
                _shape(typ)


# Inputs


class _NotPlain(Exception):
    """The value contains an Output, a resource, or something else that the SDK's own code must serialize."""


class _Shape:
    """What a declared type says about the keys and parts of a value."""

    def __init__(self, declared: Any) -> None:
        typ = _types.unwrap_type(declared) if declared else None
        self.typ = None if typ is Any else typ
        self.is_choice = self.typ is not None and _types.is_discriminated_union(self.typ)

    @functools.cached_property
    def element(self) -> Any:
        try:
            return _rpc._get_list_element_type(self.typ)
        except AssertionError:
            raise _NotPlain from None

    @functools.cached_property
    def of_a_map(self) -> tuple[dict[str, str] | None, dict[str, Any], Any]:
        """For a map: the keys' wire names (None if the resource translates them), their types, and a default type."""
        typ = self.typ
        if self.is_choice:
            raise _NotPlain
        if typ is None:
            return None, {}, None
        if _types.is_input_type(typ):
            return _look_up("input_type_py_to_pulumi_names", typ), _look_up("input_type_types", typ), None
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
    if _types.is_input_type(kind) and not isinstance(value, abc.Sequence):
        types_ = _look_up("input_type_types", kind)
        return {
            key: _plain(item, types_.get(key), translate)
            for key, item in _types.input_type_to_dict(value).items()
        }
    raise _NotPlain


def _serialize_plain_values_at_once() -> None:
    """Add a fast path for plain values. The SDK's function is recursive, so plain parts of any value take it too."""
    stock = _rpc.serialize_property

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
        if len(others) < 3 and not named.get("return_protobuf_value"):
            with contextlib.suppress(_NotPlain):
                return _plain(value, typ, input_transformer)
        return await stock(value, deps, property_key, resource_obj, input_transformer, typ, *others, **named)

    _rpc.serialize_property = serialize_property


# Outputs


class _Outputs:
    """Replaces a resource's resolvers. Each output is decoded when the program first uses it."""

    def __init__(self, resource: Any) -> None:
        self._resource = resource
        self._loop = asyncio.get_event_loop()
        self._waiting: dict[str, Any] = {}
        self._resolve: Callable[[dict[str, Any]], None] | None = None

    def data_of(self, name: str) -> Any:
        """Return a future for one output's data. This must not create an Output: the SDK may be holding its lock."""
        data = self._loop.create_future()

        def resolver(
            value: Any, is_known: bool, is_secret: bool, deps: Any, failure: Exception | None
        ) -> None:
            if failure is None:
                data.set_result(
                    _output._OutputData({*(deps or ()), self._resource}, value, is_known, is_secret)
                )
            elif not data.done():
                data.set_exception(failure)

        if self._resolve is None:
            self._waiting[name] = resolver
            return data

        def resolve_now(resolve: Callable[[dict[str, Any]], None]) -> None:
            try:
                resolve({name: resolver})
            except Exception as error:
                resolver(None, False, False, None, error)

        self._loop.call_soon(resolve_now, self._resolve)
        return data

    def settle(self, resolve: Callable[[dict[str, Any]], None]) -> None:
        self._resolve = resolve
        if self._waiting:
            resolve(self._waiting)


class _Data:
    """A descriptor that creates an Output's `_data` on first use. The instance attribute then shadows it."""

    def __get__(self, output: Any, owner: type) -> Any:
        if output is None:
            return self
        if "_unused" not in vars(output):
            raise AttributeError("_data")
        outputs, name = vars(output).pop("_unused")
        output._data = outputs.data_of(name)
        return output._data


def _decode_outputs_on_demand() -> None:
    resolve, fail = _rpc.resolve_outputs, _rpc.resolve_outputs_due_to_exception

    def transfer_properties(resource: Any, props: Any, custom: bool) -> _Outputs:
        outputs = _Outputs(resource)
        for name in props:
            if name != "urn" and not (name == "id" and custom):
                vars(resource)[name] = output = object.__new__(pulumi.Output)
                vars(output)["_unused"] = outputs, name
        return outputs

    def resolve_outputs(
        resource: Any,
        inputs: Any,
        answer: Any,
        deps: Any,
        outputs: _Outputs,
        custom: bool,
        is_typed: bool = False,
        *others: Any,
        **named: Any,
    ) -> None:
        def resolve_some(resolvers: dict[str, Any]) -> None:
            names = _look_up("resource_pulumi_to_py_names", type(resource)) if is_typed else None

            def wanted(struct: Any) -> Any:
                return {
                    key: struct[key]
                    for key in struct.keys()  # noqa: SIM118 (a Struct)
                    if (resource.translate_output_property(key) if names is None else names.get(key) or key)
                    in resolvers
                }

            resolve(
                resource, wanted(inputs), wanted(answer), deps, resolvers, custom, is_typed, *others, **named
            )

        outputs.settle(resolve_some)

    setattr(pulumi.Output, "_data", _Data())  # noqa: B010
    _rpc.transfer_properties, _rpc.resolve_outputs = transfer_properties, resolve_outputs
    _rpc.resolve_outputs_due_to_exception = lambda outputs, error: outputs.settle(
        lambda some: fail(some, error)
    )


def register_without_threads(loop: asyncio.AbstractEventLoop, channel: Any) -> None:
    """Send each registration at once and await a future, where the SDK would block a thread for each."""
    stock_wrap, stock_run = _resource.wrap_with_context, loop.run_in_executor

    def is_registration(function: Any) -> bool:
        return getattr(function, "__qualname__", "").endswith("do_register.<locals>.do_rpc_call")

    def run_in_executor(executor: Any, function: Any, *arguments: Any) -> Any:
        return (
            channel.without_blocking(function)
            if is_registration(function)
            else stock_run(executor, function, *arguments)
        )

    _resource.wrap_with_context = lambda function: (
        function if is_registration(function) else stock_wrap(function)
    )
    setattr(loop, "run_in_executor", run_in_executor)  # noqa: B010
