"""Works out the inputs that declare an object as it is. The provider's own verdicts guide the choice."""

from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import Props
from engine.providers.terraform import cty
from engine.providers.terraform.client import Client
from engine.providers.terraform.config import configuration
from engine.providers.terraform.diagnostics import is_error, path_of
from engine.providers.terraform.states import State, is_worth_declaring, public, settable
from engine.providers.witness import Witness, witnessed

# They can be declared only for historical reasons.
_NEVER = ("id", "tags_all")


async def inputs_for(client: Client, type_: str, state: State) -> Props:
    """They plan no change, if any do. What can't be read back, such as a password, may stand in the way."""
    block = await client.block(type_)
    plain = cty.untyped(state.value, block.type)
    inputs = {
        name: settable(plain[name], field, zeros=False)
        for name, field in block.fields.items()
        if is_worth_declaring(plain[name], field, False)
        and (field.required or not (name in _NEVER or (field.deprecated and field.computed)))
    }
    dropped: set[str] = set()
    widened: set[str] = set()
    for _ in range(2 * len(block.fields)):
        config = configuration(inputs, block, strict=False)
        faulty = _faulty(await client.objections(type_, config), inputs)
        differing = [] if faulty else await _differing(client, type_, state, config)
        if narrow := [
            name for name in differing if name not in widened | dropped and block.fields[name].is_settable
        ]:
            widened.update(narrow)
            wider = (name for name in narrow if is_worth_declaring(plain[name], block.fields[name], True))
            inputs |= {
                name: settable(plain[name], block.fields[name], zeros=True)
                for name in wider
                if name not in _NEVER
            }
            continue
        spare = [name for name in faulty or differing if name in inputs and not block.fields[name].required]
        # Of two that exclude each other, the one that goes is computed, and is the longer: `name_prefix`, not `name`.
        spare = [name for name in spare if faulty or block.fields[name].computed]
        if not spare:
            break
        dropped.add(name := max(spare, key=lambda name: (block.fields[name].computed, len(name))))
        del inputs[name]
    return public(inputs, block)


def _faulty(objections: list[Any], inputs: Props) -> list[str]:
    paths = (path_of(each.path) for each in objections if is_error(each))
    return [str(path[0]) for path in paths if path and path[0] in inputs]


async def _differing(client: Client, type_: str, state: State, config: Props) -> list[str]:
    try:
        with witnessed(Witness()):
            planned = (await client.plan(type_, state, config)).state.value
    except StackdeckError:
        return []
    return [name for name, value in state.value.items() if planned[name] != value]
