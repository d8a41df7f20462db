"""Has the SDK create and decode each output of a resource only when the program uses it.

`urn` and `id` are not among them. The SDK waits for those, which keeps a program running until its resources are done.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from ..link import FINAL_OUTPUTS
from . import lazy
from .look_ups import look_up
from .replace import replace

_Resolvers = dict[str, Callable[..., None]]


def install() -> None:
    class Outputs:
        """Takes the place of a resource's resolvers."""

        def __init__(self, resource: Any, props: Any, *custom: bool) -> None:
            self._resource, self._custom = resource, custom
            self._waiting: _Resolvers = {}
            self._resolve: Callable[[_Resolvers], None] | None = None
            for name in props:
                if name != "urn" and not (name == "id" and all(custom)):
                    vars(resource)[name] = lazy.output(functools.partial(self._create, name))

        def _create(self, name: str) -> Any:
            # The SDK puts the new Output on the resource, where the program may have set another value since.
            fields = vars(self._resource)
            before = dict(fields)
            resolvers = transfer(self._resource, {name: None}, *self._custom)
            created = fields.pop(name)
            fields.update(before)
            if self._resolve is None:
                self._waiting |= resolvers
            else:
                asyncio.get_event_loop().call_soon(resolve_or_fail, self._resolve, resolvers)
            return created

        def settle(self, resolve: Callable[[_Resolvers], None]) -> None:
            self._resolve = resolve
            if self._waiting:
                resolve(self._waiting)

    def resolve_or_fail(resolve: Callable[[_Resolvers], None], resolvers: _Resolvers) -> None:
        try:
            resolve(resolvers)
        except Exception as error:
            fail(resolvers, error)

    def resolve_outputs(
        resource: Any, inputs: Any, answer: Any, deps: Any, outputs: Outputs, *others: Any, **named: Any
    ) -> None:
        def resolve_some(resolvers: _Resolvers) -> None:
            wanted = functools.partial(_parts_for, resolvers, resource)
            resolve_all(resource, wanted(inputs), wanted(answer), deps, resolvers, *others, **named)

        outputs.settle(resolve_some)

    def resolve_outputs_due_to_exception(outputs: Outputs, error: Exception) -> None:
        outputs.settle(lambda resolvers: fail(resolvers, error))

    lazy.allow()
    transfer = replace("runtime.rpc", "transfer_properties", Outputs)
    resolve_all = replace("runtime.rpc", "resolve_outputs", resolve_outputs)
    fail = replace("runtime.rpc", "resolve_outputs_due_to_exception", resolve_outputs_due_to_exception)


def _parts_for(resolvers: _Resolvers, resource: Any, struct: Any) -> dict[str, Any]:
    """Return the parts of a struct that the resolvers may need, by either of the SDK's two ways to name an output."""
    typed = look_up("resource_pulumi_to_py_names", type(resource))
    return {
        key: struct[key]
        for key in struct.keys()  # noqa: SIM118 (a Struct)
        if key == FINAL_OUTPUTS
        or (typed.get(key) or key) in resolvers
        or resource.translate_output_property(key) in resolvers
    }
