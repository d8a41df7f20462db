"""Pairs the resources of two stacks, and finds the names and ids that correspond in them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeAlias

from engine.model.comparison import Noise
from engine.model.parts import parts_of
from engine.model.paths import PropertyPath, value_at
from engine.model.record import Record
from engine.model.values import leaves
from engine.review.noise import Counterparts

Pair: TypeAlias = tuple[Record | None, Record | None]
_Both: TypeAlias = tuple[Record, Record]

_AUTONAMED = ("metadata", "annotations", "pulumi.com/autonamed")
_NAME_FIELD = re.compile(r"(?:name|bucket|identifier)$", re.I)
_SUFFIX = r"[-_]?[0-9a-f]{7,8}"
_ID_OUTPUTS: tuple[PropertyPath, ...] = (("metadata", "uid"), ("arn",), ("selfLink",))
# A shorter id, such as a number, could equal an unrelated value.
_MIN_ID_LENGTH = 8


def pair_resources(
    source: Sequence[Record], target: Sequence[Record], stacks: tuple[str, str]
) -> tuple[list[Pair], Counterparts]:
    """Pair records, and then their parts, by type and name. A record that one stack lacks is paired with None."""

    def names_correspond(one: Record, other: Record) -> bool:
        own = Counterparts()
        own.add(*stacks, Noise.STACK_NAME)
        own.add(_namespace(one), _namespace(other), Noise.NAMESPACE)
        return own.explain(one.urn.name, other.urn.name) is not None

    pairs = _paired(source, target, lambda each: _name_without(each, stacks), names_correspond)
    counterparts = _counterparts([(one, other) for one, other in pairs if one and other], stacks)
    for one, other in list(pairs):
        pairs += _paired(
            _parts(one),
            _parts(other),
            lambda _: "",
            lambda one, other: counterparts.explain(one.urn.name, other.urn.name) is not None,
        )
    return pairs, counterparts


def _paired(
    source: Sequence[Record],
    target: Sequence[Record],
    bucket_of: Callable[[Record], str],
    correspond: Callable[[Record, Record], bool],
) -> list[Pair]:
    """Pair equal names first. Of the rest, only records in the same bucket are tried against each other."""
    unpaired = {(each.urn.qualified_type, each.urn.name): each for each in source}
    found = [unpaired.pop((each.urn.qualified_type, each.urn.name), None) for each in target]
    buckets: dict[Hashable, list[Record]] = defaultdict(list)
    for each in unpaired.values():
        buckets[each.urn.qualified_type, bucket_of(each)].append(each)
    for at, other in enumerate(target):
        bucket = [] if found[at] else buckets[other.urn.qualified_type, bucket_of(other)]
        if one := next((each for each in bucket if correspond(each, other)), None):
            bucket.remove(one)
            found[at] = one
    return [*zip(found, target, strict=True), *((one, None) for rest in buckets.values() for one in rest)]


def _name_without(record: Record, stacks: tuple[str, str]) -> str:
    name = record.urn.name
    for word in sorted({*stacks, _namespace(record)} - {""}, key=lambda each: (-len(each), each)):
        name = name.replace(word, "")
    return name


def _parts(record: Record | None) -> list[Record]:
    return [part.as_record(record) for part in parts_of(record)] if record else []


def _namespace(record: Record) -> str:
    if record.urn.package != "kubernetes":
        return ""
    paths = ("metadata", "namespace"), ("namespace",)
    found = (value_at(props, path) for props in (record.inputs, record.outputs) for path in paths)
    return next((each for each in found if isinstance(each, str)), "")


def _counterparts(pairs: Sequence[_Both], stacks: tuple[str, str]) -> Counterparts:
    found = Counterparts()
    found.add(*stacks, Noise.STACK_NAME)
    for namespaces in _usual_namespaces(pairs):
        found.add(*namespaces, Noise.NAMESPACE)
    for one, other in pairs:
        names = _generated_names(other)
        for path, name in _generated_names(one).items():
            found.add(name, names.get(path, ""), Noise.GENERATED_NAME)
        ids = _ids(other)
        for path, id_ in _ids(one).items():
            found.add(id_, ids.get(path, ""), Noise.ID, other.urn)
    return found


def _usual_namespaces(pairs: Sequence[_Both]) -> Iterator[tuple[str, str]]:
    """Give each namespace one counterpart, so that a resource which is apart from its neighbours shows."""
    counts = Counter((_namespace(one), _namespace(other)) for one, other in pairs)
    sources, targets = {""}, {""}
    for source, target in sorted(counts, key=lambda pair: (-counts[pair], pair[0] != pair[1])):
        if source not in sources and target not in targets:
            sources.add(source)
            targets.add(target)
            yield source, target


def _generated_names(record: Record) -> dict[PropertyPath, str]:
    """Find the names that a provider made from the URN's name and a random suffix."""
    inputs = record.inputs
    if isinstance(name := value_at(inputs, ("metadata", "name")), str):
        return {("metadata", "name"): name} if value_at(inputs, _AUTONAMED) == "true" else {}
    defaults, stem = inputs.get("__defaults"), record.urn.name.lower()
    return {
        (key,): value
        for key, value in (record.outputs | inputs).items()
        if isinstance(value, str)
        and value.lower().startswith(stem)
        and re.fullmatch(_SUFFIX, value[len(stem) :])
        and (key in defaults if isinstance(defaults, list) else _NAME_FIELD.search(key))
    }


def _ids(record: Record) -> dict[PropertyPath, str]:
    """Find the ids that a provider assigned. One that the program chose is a value like any other."""
    if record.external or not record.is_physical:
        return {}
    found = {(): record.id} | {path: value_at(record.outputs, path) for path in _ID_OUTPUTS}
    given = {leaf for leaf in leaves(record.inputs) if isinstance(leaf, str)}
    return {
        path: id_
        for path, id_ in found.items()
        if isinstance(id_, str) and len(id_) >= _MIN_ID_LENGTH and id_ not in given
    }
