"""A provider's schemas. Each type is converted on first use, because AWS has 2,300."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import orjson

from engine.model.errors import StackdeckError
from engine.model.spelling import did_you_mean
from engine.providers.terraform.messages import pb

Type: TypeAlias = Any
"""In Terraform's JSON spelling: "string", ["list", "string"], ["object", {"name": "string"}]."""

_NESTINGS = {1: "single", 2: "list", 3: "set", 4: "map", 5: "group"}


@dataclass(frozen=True)
class SchemaField:
    """An attribute or a nested block."""

    type: Type
    description: str = ""
    required: bool = False
    optional: bool = False
    computed: bool = False
    sensitive: bool = False
    write_only: bool = False
    deprecated: bool = False
    inner: "Block | None" = None
    nesting: str = ""
    """How it holds objects of `inner`: single, group, list, set or map."""
    is_block: bool = False
    min_items: int = 0
    max_items: int = 0

    @property
    def is_settable(self) -> bool:
        return self.required or self.optional


@dataclass(frozen=True)
class Block:
    fields: dict[str, SchemaField] = field(default_factory=dict)
    description: str = ""
    version: int = 0

    @cached_property
    def type(self) -> Type:
        return ["object", {name: each.type for name, each in self.fields.items()}]


class Schemas:
    def __init__(self, name: str, protocol: int, data: bytes) -> None:
        self.name = name
        self.protocol = protocol
        self._whole = pb.Schemas.FromString(data)
        self._raw = {
            "resource type": {each.name: each.schema for each in self._whole.resources},
            "data source": {each.name: each.schema for each in self._whole.data_sources},
        }
        self._converted: dict[tuple[str, str], Block] = {}

    @property
    def plans_deletes(self) -> bool:
        return bool(self._whole.server.plan_destroy)

    @property
    def needs_schema_call(self) -> bool:
        """Whether a new process needs a GetProviderSchema call before it works."""
        return not self._whole.server.schema_optional

    @cached_property
    def provider(self) -> Block:
        return self._schema(self._whole.provider)

    @cached_property
    def has_meta(self) -> bool:
        return self._whole.HasField("meta") and bool(self._schema(self._whole.meta).fields)

    @property
    def resource_names(self) -> list[str]:
        return sorted(self._raw["resource type"])

    @property
    def data_source_names(self) -> list[str]:
        return sorted(self._raw["data source"])

    def resource(self, name: str) -> Block:
        return self._of("resource type", name)

    def data_source(self, name: str) -> Block:
        return self._of("data source", name)

    def _of(self, kind: str, name: str) -> Block:
        if name not in self._raw[kind]:
            raise StackdeckError(
                f"the provider {self.name} has no {kind} {name}", hint=did_you_mean(name, self._raw[kind])
            )
        if (kind, name) not in self._converted:
            self._converted[kind, name] = self._schema(self._raw[kind][name])
        return self._converted[kind, name]

    def _schema(self, data: bytes) -> Block:
        schema = pb.Schema.FromString(data)
        return self._block(schema.block, schema.version)

    def _block(self, block: Any, version: int = 0) -> Block:
        fields = dict(map(self._attribute, block.attributes))
        for each in block.blocks:
            inner, nesting = self._block(each.block), _NESTINGS[each.nesting]
            fields[each.name] = SchemaField(
                _holding(inner, nesting),
                inner.description,
                required=each.min_items > 0,
                optional=each.min_items == 0,
                deprecated=each.block.deprecated,
                inner=inner,
                nesting=nesting,
                is_block=True,
                min_items=each.min_items,
                max_items=each.max_items,
            )
        return Block(dict(sorted(fields.items())), block.description, version)

    def _attribute(self, data: bytes) -> tuple[str, SchemaField]:
        given = (pb.Attribute5 if self.protocol == 5 else pb.Attribute6).FromString(data)
        inner, nesting = None, ""
        if self.protocol == 6 and given.HasField("nested"):
            inner = Block(
                dict(sorted(map(self._attribute, given.nested.attributes), key=lambda pair: pair[0]))
            )
            nesting = _NESTINGS[given.nested.nesting]
        flags = ("description", "required", "optional", "computed", "sensitive", "write_only", "deprecated")
        type_ = _holding(inner, nesting) if inner else orjson.loads(given.type)
        return given.name, SchemaField(
            type_, inner=inner, nesting=nesting, **{name: getattr(given, name) for name in flags}
        )


def _holding(inner: Block, nesting: str) -> Type:
    return inner.type if nesting in ("single", "group") else [nesting, inner.type]
