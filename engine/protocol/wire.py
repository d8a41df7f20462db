"""Property values in Pulumi's protocol, where each is a protobuf `Value` and each number a double."""

from google.protobuf import struct_pb2

from engine.model.errors import StackdeckError
from engine.model.urn import Urn
from engine.model.values import (
    MAX_NESTING,
    REFERENCE_SIGNATURE,
    SECRET_SIGNATURE,
    SIGNATURE,
    UNKNOWN,
    UNKNOWN_TEXT,
    Props,
    Secret,
    Value,
    conceal,
)

OUTPUT_SIGNATURE = "d0e6a833031e9bbcd3f4e8bde6ca49a4"
# Plugins use a different unknown marker for each type: boolean, number, list, asset, archive and map.
_UNKNOWNS = {
    UNKNOWN_TEXT,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "030794c1-ac77-496b-92df-f27374a8bd58",
    "e48ece36-62e2-4504-bad9-02848725956a",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
}
_MAX_INTEGER = 2**63


class _InvalidValueError(Exception):
    """A value can't be decoded. The text completes the sentence "a value in X is ..."."""


def read_props(struct: struct_pb2.Struct, dependencies: dict[str, list[Urn]] | None = None) -> Props:
    """Decode properties. `dependencies` receives, for each property, the resources that its Outputs come from."""
    props = {}
    for key in sorted(struct.fields):
        found: list[Urn] = []
        try:
            props[key] = _read(struct.fields[key], found)
        except _InvalidValueError as error:
            raise StackdeckError(f'a value in "{key}" is {error}') from None
        if found and dependencies is not None:
            dependencies.setdefault(key, []).extend(found)
    return props


def _read(value: struct_pb2.Value, dependencies: list[Urn], depth: int = 1) -> Value:
    if depth > MAX_NESTING:
        raise _InvalidValueError(f"nested more than {MAX_NESTING} levels deep")
    match value.WhichOneof("kind"):
        case "string_value":
            return UNKNOWN if value.string_value in _UNKNOWNS else value.string_value
        case "struct_value":
            fields = value.struct_value.fields
            plain = {key: _read(fields[key], dependencies, depth + 1) for key in sorted(fields)}
            return _read_special(plain, dependencies) if SIGNATURE in plain else plain
        case "list_value":
            return [_read(item, dependencies, depth + 1) for item in value.list_value.values]
        case "number_value":
            number = value.number_value
            if number - number != 0:
                raise _InvalidValueError(f"{number}, which JSON can't hold")
            return int(number) if number.is_integer() and abs(number) < _MAX_INTEGER else number
        case "bool_value":
            return value.bool_value
    return None


def _read_special(fields: Props, dependencies: list[Urn]) -> Value:
    if fields[SIGNATURE] == SECRET_SIGNATURE:
        return conceal(fields.get("value"))
    if fields[SIGNATURE] == OUTPUT_SIGNATURE:
        dependencies.extend(map(Urn, fields.get("dependencies", ())))
        inner = fields.get("value", UNKNOWN)
        return conceal(inner) if fields.get("secret") else inner
    if fields[SIGNATURE] == REFERENCE_SIGNATURE:
        reference = {SIGNATURE: REFERENCE_SIGNATURE, "urn": fields["urn"]}
        reference["packageVersion"] = fields.get("packageVersion", "")
        return reference | {"id": fields["id"] or UNKNOWN} if "id" in fields else reference
    return fields


def write_props(props: Props) -> struct_pb2.Struct:
    struct = struct_pb2.Struct()
    _write_fields(props, struct)
    return struct


def as_double(number: int) -> float:
    if number.bit_length() > 53 and (number.bit_length() > 1023 or float(number) != number):
        raise StackdeckError(
            "an integer beyond 2^53 would lose its last digits on the way to a plugin",
            hint="Give it as a string.",
        )
    return float(number)


def _write_fields(props: Props, into: struct_pb2.Struct) -> None:
    into.SetInParent()
    for key, item in props.items():
        unknown_id = key == "id" and item is UNKNOWN and props.get(SIGNATURE) == REFERENCE_SIGNATURE
        _write("" if unknown_id else item, into.fields[key])


def _write(value: Value, into: struct_pb2.Value) -> None:
    if isinstance(value, str):
        into.string_value = value
    elif isinstance(value, dict):
        _write_fields(value, into.struct_value)
    elif isinstance(value, bool):
        into.bool_value = value
    elif isinstance(value, int):
        into.number_value = as_double(value)
    elif isinstance(value, float):
        into.number_value = value
    elif isinstance(value, list):
        into.list_value.SetInParent()
        for item in value:
            _write(item, into.list_value.values.add())
    elif isinstance(value, Secret):
        _write_fields({SIGNATURE: SECRET_SIGNATURE, "value": value.value}, into.struct_value)
    elif value is UNKNOWN:
        into.string_value = UNKNOWN_TEXT
    else:
        into.null_value = struct_pb2.NULL_VALUE
