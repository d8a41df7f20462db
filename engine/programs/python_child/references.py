"""Makes each output of a `StackReference` known or unknown by itself, and notes which ones the program asks for.

A preview may answer a reference with another stack's planned outputs. To the SDK, one unknown among them makes them
all unknown. Only public names of the SDK are used here, and its own answer stands wherever they give nothing better.
"""

from __future__ import annotations

import asyncio
import functools
import sys
from typing import Any

import pulumi

# By the reference's identity: the reference, and the names that it was asked for. None stands for all outputs.
_asked: dict[int, tuple[Any, list[Any]]] = {}


def watch() -> None:
    cls: Any = pulumi.StackReference
    methods = ("get_output", "require_output")
    if hasattr(cls, "outputs") or not all(hasattr(cls, name) for name in methods):
        return
    construct = cls.__init__

    @functools.wraps(construct)
    def __init__(self: Any, *arguments: Any, **named: Any) -> None:
        construct(self, *arguments, **named)
        if "outputs" in vars(self):
            _asked[id(self)] = self, []

    cls.__init__ = __init__
    cls.outputs = property(_whole, lambda self, value: vars(self).update(outputs=value))
    cls.get_output = _per_output(cls.get_output, is_required=False)
    cls.require_output = _per_output(cls.require_output, is_required=True)
    if hasattr(cls, "get_output_details"):
        cls.get_output_details = _details_per_output(cls.get_output_details)


async def outputs_read() -> dict[str, list[str]]:
    """Return the names that each reference was asked for, by its URN. One that may read any output is left out."""
    found = {}
    for reference, asked in _asked.values():
        names = [await _public_name(each) for each in asked]
        if None not in names and (urn := await reference.urn.future()):
            found[urn] = [name for name in names if name is not None]
    return found


async def _public_name(name: Any) -> str | None:
    if isinstance(name, pulumi.Output):
        name = None if await name.is_secret() else await name.future()
    return name if isinstance(name, str) else None


def _note(reference: Any, name: Any) -> None:
    if id(reference) in _asked:
        _asked[id(reference)][1].append(name)


def _whole(reference: Any) -> Any:
    if "outputs" not in vars(reference):
        raise AttributeError("outputs")
    if sys._getframe(1).f_globals.get("__name__") != pulumi.StackReference.__module__:
        _note(reference, None)
    return vars(reference)["outputs"]


async def _partly_known(reference: Any) -> dict[str, Any] | None:
    """Return the reference's outputs, with the SDK's markers in them, if only some are unknown."""
    whole = vars(reference).get("outputs")
    if not isinstance(whole, pulumi.Output) or await whole.is_known():
        return None
    try:
        outputs = await whole.future(with_unknowns=True)
    except TypeError:
        return None
    return outputs if isinstance(outputs, dict) else None


def _per_output(stock: Any, *, is_required: bool) -> Any:
    @functools.wraps(stock)
    def method(self: Any, name: Any) -> Any:
        name = name if isinstance(name, str) else pulumi.Output.from_input(name)
        _note(self, name)
        coarse = stock(self, name)
        if not pulumi.runtime.is_dry_run():
            return coarse

        async def look_up() -> tuple[Any, bool]:
            outputs = await _partly_known(self)
            key = name if isinstance(name, str) else await name.future()
            if outputs is None or key is None:
                return await coarse.future(), await coarse.is_known()
            # An Output whose value has a marker in it is unknown, but `output[key]` still reaches the known parts.
            return outputs[key] if is_required else outputs.get(key), True

        found = asyncio.ensure_future(look_up())

        async def part(position: int) -> Any:
            return (await found)[position]

        parts: Any = coarse.resources(), part(0), part(1), coarse.is_secret()
        return pulumi.Output(*map(asyncio.ensure_future, parts))

    return method


def _details_per_output(stock: Any) -> Any:
    @functools.wraps(stock)
    async def get_output_details(self: Any, name: str) -> Any:
        _note(self, name)
        if await _partly_known(self) is None:
            return await stock(self, name)
        output = self.get_output(name)
        if not await output.is_known():
            # The SDK would answer as for an output that doesn't exist, and the plan would be made from that.
            raise pulumi.RunError(
                f"the output {name} of {await self.name.future()} is not known until that stack is updated, "
                "so get_output_details has no value to give. Update it first, or use get_output."
            )
        field = "secret_value" if await output.is_secret() else "value"
        return pulumi.StackReferenceOutputDetails(**{field: await output.future()})

    return get_output_details
