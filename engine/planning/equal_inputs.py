"""Finds the deleted records whose inputs may equal a new resource's, without comparing every pair."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

from engine.model.paths import PropertyPath, value_at
from engine.model.plan import Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, map_leaves, narrow_secrets, unwrap
from engine.planning.diff import changed_paths

_Leaf = tuple[PropertyPath, Hashable]


class InputIndex:
    def __init__(self, records: Iterable[Record]) -> None:
        self._of_type: dict[str, set[Urn]] = defaultdict(set)
        self._holders: dict[tuple[str, _Leaf], set[Urn]] = defaultdict(set)
        self._found: dict[tuple[str, frozenset[_Leaf]], frozenset[Urn]] = {}
        for record in records:
            self._of_type[record.urn.type].add(record.urn)
            for leaf in _known_leaves(record.inputs):
                self._holders[record.urn.type, leaf].add(record.urn)

    def candidates(self, type_: str, inputs: Props, declared: Props) -> frozenset[Urn]:
        """Find the records that have every known value of `inputs`, apart from those that a provider generated."""
        if type_ not in self._of_type:
            return frozenset()
        shared = set()
        for path, value in _known_leaves(inputs):
            if (type_, (path, value)) in self._holders:
                shared.add((path, value))
            elif unwrap(value_at(declared, path)) == value:
                return frozenset()
        key = type_, frozenset(shared)
        if key not in self._found:
            rarest, *others = sorted(
                [self._of_type[type_], *(self._holders[type_, each] for each in shared)], key=len
            )
            self._found[key] = frozenset(rarest.intersection(*others))
        return self._found[key]


def _known_leaves(value: Value, path: PropertyPath = ()) -> Iterator[_Leaf]:
    value = unwrap(value)
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _known_leaves(item, (*path, key))
    elif isinstance(value, list):
        for position, item in enumerate(value):
            yield from _known_leaves(item, (*path, position))
    elif value is not UNKNOWN:
        yield path, value


def generated_values(old: Record, new: Step) -> Iterator[tuple[str, str]]:
    """List the values that the provider generated for `new`, such as its name, each with the one that `old` has."""
    for path in changed_paths(old.inputs, new.record.inputs):
        now, before = value_at(new.record.inputs, path), value_at(old.inputs, path)
        if (
            now
            and isinstance(now, str)
            and isinstance(before, str)
            and value_at(new.declared, path) is ABSENT
        ):
            yield now, before


def with_old_values(inputs: Value, old_values: Mapping[str, str]) -> Value:
    """Copy `inputs`, with each key of `old_values` replaced by its value wherever a string holds it."""

    def restore(leaf: Value) -> Value:
        if isinstance(leaf, Secret):
            return Secret(map_leaves(leaf.value, restore))
        if isinstance(leaf, str):
            for now, before in old_values.items():
                leaf = leaf.replace(now, before)
        return leaf

    return map_leaves(inputs, restore) if old_values else inputs


def is_equal(old: Props, new: Props) -> bool:
    """Whether the inputs are equal wherever `new` is known."""
    return all(
        unwrap(value_at(new, path)) is UNKNOWN for path in changed_paths(narrow_secrets(old, new), new)
    )
