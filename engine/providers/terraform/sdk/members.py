"""What a provider's package has in it, and what Python calls each."""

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
    """Of its stub. Those of a large provider are many, so that none is too large for an editor."""
    output_name: str = ""
    """Of the function that gives a data source's result as an Output."""

    @cached_property
    def spellings(self) -> dict[str, str]:
        """By attribute. One that Python or the SDK has a use for gets an underscore at its end."""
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
    """Without the provider's own, which every type starts with."""
    words = re.findall(r"[A-Za-z0-9]+", type_)
    return words[1:] or words or ["unnamed"]


def _module(type_: str) -> str:
    return f"_{_words(type_)[0].lower()}_types"
