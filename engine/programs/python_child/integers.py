"""Keeps integers exact and of type int. Pulumi's protocol has only doubles, so 5432 would come back as 5432.0."""

from __future__ import annotations

import functools
import typing
from typing import Any

import pulumi.runtime.rpc

from .link import INTEGER_MARK, MAX_EXACT_INTEGER

_rpc: Any = pulumi.runtime.rpc


def keep_exact() -> None:
    """Patch three functions of the SDK. Each is recursive, so the patch sees every part of a value."""
    serialize, deserialize = _rpc.serialize_property, _rpc.deserialize_property
    translate = _rpc.translate_output_properties

    @functools.wraps(serialize)
    def serialize_property(value: Any, *others: Any, **named: Any) -> Any:
        if isinstance(value, int) and abs(value) > MAX_EXACT_INTEGER:
            value = f"{INTEGER_MARK}{value:d}"
        return serialize(value, *others, **named)

    def deserialize_property(value: Any, *others: Any, **named: Any) -> Any:
        if type(value) is float and value.is_integer() and abs(value) <= MAX_EXACT_INTEGER:
            return int(value)
        if type(value) is str and value.startswith(INTEGER_MARK):
            return int(value.removeprefix(INTEGER_MARK))
        return deserialize(value, *others, **named)

    def translate_output_properties(
        output: Any, output_transformer: Any, typ: Any = None, *others: Any, **named: Any
    ) -> Any:
        if type(output) is int and typ is not None:
            declared = (typ, *typing.get_args(typ))
            output = float(output) if float in declared and int not in declared else output
        return translate(output, output_transformer, typ, *others, **named)

    _rpc.serialize_property, _rpc.deserialize_property = serialize_property, deserialize_property
    _rpc.translate_output_properties = translate_output_properties
