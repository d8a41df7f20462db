"""Terraform's addresses of modules, resources and provider configurations. What is malformed raises ValueError."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

from engine.providers.terraform.versions import Source

Key: TypeAlias = int | str | None
"""An instance key: a number for `count`, a string for `for_each`."""

_TEXT = r'"(?:[^"\\]|\\.)*"'
_NAME = r'[^\s.\[\]"]+'
_KEY = rf"(?:\[(\d+|{_TEXT})\])?"
_MODULE = re.compile(rf"module\.({_NAME}){_KEY}(?:\.|\Z)")
# Terraform 0.12 wrote a bare name for the source. OpenTofu gives a key to an alias with `for_each`.
_PROVIDER = re.compile(rf'provider(?:\["([^"]+)"\]|\.({_NAME}))(?:\.({_NAME}){_KEY})?')
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\U([0-9a-fA-F]{8})|\\(.)|\$(\$\{)|%(%\{)")
_BUILT_IN = Source("terraform.io", "builtin", "terraform")


class AddressPart(NamedTuple):
    name: str
    key: Key = None

    def __str__(self) -> str:
        return self.name if self.key is None else f"{self.name}[{json.dumps(self.key, ensure_ascii=False)}]"


Module: TypeAlias = tuple[AddressPart, ...]
"""Empty for the root."""


def dotted(parts: tuple[AddressPart, ...]) -> str:
    return ".".join(map(str, parts))


@dataclass(frozen=True, slots=True)
class Declared:
    """A `resource` block in one instance of its module."""

    module: Module
    type: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        module, rest = _split(text)
        type_, _, name = rest.rpartition(".")
        return cls(module, type_, name)

    @property
    def in_source(self) -> tuple[str, ...]:
        """The address without module keys, which is how the state records a dependency."""
        return (*(part.name for part in self.module), self.type, self.name)

    def __str__(self) -> str:
        return "".join(f"module.{part}." for part in self.module) + f"{self.type}.{self.name}"


@dataclass(frozen=True, slots=True)
class ProviderAddress:
    source: Source
    module: Module = ()
    alias: AddressPart | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        module, rest = _split(text)
        match = _PROVIDER.fullmatch(rest)
        if match is None:
            raise ValueError(text)
        source = Source.parse((match[1] or match[2]).replace("/-/", "/hashicorp/"))
        return cls(source, module, AddressPart(match[3], _key(match[4])) if match[3] else None)

    @property
    def is_default(self) -> bool:
        return not self.module and self.alias is None

    @property
    def is_built_in(self) -> bool:
        return self.source == _BUILT_IN


def parse_module(text: str) -> Module:
    module, rest = _split(text)
    if rest:
        raise ValueError(text)
    return module


def checked_name(text: str) -> str:
    if not re.fullmatch(r"[^\s.\[\]\":$]+", text):
        raise ValueError(text)
    return text


def _split(text: str) -> tuple[Module, str]:
    parts, position = [], 0
    while match := _MODULE.match(text, position):
        parts.append(AddressPart(match[1], _key(match[2])))
        position = match.end()
    return tuple(parts), text[position:]


def _key(text: str | None) -> Key:
    if text is None:
        return None
    return int(text) if text.isdigit() else _ESCAPE.sub(_unescaped, text[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    if code := match[1] or match[2]:
        return chr(int(code, 16))
    return match[4] or match[5] or {"n": "\n", "r": "\r", "t": "\t"}.get(match[3], match[3])
