"""Converts values to and from a plugin's wire format."""

from contextlib import suppress
from dataclasses import dataclass

from google.protobuf.struct_pb2 import Struct

from engine.model.errors import StackdeckError
from engine.model.values import (
    REFERENCE_SIGNATURE,
    Props,
    Secret,
    Value,
    carry_secrets,
    has_secret,
    signature,
)
from engine.protocol.wire import read_props, write_props


@dataclass(frozen=True, slots=True)
class PluginFeatures:
    """The protocol features that a plugin supports."""

    secrets: bool = False
    references: bool = False
    outputs: bool = False
    previews: bool = False

    def write(self, props: Props) -> Struct:
        return write_props(props if self.secrets and self.references else self._plain(props))

    def _plain(self, value: Value) -> Value:
        if isinstance(value, Secret):
            return Secret(self._plain(value.value)) if self.secrets else self._plain(value.value)
        if signature(value) == REFERENCE_SIGNATURE and not self.references:
            return value.get("id", value["urn"])
        if isinstance(value, dict):
            return {key: self._plain(item) for key, item in value.items()}
        return [self._plain(item) for item in value] if isinstance(value, list) else value


def read_response(answer: Struct, *given: Props) -> Props:
    """Decode a response. Whatever is secret in `given` stays secret, even if the plugin didn't mark it."""
    props = read_props(answer)
    for source in given:
        props = carry_secrets(props, source) if has_secret(source) else props
    return props


def readable_part(answer: Struct, *given: Props) -> Props:
    """Decode the readable properties of a response that `read_response` rejects as a whole."""
    props: Props = {}
    for key in answer.fields:
        single = Struct()
        single.fields[key].CopyFrom(answer.fields[key])
        with suppress(StackdeckError):
            props |= read_response(single, *given)
    return props
