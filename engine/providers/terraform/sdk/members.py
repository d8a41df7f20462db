"""The classes and functions of a generated package, and their Python names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from engine.providers.terraform.schema import Block, SchemaField, Schemas
from engine.providers.terraform.spelling import Names, is_name

# Parameters and members that every resource has. `id` is not among them: Pulumi's is Terraform's.
_RESERVED = {
    "resource": ("self", "resource_name", "opts", "urn", "get", "get_provider"),
    "provider": ("self", "resource_name", "opts"),
    "data source": ("opts",),
}


@dataclass(frozen=True)
class SdkMember:
    kind: Literal["resource", "provider", "data source"]
    type: str
    block: Block
    name: str
    module: str
    """The module of its stub. A large provider is split into many, so that none is too large for an editor."""
    output_name: str = ""
    """The name of the function that returns a data source's result as an Output."""

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Python names by attribute. A name reserved by Python or the SDK gets a trailing underscore."""
        usable = {name for name in self.block.fields if is_name(name) and name not in _RESERVED[self.kind]}
        found = {name: name for name in usable}
        for name in sorted(self.block.fields.keys() - usable):
            spelling = re.sub(r"^(?=\d)|[^A-Za-z0-9_]", "_", name) + "_"
            while spelling in found.values():
                spelling += "_"
            found[name] = spelling
        return found


def members_of(schemas: Schemas, names: Names) -> list[SdkMember]:
    found = [SdkMember("provider", schemas.name, schemas.provider, names.take("Provider"), "_provider")]
    for type_ in schemas.resource_names:
        name = names.take(camel(_words(type_)))
        found.append(SdkMember("resource", type_, schemas.resource(type_), name, _module(type_)))
    # The plain ones first, so that a data source called `x_output` has its own name.
    plain = {type_: names.take("_".join(["get", *_words(type_)])) for type_ in schemas.data_source_names}
    for type_, name in plain.items():
        block, output_name = schemas.data_source(type_), names.take(f"{name}_output")
        found.append(SdkMember("data source", type_, block, name, _module(type_), output_name))
    return found


def holds_secret(field: SchemaField) -> bool:
    return field.sensitive or any(map(holds_secret, field.inner.fields.values() if field.inner else ()))


def camel(words: Iterable[str]) -> str:
    name = "".join(word[:1].upper() + word[1:] for word in words)
    return name if name[:1].isalpha() else f"N{name}"


def _words(type_: str) -> list[str]:
    """Split a type name into words, dropping the provider prefix."""
    words = re.findall(r"[A-Za-z0-9]+", type_)
    return words[1:] or words or ["unnamed"]


def _module(type_: str) -> str:
    return f"_{_words(type_)[0].lower()}_types"
