"""Infers references between resources. A state has only the resulting values, so an ambiguous one stays a literal."""

import re
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass

from engine.model.plugin import NO_IDS
from engine.model.record import Record
from engine.model.values import Secret, Value, leaves, reveal, unwrap
from engine.providers.terraform.spelling import is_name
from engine.providers.terraform.tfstate.addresses import Declared
from engine.providers.terraform.tfstate.file import Instance
from engine.providers.terraform.tfstate.secrecy import MIN_SECRET_LENGTH

# The attributes whose values are searched for inside longer strings.
_ID_ATTRIBUTES = ("arn", "id")
_ENDING = re.compile(r"(_(id|name|arn))?s?$")


@dataclass(frozen=True, slots=True)
class AttributeReference:
    instance: Instance
    attribute: str


@dataclass(frozen=True, slots=True)
class Joined:
    """Text with references in it."""

    parts: tuple[str | AttributeReference, ...]


def references_in(value: Value) -> list[AttributeReference]:
    parts = (part for leaf in leaves(value) for part in (leaf.parts if isinstance(leaf, Joined) else [leaf]))
    return [part for part in parts if isinstance(part, AttributeReference)]


class ReferenceFinder:
    def __init__(self, records: Mapping[Instance, Record], *, lenient: bool = False) -> None:
        """With `lenient`, values that the user chose count as if the provider had generated them."""
        self._generated: dict[Value, list[AttributeReference]] = defaultdict(list)
        """References by provider-generated value. A secret matches only a secret."""
        self._named: dict[Value, list[AttributeReference]] = defaultdict(list)
        """References by user-chosen id."""
        for instance, record in records.items():
            chosen = set() if lenient else set(leaves(reveal(record.inputs)))
            for name, value in () if instance.deposed else record.outputs.items():
                text = unwrap(value)
                if not isinstance(text, str) or text in NO_IDS or not is_name(name) or name == "urn":
                    continue
                if text not in chosen and len(text) >= MIN_SECRET_LENGTH:
                    self._generated[value].append(AttributeReference(instance, name))
                elif name == "id":
                    self._named[value].append(AttributeReference(instance, name))
        self._ids = [
            text
            for text, found in sorted(self._generated.items(), key=lambda pair: -len(unwrap(pair[0])))
            if isinstance(text, str) and any(each.attribute in _ID_ATTRIBUTES for each in found)
        ]

    def with_references(self, value: Value, name: str, among: Container[Declared]) -> Value:
        """Copy the value of the attribute `name`, with references to the instances of the blocks `among`."""
        if isinstance(value, dict):
            return {key: self.with_references(item, key, among) for key, item in value.items()}
        if isinstance(value, list):
            return [self.with_references(item, name, among) for item in value]
        if not isinstance(unwrap(value), str):
            return value
        whole = self._producer(value, name, among) or self._by_chosen_id(value, name, among)
        # The rest of a secret may be as secret as the part that is known, so it isn't taken apart.
        return whole or (value if isinstance(value, Secret) else self._joined(value, among))

    def _producer(self, value: Value, name: str, among: Container[Declared]) -> AttributeReference | None:
        found = [each for each in self._generated.get(value, ()) if each.instance.declared in among]
        # Prefer the resource whose id it is. Others may only repeat it, as an instance does with its subnet's id.
        owners = {each.instance for each in found if each.attribute in _ID_ATTRIBUTES}
        found = [each for each in found if each.instance in owners or not owners]
        if len({each.instance for each in found}) != 1:
            return None
        return min(
            found,
            key=lambda each: (
                not name.removesuffix("s").endswith(each.attribute),
                each.attribute not in _ID_ATTRIBUTES,
                each.attribute,
            ),
        )

    def _by_chosen_id(self, value: Value, name: str, among: Container[Declared]) -> AttributeReference | None:
        """Match a user-chosen id. Names like "web" are common, so the attribute must name the type, as `role` does."""
        kind = f"_{_ENDING.sub('', name, count=1)}"
        found = [
            each
            for each in self._named.get(value, ())
            if each.instance.declared in among
            and each.instance.declared.type.removesuffix("s").endswith(kind)
        ]
        return found[0] if len(found) == 1 else None

    def _joined(self, text: str, among: Container[Declared]) -> str | Joined:
        inside = {each: self._producer(each, "", among) for each in self._ids if each in text}
        known = {each: found for each, found in inside.items() if found}
        if not known:
            return text
        pieces = re.split(rf"(?<![\w-])({'|'.join(map(re.escape, known))})(?![\w-])", text)
        parts = tuple(known[piece] if at % 2 else piece for at, piece in enumerate(pieces) if piece)
        return Joined(parts) if len(pieces) > 1 else text
