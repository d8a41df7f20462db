"""Parses YAML 1.1 as Bolt does, keeping the location of each map and string. Errors never quote a value."""

from typing import Any

import yaml

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import Value
from engine.providers.hosts.puppet.values import suggestion
from engine.support.yaml_mistakes import yaml_errors

_MAX_VALUES = 500_000
_MAX_DEPTH = 64
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}
_KINDS = {dict: "a map", list: "a list", str: "text", bool: "true or false", int: "a whole number"}


class Text(str):
    location: Location
    style: str
    """The YAML scalar style: a quote, `|` or `>`. Empty for a plain scalar."""


class Map(dict[str, Any]):
    def __init__(self, location: Location) -> None:
        self.location = location
        self.places: dict[str, Location] = {}

    def error(self, message: str, key: str = "", hint: str = "") -> StackdeckError:
        return StackdeckError(message, hint=hint, location=self.places.get(key, self.location))

    def typed(self, key: str, kind: type, default: Any = None) -> Any:
        if self.get(key) is None:
            return default
        if not isinstance(self[key], kind):
            raise self.error(f"`{key}` must be {_KINDS[kind]}", key)
        return self[key]

    def map(self, key: str) -> "Map":
        found: Map = self.typed(key, dict, Map(self.places.get(key, self.location)))
        return found

    def texts(self, key: str) -> list[str]:
        """Return a list of strings. A single string counts as a list of one."""
        items = _flat([] if self.get(key) is None else self[key])
        if not all(isinstance(each, str) for each in items):
            raise self.error(f"`{key}` must be a list of strings", key)
        return list(map(str, items))

    def allow_only(self, *keys: str) -> None:
        for key in self:
            if key not in keys:
                raise self.error(f"unknown key `{key}`", key, suggestion(key, keys))


def plain(value: Any) -> Value:
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return str(value) if isinstance(value, str) else value


def parse(source: bytes, label: str) -> Map:
    with yaml_errors(source, label):
        node = yaml.compose(source, yaml.CSafeLoader)
    top = _Builder(label).value(node, 0) if node else None
    if top is not None and not isinstance(top, Map):
        raise StackdeckError("the file must be a map of keys and values", location=Location(label, 1))
    return Map(Location(label)) if top is None else top


class _Builder:
    def __init__(self, label: str) -> None:
        self._label = label
        self._values = 0
        self._constructor = yaml.constructor.SafeConstructor()

    def value(self, node: yaml.Node, depth: int) -> Any:
        place = self._place(node)
        self._values += 1
        if depth > _MAX_DEPTH or self._values > _MAX_VALUES:
            raise StackdeckError("there are too many values, or they are nested too deep", location=place)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(each, depth + 1) for each in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._map(node, depth)
        if node.tag in _TYPED:
            try:
                return self._constructor.construct_object(node)
            except (ValueError, KeyError):
                raise StackdeckError(
                    "this value is not valid for its YAML type", hint="Quote it.", location=place
                ) from None
        text = Text(node.value)
        text.location, text.style = place, getattr(node, "style", None) or ""
        return text

    def _map(self, node: yaml.MappingNode, depth: int) -> Map:
        own, merged = Map(self._place(node)), Map(self._place(node))
        for key, each in node.value:
            place = self._place(key)
            if not isinstance(key, yaml.ScalarNode):
                raise StackdeckError("a key must be text", location=place)
            if key.value in own:
                raise StackdeckError(
                    f"`{key.value}` is set twice, here and on line {own.places[key.value].line}",
                    location=place,
                )
            value = self.value(each, depth + 1)
            if key.tag != "tag:yaml.org,2002:merge":
                own[key.value], own.places[key.value] = value, place
                continue
            for source in reversed(_flat(value)):
                if not isinstance(source, Map):
                    raise StackdeckError("`<<` takes a map or a list of maps", location=place)
                merged.update(source)
                merged.places.update(source.places)
        merged.update(own)
        merged.places.update(own.places)
        return merged

    def _place(self, node: yaml.Node) -> Location:
        return Location(self._label, node.start_mark.line + 1)


def _flat(value: Any) -> list[Any]:
    return [item for each in value for item in _flat(each)] if isinstance(value, list) else [value]
