"""A provider's state of one object, and its conversion to and from a record's outputs and inputs."""

import base64
from dataclasses import dataclass
from typing import Any

from engine.model.plugin import TERRAFORM_STATE
from engine.model.values import UNKNOWN, Props, Secret, Value, carry_secrets, conceal, has_secret, reveal
from engine.providers.terraform import cty
from engine.providers.terraform.config import each_object
from engine.providers.terraform.schema import Block, SchemaField

_EMPTY: tuple[Value, ...] = (None, "", [], {})
NO_ID = "-"


@dataclass(frozen=True, slots=True)
class State:
    value: Value
    """Null once the object is gone."""
    private: bytes = b""
    identity: bytes = b""
    """In msgpack, in the version of its schema that the provider has."""
    identity_version: int = 0
    tainted: bool = False
    """Whether its create failed partway."""

    @property
    def id(self) -> str:
        """Empty while it is not known. Some types have none."""
        if (id_ := self.value.get("id")) is UNKNOWN:
            return ""
        return NO_ID if id_ in _EMPTY else str(id_)


@dataclass(frozen=True, slots=True)
class RawState:
    """A state as some version of the provider wrote it."""

    json: Value
    version: int
    rest: State


def id_in(outputs: Props) -> str:
    return State({"id": reveal(outputs.get("id"))}).id


def outputs_of(state: State, block: Block, *sources: Props) -> Props:
    """Convert a state to outputs. Values that are sensitive, or secret in one of `sources`, become secret."""
    plain = cty.untyped(state.value, block.type)
    outputs = public(plain, block, *sources)
    own = {
        "version": block.version,
        "private": base64.b64encode(state.private).decode(),
        "identity": base64.b64encode(state.identity).decode(),
        "identityVersion": state.identity_version,
        "tainted": state.tainted,
        # Dynamic types can't be recovered from the outputs, so the typed state is kept too.
        "state": state.value if plain != state.value else None,
    }
    own = {name: value for name, value in own.items() if value or name == "version"}
    if has_secret(outputs):
        own |= {name: conceal(own[name]) for name in ("private", "state") if name in own}
    return outputs | {TERRAFORM_STATE: own}


def stored_in(outputs: Props) -> RawState:
    attributes = reveal(outputs)
    own = attributes.pop(TERRAFORM_STATE)
    private, identity = (base64.b64decode(own.get(name, "")) for name in ("private", "identity"))
    rest = State(None, private, identity, own.get("identityVersion", 0), own.get("tainted", False))
    return RawState(own.get("state", attributes), own["version"], rest)


def public(plain: Props, block: Block, *sources: Props) -> Props:
    outputs: Props = _marked(plain, block)
    for source in sources:
        for name in (name for name in outputs.keys() & source.keys() if has_secret(source[name])):
            # A set comes back in a different order, so the secret item can't be located and the whole value is
            # secret.
            is_opaque = "'set'" in repr(block.fields[name].type) and outputs[name] is not None
            outputs[name] = (
                conceal(outputs[name]) if is_opaque else carry_secrets(outputs[name], source[name])
            )
    return outputs


def _marked(value: Value, block: Block) -> Value:
    if not isinstance(value, dict):
        return value

    def mark(field: SchemaField, item: Value) -> Value:
        if item is None or field.write_only:
            return None
        if field.sensitive:
            return item if item in _EMPTY else Secret(item)
        inner = field.inner
        return each_object(item, field, lambda each, _: _marked(each, inner)) if inner else item

    return {name: mark(field, value[name]) for name, field in block.fields.items() if name in value}


def settable(value: Value, field: SchemaField, *, zeros: bool) -> Value:
    """Return the value as a program would declare it. `zeros` keeps optional fields that are empty, false or 0."""
    if (inner := field.inner) is None:
        return value

    def of_object(item: Value, _: Any) -> Value:
        if not isinstance(item, dict):
            return item
        kept = {
            name: each
            for name, each in inner.fields.items()
            if is_worth_declaring(item.get(name), each, zeros)
        }
        return {name: settable(item[name], each, zeros=zeros) for name, each in kept.items()}

    return each_object(value, field, of_object)


def is_worth_declaring(value: Value, field: SchemaField, zeros: bool) -> bool:
    if value is None or not field.is_settable or field.write_only or (field.is_block and value in _EMPTY):
        return False
    return field.required or (zeros and not field.computed) or value not in (*_EMPTY, 0)


def drifted_inputs(inputs: Props, before: Props, now: Props, block: Block) -> Props:
    """Return the inputs with the live value of each changed attribute that the program controls."""
    drifted = dict(inputs)
    for name, field in block.fields.items():
        is_ours = name in inputs or (field.is_settable and not field.computed)
        if is_ours and _without_empties(before.get(name)) != _without_empties(now.get(name)):
            drifted.pop(name, None)
            if _without_empties(now[name]) is not None:
                drifted[name] = settable(now[name], field, zeros=False)
    return public(drifted, block, inputs)


def _without_empties(value: Value) -> Value:
    """Treat empty values as null, because providers convert between the two when they read."""
    if isinstance(value, dict):
        value = {key: gist for key, item in value.items() if (gist := _without_empties(item)) is not None}
    elif isinstance(value, list):
        value = (
            cty.as_set(list(map(_without_empties, value)))
            if all(isinstance(each, dict) for each in value)
            else value
        )
    return None if value in _EMPTY else value
