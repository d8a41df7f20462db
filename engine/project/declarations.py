"""The `config` block of Pulumi.yaml: values that all stacks share, defaults, and types."""

import re
from dataclasses import dataclass

from engine.model.diagnostic import Location
from engine.model.paths import PropertyPath
from engine.model.values import Value
from engine.project.document import YamlNode
from engine.project.keys import key_path
from engine.project.scalars import Ambiguous

_TYPES = ("string", "integer", "boolean", "array", "object")


@dataclass(frozen=True)
class ConfigDeclaration:
    name: str
    """As written in Pulumi.yaml."""
    path: PropertyPath
    location: Location
    fallback: Value = None
    """The value for a stack that doesn't set the key. None if the key is required."""
    type: tuple[str, ...] = ()
    """Outermost first: `("array", "string")` is a list of strings. Empty if any type is allowed."""
    secret: bool = False
    """As in Pulumi, this is enforced only if a type is declared."""

    @property
    def type_name(self) -> str:
        return " of ".join(self.type)


def read_declarations(block: YamlNode, project: str) -> tuple[ConfigDeclaration, ...]:
    # In order of name, so that `db` is filled in before `db.port`.
    return tuple(_declaration(name, *block.fields[name], project) for name in sorted(block.fields))


def has_type(value: Value, names: tuple[str, ...]) -> bool:
    """Check a value's type. Top-level values are always text, so "1" is an integer and "true" a boolean."""
    match names:
        case ("string", *_):
            return isinstance(value, str)
        case ("integer", *_) if isinstance(value, Ambiguous):
            return has_type(value.number, names)
        case ("integer", *_) if isinstance(value, str):
            return re.fullmatch(r"[-+]?[0-9]+", value) is not None
        case ("integer", *_):
            return type(value) in (int, float) and value == int(value)
        case ("boolean", *_):
            return isinstance(value, bool) or value in ("true", "false")
        case ("object", *_):
            return isinstance(value, dict)
        case ("array", *_):
            return isinstance(value, list) and all(has_type(item, names[1:]) for item in value)
    return True


def _declaration(name: str, key: YamlNode, node: YamlNode, project: str) -> ConfigDeclaration:
    path = key_path(name, project, path=True, location=key.location)
    if isinstance(node.data, str | int | list):
        return ConfigDeclaration(name, path, key.location, node.data)
    if not isinstance(node.data, dict):
        raise key.error(
            f"`{name}` must be text, a whole number, true, false, a list or a declaration",
            "Give it a value, in quotes if it is a fraction.",
        )
    if node.data.keys() - {"type", "items", "description", "secret", "default", "value"}:
        raise key.error(
            f"`{name}` may have only type, items, description, secret, default and value",
            "If the map is the value itself, put it under `value:`.",
        )
    default, value = node.child("default"), node.child("value")
    if default and value:
        raise key.error(f"`{name}` has both a default and a value", "Remove one of them.")
    names = _type(node)
    if not str(path[0]).startswith(f"{project}:") and (names or not value):
        raise key.error(
            f"`{name}` is not this project's own key, so it takes a value and no type or default",
            "Give it `value:` alone.",
        )
    given = default or value
    secret = node.child("secret", bool, "true")
    is_secret = bool(names and secret and secret.data)
    declaration = ConfigDeclaration(name, path, key.location, given and given.data, names, is_secret)
    if default and not has_type(declaration.fallback, names):
        raise default.error(
            f"the default of `{name}` is not of type {declaration.type_name}", "Change it, or the type."
        )
    return declaration


def _type(node: YamlNode) -> tuple[str, ...]:
    name = node.child("type", str, "string")
    if name is None:
        return ()
    if name.data not in _TYPES:
        raise name.error("this is not a config type", f"The types: {', '.join(_TYPES)}.")
    if name.data != "array":
        return (name.data,)
    items = node.child("items", dict, "{type: string}")
    if items is None:
        raise name.error("an array needs the type of its items", "Add `items: {type: string}`.")
    return ("array", *_type(items))
