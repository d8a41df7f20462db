"""Converts a type's values and property paths between Pulumi's spelling and Terraform's."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path
from engine.model.spelling import did_you_mean
from engine.model.values import UNKNOWN, Props, Secret, Value, conceal, has_secret, has_unknown, reveal
from engine.providers.terraform.aws.table import PROVIDER_VERSION, TypeMapping
from engine.providers.terraform.schema import Block, SchemaField


@dataclass(frozen=True)
class Property:
    name: str
    attribute: str
    is_text: bool
    is_document: bool = False
    inner: "Spelling | None" = None
    """The spelling of the nested objects, if there are any."""
    holder: str = ""
    """The collection that holds them in Terraform: "list", "map", or empty."""
    is_single: bool = False
    """Whether Pulumi has a single object where Terraform has a list of one."""

    def each(self, value: Value, change: Callable[[Value, PropertyPath], Value]) -> Value:
        if self.holder == "list" and isinstance(value, list):
            return [change(item, (at,)) for at, item in enumerate(value)]
        if self.holder == "map" and isinstance(value, dict):
            return {key: change(item, (key,)) for key, item in value.items()}
        return change(value, ())

    def for_terraform(self, value: Value, path: PropertyPath) -> Value:
        if isinstance(value, Secret):
            return conceal(self.for_terraform(value.value, path))
        if self.is_document and isinstance(value, dict):
            text = UNKNOWN if has_unknown(value) else json.dumps(reveal(value), sort_keys=True)
            return Secret(text) if has_secret(value) else text
        if (inner := self.inner) is None:
            return value
        value = self.each(value, lambda item, at: inner.for_terraform(item, (*path, *at)))
        return [value] if self.is_single and isinstance(value, dict) else value

    def for_pulumi(self, value: Value) -> Value:
        if isinstance(value, Secret):
            return conceal(self.for_pulumi(value.value))
        if (inner := self.inner) is None:
            return value
        value = self.each(value, lambda item, _: inner.for_pulumi(item))
        return next(iter(value), None) if self.is_single and isinstance(value, list) else value


@dataclass(frozen=True)
class Spelling:
    properties: tuple[Property, ...]
    is_lenient: bool = False
    """Whether Terraform's names are accepted too."""

    @cached_property
    def by_name(self) -> dict[str, Property]:
        return (self.by_attribute if self.is_lenient else {}) | {each.name: each for each in self.properties}

    @cached_property
    def by_attribute(self) -> dict[str, Property]:
        return {each.attribute: each for each in self.properties}

    def for_terraform(self, value: Value, path: PropertyPath = ()) -> Value:
        """Convert to Terraform's spelling. A value that is not an object is left for schema validation to reject."""
        if isinstance(value, Secret):
            return conceal(self.for_terraform(value.value, path))
        if not isinstance(value, dict):
            return value
        converted = {}
        for name, item in value.items():
            if each := self.by_name.get(name):
                converted[each.attribute] = each.for_terraform(item, (*path, name))
            elif not name.startswith("__") and item is not None:
                raise StackdeckError(
                    f"{format_path((*path, name))} has no counterpart in Terraform's provider aws {PROVIDER_VERSION}",
                    hint=did_you_mean(name, self.by_name),
                )
        return converted

    def for_pulumi(self, value: Value) -> Value:
        if isinstance(value, Secret):
            return conceal(self.for_pulumi(value.value))
        if not isinstance(value, dict):
            return value
        known = ((self.by_attribute.get(attribute), item) for attribute, item in value.items())
        return {each.name: each.for_pulumi(item) for each, item in known if each}

    def terraform_path(self, path: PropertyPath) -> PropertyPath:
        each = self.by_name.get(str(path[0])) if path else None
        if each is None or each.inner is None:
            return (each.attribute, *path[1:]) if each else path
        place, rest = _split(path[1:], bool(each.holder) and not each.is_single)
        return each.attribute, *((0,) if each.is_single and rest else place), *each.inner.terraform_path(rest)

    def pulumi_path(self, path: PropertyPath) -> PropertyPath:
        each = self.by_attribute.get(str(path[0])) if path else None
        if each is None or each.inner is None:
            return (each.name, *path[1:]) if each else path
        place, rest = _split(path[1:], bool(each.holder))
        return each.name, *(() if each.is_single else place), *each.inner.pulumi_path(rest)


def _split(path: PropertyPath, has_place: bool) -> tuple[PropertyPath, PropertyPath]:
    return (path[:1], path[1:]) if has_place else ((), path)


def spelling_of(block: Block, entry: TypeMapping, *, is_lenient: bool = False) -> Spelling:
    def of_fields(fields: Props, prefix: str) -> Spelling:
        return Spelling(tuple(of_field(prefix + name, field) for name, field in fields.items()), is_lenient)

    def of_field(dotted: str, field: SchemaField) -> Property:
        attribute = dotted.rpartition(".")[2]
        name = entry.renamed.get(dotted) or camel_case(attribute)
        kind, content = ("", field.type) if isinstance(field.type, str) else field.type[:2]
        holder = {"list": "list", "set": "list", "map": "map"}.get(kind, "")
        item = content if holder else field.type
        if isinstance(item, str) or item[0] != "object":
            return Property(name, attribute, field.type == "string", dotted in entry.documents)
        fields = (
            field.inner.fields if field.inner else {key: SchemaField(each) for key, each in item[1].items()}
        )
        is_single = field.max_items == 1 or dotted in entry.single
        return Property(name, attribute, False, False, of_fields(fields, f"{dotted}."), holder, is_single)

    return of_fields(block.fields, "")


def camel_case(attribute: str) -> str:
    first, *rest = attribute.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)
