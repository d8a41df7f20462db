"""A Terraform provider's resources and data sources, written by `stackdeck sdk add`. Don't edit it.

The types are in the `.pyi` files, which only editors and checkers read. A program runs on every save, so each class
and function is made when it is first used, from its line in `_index.txt`.
"""

from __future__ import annotations

import functools
import json
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pulumi


@functools.cache
def _index() -> str:
    return Path(__file__).with_name("_index.txt").read_text(encoding="utf-8")


def __dir__() -> list[str]:
    return ["blocks", *(line.partition(" ")[0] for line in _index().splitlines()[1:])]


def __getattr__(name: str) -> Any:
    if name == "blocks":
        return __import__(f"{__name__}.blocks", fromlist=["blocks"])
    start = -1 if name.startswith("_") else _index().find(f"\n{name} ")
    if start < 0:
        import difflib

        hint = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, __dir__(), 1))
        raise AttributeError(f"{__name__} has no {name}.{hint}")
    entry = json.loads(_index()[start + len(name) + 2 : _index().index("\n", start + 1)])
    globals()[name] = made = _MAKERS[entry["kind"]](name, entry)
    return made


def _hide_from_tracebacks(function: Any) -> Any:
    """Move a function's frames out of the project, so that Stackdeck reports errors at the caller's line."""
    function.__code__ = function.__code__.replace(co_filename=f"<{__name__}>")
    return function


_hide_from_tracebacks(__getattr__)


def _terraform_names(given: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    return {entry["renamed"].get(name, name): value for name, value in given.items()}


class _Resource(pulumi.CustomResource):
    _entry: Any

    def __init__(
        self, resource_name: str, opts: pulumi.ResourceOptions | None = None, **attributes: Any
    ) -> None:
        entry = self._entry
        props: Any = dict.fromkeys(entry["outputs"]) | _terraform_names(attributes, entry)
        super().__init__(
            entry["token"], resource_name, _inputs_with_urn(props) if "urn" in props else props, opts
        )
        for name, own in entry["renamed"].items():
            if own != "urn" and own in vars(self):
                vars(self)[name] = vars(self)[own]

    @classmethod
    @_hide_from_tracebacks
    def get(
        cls, resource_name: str, id: pulumi.Input[str], opts: pulumi.ResourceOptions | None = None
    ) -> Any:
        return cls(resource_name, pulumi.ResourceOptions.merge(opts, pulumi.ResourceOptions(id=id)))


def _urn_property() -> property:
    def urn_(self: Any) -> Any:
        return vars(self).get("urn_")

    return property(pulumi.getter(name="urn")(urn_))


def _inputs_with_urn(props: dict[str, Any]) -> Any:
    """Wrap the inputs in an input type. The SDK reserves `urn`, and renames it only in typed inputs."""
    kind: Any = type("Inputs", (), {"urn_": _urn_property()})
    inputs = pulumi.input_type(kind)()
    vars(inputs).update({"urn_" if name == "urn" else name: value for name, value in props.items()})
    return inputs


def _resource(name: str, entry: dict[str, Any]) -> type:
    members = {"urn_": _urn_property()} if "urn" in entry["outputs"] else {}
    return type(name, (_Resource,), {"_entry": entry, "__module__": __name__, **members})


def _provider(name: str, entry: dict[str, Any]) -> type:
    class Provider(pulumi.ProviderResource):
        def __init__(
            self, resource_name: str, opts: pulumi.ResourceOptions | None = None, **config: Any
        ) -> None:
            inputs = {**entry["settings"], "config": _terraform_names(config, entry)}
            super().__init__("terraform", resource_name, inputs, opts)

    return Provider


def _result(found: dict[str, Any] | None, entry: dict[str, Any]) -> types.SimpleNamespace:
    """Build a data source's result, restoring the nulls and secret markers that the SDK drops."""
    values = {name: (found or {}).get(name) for name in entry["outputs"]}
    values |= {name: pulumi.Output.secret(values[name]) for name in entry["secret"]}
    names = {own: name for name, own in entry["renamed"].items()}
    return types.SimpleNamespace(**{names.get(own, own): value for own, value in values.items()})


def _function(name: str, entry: dict[str, Any]) -> Any:
    def look_up(*, opts: pulumi.InvokeOptions | None = None, **arguments: Any) -> Any:
        return _result(
            pulumi.runtime.invoke(entry["token"], _terraform_names(arguments, entry), opts).value, entry
        )

    look_up.__name__ = look_up.__qualname__ = name
    return _hide_from_tracebacks(look_up)


def _output_function(name: str, entry: dict[str, Any]) -> Any:
    def look_up(*, opts: pulumi.InvokeOptions | None = None, **arguments: Any) -> Any:
        found = pulumi.runtime.invoke_output(entry["token"], _terraform_names(arguments, entry), opts)
        return found.apply(lambda values: _result(values, entry))

    look_up.__name__ = look_up.__qualname__ = name
    return _hide_from_tracebacks(look_up)


_MAKERS: dict[str, Callable[[str, dict[str, Any]], Any]] = {
    "resource": _resource,
    "provider": _provider,
    "function": _function,
    "output function": _output_function,
}
