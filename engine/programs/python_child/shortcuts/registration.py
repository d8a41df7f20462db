"""Skips the parts of a registration whose results are never used."""

from __future__ import annotations

import asyncio
import functools
import sys
import types
from typing import Any

import pulumi
from pulumi.runtime.proto import alias_pb2

from ..channel import LinkChannel
from . import lazy
from .replace import replace, sdk_module

_TURNS_TO_SEND = 4


def skip_debug_messages() -> None:
    """The SDK sends four for each resource, and the engine shows none."""
    replace("log", "debug", lambda *_, **__: None)


def skip_unused_urns() -> None:
    """Skip the URNs that the SDK computes only for mocks, and for engines that can't resolve an alias themselves."""

    async def no_urn() -> None:
        return None

    def create_urn(*arguments: Any, **named: Any) -> Any:
        return for_mocks if _is_called_to_register() else stock_urn(*arguments, **named)

    def collapse_alias_to_urn(alias: Any, *others: Any, **named: Any) -> Any:
        collapse = functools.partial(stock_collapse, alias, *others, **named)
        return lazy.output(collapse) if _names_only_a_type(alias) else collapse()

    async def prepare_aliases(resource: Any, options: Any, takes_specs: bool) -> Any:
        aliases = options and options.aliases
        if takes_specs and isinstance(aliases, list) and all(map(_names_only_a_type, aliases)):
            return [_alias(each.type_) for each in aliases]
        return await stock_aliases(resource, options, takes_specs)

    lazy.allow()
    for_mocks = types.SimpleNamespace(future=no_urn)
    stock_urn = replace("runtime.resource", "create_urn", create_urn)
    stock_collapse = replace("resource", "collapse_alias_to_urn", collapse_alias_to_urn)
    stock_aliases = replace("runtime.resource", "prepare_aliases", prepare_aliases)


def register_without_threads(channel: LinkChannel) -> None:
    """Send each registration at once and await its answer, where the SDK would block a thread for each."""
    loop = asyncio.get_event_loop()
    stock = loop.run_in_executor

    def run_in_executor(executor: Any, function: Any, *arguments: Any) -> Any:
        if _is_called_to_register() and not arguments:
            return channel.without_blocking(function)
        return stock(executor, function, *arguments)

    setattr(loop, "run_in_executor", run_in_executor)  # noqa: B010


def copy_options_directly() -> None:
    """The SDK copies a resource's options five times, through the pickle protocol."""

    def copy(options: Any) -> Any:
        copied = object.__new__(type(options))
        vars(copied).update(vars(options))
        return copied

    setattr(pulumi.ResourceOptions, "__copy__", copy)  # noqa: B010


def register_stack_first() -> None:
    """Send the stack's own registration before the program starts. Every resource waits for its answer."""

    async def turn_loop() -> None:
        for _ in range(_TURNS_TO_SEND):
            await asyncio.sleep(0)

    def set_root_resource(root: Any) -> None:
        stock(root)
        run_now(turn_loop())

    run_now = sdk_module("runtime.sync_await")._sync_await
    stock = replace("runtime.stack", "set_root_resource", set_root_resource)


def _is_called_to_register() -> bool:
    """Whether the function that calls this was itself called by the SDK's registration of a resource."""
    caller = sys._getframe(2)
    return (
        caller.f_code.co_name == "do_register" and caller.f_globals["__name__"] == "pulumi.runtime.resource"
    )


def _names_only_a_type(alias: Any) -> bool:
    if type(alias) is not pulumi.Alias or type(alias.type_) is not str:
        return False
    fields = list(vars(alias).values())
    return sum([each is not ... for each in fields]) == 1


@functools.cache
def _alias(type_: str) -> alias_pb2.Alias:
    return alias_pb2.Alias(spec=alias_pb2.Alias.Spec(type=type_, parentUrn=""))
