"""Functions that declare classes and resources. Only an `apply` block has them."""

from typing import Any, cast

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, unwrap
from engine.providers.hosts.puppet.calls import Call, Library
from engine.providers.hosts.puppet.compiler import Compiler
from engine.providers.hosts.puppet.functions import control
from engine.providers.hosts.puppet.operators import index
from engine.providers.hosts.puppet.values import Reference, flat

library = Library()


def _compiler(call: Call) -> Compiler:
    return cast(Compiler, call.evaluator)


def _opened(attributes: Any) -> dict[str, Any]:
    if unwrap(attributes) is UNKNOWN:
        return {"*": UNKNOWN}
    return {str(name): index(attributes, name) for name in unwrap(attributes) or {}}


@library.add("include", "contain", "require", takes_unknown=True)
async def include(call: Call, *names: Any) -> list[Any]:
    compiler, own, found = _compiler(call), call.scope.context.reference, []
    for name in flat(list(names)):
        reference = name if isinstance(name, Reference) or name is UNKNOWN else Reference.of("class", name)
        if reference not in compiler.declared:
            title = getattr(reference, "title", UNKNOWN)
            reference = await compiler.declare("class", title, {}, call.scope, call.location)
        if call.name == "require":
            compiler.relate(reference, own, False, call.location)
        elif call.name == "contain" and reference is not UNKNOWN:
            compiler.contained.append((own, reference))
        found.append(reference)
    return found


@library.add()
async def defined(call: Call, *names: str | Reference) -> Any:
    compiler = _compiler(call)
    if any(each in compiler.declared for each in names):
        return True
    if compiler.has_skipped:
        return UNKNOWN
    return await control.defined(call, *(each for each in names if isinstance(each, str)))


@library.add(takes_unknown=True)
async def create_resources(
    call: Call, type_: str, resources: dict[Any, Any], defaults: dict[Any, Any] | None = None
) -> None:
    for title, given in _opened(resources).items():
        attributes = _opened(defaults) | _opened(given)
        await _compiler(call).declare(_known(type_), title, attributes, call.scope, call.location)


@library.add(takes_unknown=True)
async def ensure_resource(call: Call, type_: str, titles: Any, given: dict[Any, Any] | None = None) -> None:
    compiler, attributes = _compiler(call), _opened(given)
    for title in flat(titles):
        earlier = title is not UNKNOWN and compiler.declared.get(Reference.of(_known(type_), title))
        if not earlier or any(
            _meaning(earlier.attributes.get(k)) != _meaning(v) for k, v in attributes.items()
        ):
            await compiler.declare(_known(type_), title, attributes, call.scope, call.location)


@library.add("ensure_packages", "stdlib::ensure_packages", takes_unknown=True)
async def ensure_packages(
    call: Call, names: str | list[Any] | dict[Any, Any], defaults: dict[Any, Any] | None = None
) -> None:
    for name, given in names.items() if isinstance(names, dict) else [(names, None)]:
        await ensure_resource(
            call, "package", name, {"ensure": "installed"} | _opened(defaults) | _opened(given)
        )


def _meaning(value: Any) -> Any:
    return "installed" if value == "present" else value


def _known(type_: Any) -> str:
    if not isinstance(type_, str):
        raise StackdeckError("a resource's type can't be secret, or depend on a step that hasn't run")
    return type_.lower()
