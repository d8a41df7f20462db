"""The parameters that a task or a plan declares. No message quotes a value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Props, Value, conceal
from engine.providers.hosts.bolt.document import Map, plain
from engine.providers.hosts.puppet.datatypes import DataType
from engine.providers.hosts.puppet.loader import Loader
from engine.providers.hosts.puppet.parser import parse_code
from engine.providers.hosts.puppet.values import kind_of, suggestion

NAME = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True, slots=True)
class Parameter:
    type: DataType
    default: Value
    is_sensitive: bool


@dataclass(frozen=True, slots=True)
class Parameters:
    owner: str
    """Such as `the task swap::create`."""
    declared: dict[str, Parameter]
    is_open: bool = False
    """True for a task whose metadata declares no parameters. It accepts any."""

    @classmethod
    def read(cls, owner: str, body: Map, loader: Loader, *, is_open: bool = False) -> "Parameters":
        declared = {}
        for name in body:
            if not NAME.fullmatch(name):
                raise body.error(f"`{name}` can't be a parameter's name", name, "Write it like swap_size.")
            about = body.map(name)
            type_ = loader.type(
                parse_code(str(about.typed("type", str, "Any")), about.places.get("type", about.location))
            )
            is_sensitive = about.typed("sensitive", bool, False) or type_.is_sensitive
            declared[name] = Parameter(type_, plain(about.get("default")), is_sensitive)
        return cls(owner, declared, is_open)

    def from_words(self, words: Mapping[str, str]) -> Props:
        """Parse command-line values: as JSON if that gives the declared type, and otherwise as text."""
        values: Props = dict(words)
        for name, word in words.items():
            try:
                value = orjson.loads(word)
            except orjson.JSONDecodeError:
                continue
            if name not in self.declared or self.declared[name].type.accepts(value):
                values[name] = value
        return values

    def mark_sensitive(self, given: Props) -> Props:
        """Make the values of sensitive parameters secret."""
        hidden = {name for name, each in self.declared.items() if each.is_sensitive}
        return {
            name: conceal(value) if name in hidden and value is not None and value is not UNKNOWN else value
            for name, value in given.items()
        }

    def bind(self, given: Props) -> Props:
        """Validate the values, add defaults, and make the sensitive ones secret."""
        for name in given:
            if name not in self.declared and not (self.is_open and NAME.fullmatch(name)):
                raise StackdeckError(
                    f"{self.owner} has no parameter {name}", hint=suggestion(name, self.declared)
                )
        values = dict(given)
        for name, each in self.declared.items():
            if values.get(name) is None and each.default is not None:
                values[name] = each.default
            if each.type.accepts(value := values.get(name)):
                continue
            if value is None:
                raise StackdeckError(f"{self.owner} needs the parameter {name} ({each.type.text})")
            raise StackdeckError(
                f"the parameter {name} of {self.owner} must be {each.type.text}",
                hint=f"It was given {kind_of(value)} that doesn't match this type.",
            )
        return self.mark_sensitive(values)


def with_targets(parameters: Parameters, given: Props, targets: Any) -> Props:
    """Add separately given targets to a plan's `targets` or `nodes` parameter."""
    names = [each for each in ("targets", "nodes") if each in parameters.declared]
    if len(names) != 1:
        raise StackdeckError(
            f"{parameters.owner} can't be given targets this way",
            hint="The plan needs exactly one parameter named either targets or nodes.",
        )
    if given.get(names[0]) is not None:
        raise StackdeckError(f"{parameters.owner} is given its {names[0]} twice")
    return given | {names[0]: targets}
