"""Functions for the flow of control, messages, variables, files and templates."""

from typing import Any

from engine.model.errors import MissingExtraError, StackdeckError
from engine.model.values import ABSENT, UNKNOWN, Secret, has_unknown, unwrap
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.calls import Call, Library
from engine.providers.hosts.puppet.datatypes import DataType
from engine.providers.hosts.puppet.operators import index
from engine.providers.hosts.puppet.parser import parse_template
from engine.providers.hosts.puppet.scope import Jump
from engine.providers.hosts.puppet.values import FailError, joined, kind_of, secret, shown

library = Library()


@library.add("return", "next", "break", takes_unknown=True)
async def jump(call: Call, value: Any = None) -> None:
    raise Jump(call.name, value)


@library.add()
async def fail(call: Call, *words: Any) -> None:
    raise FailError(" ".join(map(shown, words)))


@library.add("debug", "info", "notice", "warning", "err", "alert", "crit", "emerg")
async def log(call: Call, *words: Any) -> None:
    call.evaluator.log(call.name, joined(list(words), " "))


@library.add(takes_block=True, takes_unknown=True)
async def with_(call: Call, *values: Any) -> Any:
    return await call.run_block(*values)


@library.add(takes_block=True)
async def then(call: Call, value: Any) -> Any:
    return None if value is None else await call.run_block(value)


@library.add(takes_block=True)
async def lest(call: Call, value: Any) -> Any:
    return await call.run_block() if value is None else value


@library.add("unwrap", takes_block=True)
async def unwrap_(call: Call, value: Any) -> Any:
    """The value stays secret, since a secret can be used wherever its content can."""
    return await call.run_block(value) if call.block else value


@library.add(takes_block=True)
async def assert_type(call: Call, wanted: DataType, value: Any) -> Any:
    if wanted.fits(value):
        return value
    if call.block:
        return await call.run_block(wanted, kind_of(value))
    raise FailError(f"this must be {wanted}, and is {kind_of(value)} that doesn't match")


@library.add()
async def dig(call: Call, value: Any, *keys: Any) -> Any:
    for key in keys:
        value = None if value is None else index(value, key)
    return value


@library.add()
async def get(call: Call, value: Any, path: str, default: Any = None) -> Any:
    keys = [int(each) if each.isdigit() else each for each in unwrap(path).split(".") if each]
    return default if (found := await dig(call, value, *keys)) is None else found


@library.add()
async def getvar(call: Call, path: str, default: Any = None) -> Any:
    name, _, rest = unwrap(path).partition(".")
    value = call.evaluator.find_variable(name, call.scope)
    return await get(call, None if value is ABSENT else value, rest, default)


@library.add()
async def defined(call: Call, *names: str) -> Any:
    loader = call.evaluator.loader
    return any(
        call.evaluator.find_variable(name[1:], call.scope) is not ABSENT
        if name.startswith("$")
        else bool(loader.find("class", name) or loader.find("define", name))
        for name in map(unwrap, names)
    )


@library.add("file", "file::read")
async def file(call: Call, *references: str) -> str:
    for each in references:
        if found := call.evaluator.loader.file(unwrap(each), "files"):
            return found[0]
    raise StackdeckError(f"there is no file {', '.join(map(shown, references))}")


@library.add("file::exists", "file::readable")
async def exists(call: Call, reference: str) -> bool:
    return call.evaluator.loader.exists(unwrap(reference))


@library.add()
async def epp(call: Call, reference: str, given: dict[Any, Any] | None = None) -> Any:
    if isinstance(reference, Secret):
        raise StackdeckError("a template's name can't be secret")
    return await _render(call, call.evaluator.loader.template(reference), given)


@library.add()
async def inline_epp(call: Call, source: str, given: dict[Any, Any] | None = None) -> Any:
    try:
        text = await _render(call, parse_template(unwrap(source), call.location), given)
    except StackdeckError as error:
        if not isinstance(source, Secret) or isinstance(error, MissingExtraError):
            raise
        raise type(error)("this template failed, and the reason is withheld since it is secret") from None
    return secret(text) if isinstance(source, Secret) else text


async def _render(call: Call, template: s.Definition, given: Any) -> Any:
    scope = call.scope.called(
        call.scope if call.name == "inline_epp" and given is None else call.evaluator.top
    )
    output: list[Any] = []
    scope.output = output
    values = {key: index(given, key) for key in unwrap(given) or {}}
    await call.evaluator.bind_by_name(template, values, scope)
    return UNKNOWN if has_unknown(await call.evaluator.run_body(template.body, scope)) else joined(output)
