"""Has providers upgrade a state's objects and work out their inputs. No live object is read."""

from dataclasses import dataclass, replace

import msgpack

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, Secret, Value, carry_secrets, conceal, has_secret, leaves, reveal
from engine.providers.base.call_context import CallContext, call_context, using_context
from engine.providers.terraform import cty
from engine.providers.terraform.adoption import inputs_for
from engine.providers.terraform.config import normalised
from engine.providers.terraform.provider import TerraformProvider
from engine.providers.terraform.schema import Block
from engine.providers.terraform.states import RawState, State, outputs_of, public
from engine.providers.terraform.tfstate.file import Instance
from engine.providers.terraform.tfstate.secrecy import SecretMarker


@dataclass(frozen=True, slots=True)
class Upgraded:
    instance: Instance
    provider: TerraformProvider
    block: Block
    state: State

    @property
    def plain(self) -> Props:
        return dict(cty.untyped(self.state.value, self.block.type))

    @property
    def sensitive(self) -> list[Value]:
        """The values that the schema marks sensitive. Older Terraform releases don't mark them in the file."""
        return [each.value for each in leaves(public(self.plain, self.block)) if isinstance(each, Secret)]


async def upgrade_instance(instance: Instance, provider: TerraformProvider) -> Upgraded:
    client, type_ = provider.client, instance.declared.type
    # An identity holds only primitives and lists of them, which need no type to be encoded.
    identity = msgpack.packb(instance.identity) if instance.identity else b""
    rest = State(None, instance.private, identity, instance.identity_version)
    state = await client.upgrade(type_, RawState(instance.attributes, instance.version, rest))
    if state.value is None:
        raise StackdeckError("its provider returned no object when upgrading its state")
    return Upgraded(instance, provider, await client.block(type_), state)


async def imported_record(found: Upgraded, urn: Urn, secrecy: SecretMarker) -> Record:
    """Build the record of an imported object. Warns if its inputs would plan a change."""
    instance, block, state = found.instance, found.block, found.state
    marked = secrecy.marked(found.plain, instance.sensitive)
    call_context().learn(marked)
    inputs = await inputs_for(found.provider.client, instance.declared.type, state)
    inputs = normalised(_exact(carry_secrets(inputs, marked)), block, write_only=False)
    usual = outputs_of(state, block, inputs)
    also = {
        name: conceal(value)
        for name, value in marked.items()
        if name != "id" and has_secret(value) and _has_more_secrets(value, usual[name])
    }
    outputs = outputs_of(state, block, inputs, also)
    record = Record(urn, True, state.id, inputs, outputs, additional_secret_outputs=tuple(also))
    if call_context().is_preview and not instance.tainted and not instance.deposed:
        await _warn_of_changes(found.provider, record)
    return replace(record, tainted=instance.tainted)


def _has_more_secrets(value: Value, other: Value) -> bool:
    return bool(carry_secrets(other, value) != other)


def _exact(value: Value) -> Value:
    """Convert integers above 2**53 to strings, because a program sends numbers as doubles."""
    if isinstance(value, Secret):
        return Secret(_exact(reveal(value)))
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_exact, value))
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


async def _warn_of_changes(provider: TerraformProvider, record: Record) -> None:
    try:
        with using_context(CallContext()):
            await provider.check(record.urn, record.inputs, None, "")
            diff = await provider.diff(record, record)
    except StackdeckError as error:
        call_context().warn(
            f"the state lacks some of its inputs: {error.diagnostic.message}",
            "Complete it in the program. Write-only values are never stored in a state.",
        )
        return
    if diff.changed:
        names = ", ".join(dict.fromkeys(str(path[0]) for path in diff.changed))
        call_context().warn(
            f"the first preview will {'replace' if diff.replaces else 'update'} it, because of {names}",
            "No inputs were found that leave it unchanged. Review it before the first update.",
        )
