"""Finds the stacks of a store that refer to one stack. It decrypts nothing, and every call blocks."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath
from engine.model.readers import Reader, Readers, all_names, names_read
from engine.model.record import Record
from engine.model.references import STACK_REFERENCE, StackName
from engine.model.values import Value, leaves
from engine.state.checkpoint import SUFFIXES, Checkpoint, decompress
from engine.state.codec import Codec, Json, reading
from engine.state.layout import StoreLayout
from engine.state.store import Store
from engine.support.parallel import run_parallel

_CHECKPOINTS = ".pulumi/stacks"
# A shorter value, such as a count, may be in a resource by chance.
_MIN_HELD_LENGTH = 4


def find_readers(store: Store, producer: StoreLayout) -> Readers:
    """Read the other stacks' checkpoints. What a running update has not yet written there is not seen."""
    try:
        keys = _other_checkpoints(store, producer)
    except StackdeckError as error:
        return Readers(listing_error=error.diagnostic.message)
    return collect_readers({name: partial(_reader, store, key, producer) for name, key in keys.items()})


def collect_readers(reads: Mapping[str, Callable[[], Reader | None]]) -> Readers:
    """Call each stack's function, which returns None if that stack is not a reader."""

    def attempt(read: Callable[[], Reader | None]) -> Reader | StackdeckError | None:
        try:
            return read()
        except StackdeckError as error:
            return error

    found = dict(zip(reads, run_parallel(partial(attempt, each) for each in reads.values()), strict=True))
    return Readers(
        tuple(
            sorted((each for each in found.values() if isinstance(each, Reader)), key=lambda each: each.stack)
        ),
        {name: each.diagnostic.message for name, each in found.items() if isinstance(each, StackdeckError)},
    )


def _other_checkpoints(store: Store, producer: StoreLayout) -> dict[str, str]:
    """Map each stack's path to its checkpoint's key. Of several compressions the newest is used."""
    listing = store.listing(_CHECKPOINTS)
    keys: dict[str, str] = {}
    for key, time in listing.items():
        stem = next((key.removesuffix(end) for end in SUFFIXES if key.endswith(end)), None)
        if stem is None or stem == producer.checkpoint_stem:
            continue
        name = stem.removeprefix(f"{_CHECKPOINTS}/")
        if name.count("/") == (0 if producer.flat else 1) and (
            name not in keys or time >= listing[keys[name]]
        ):
            keys[name] = key
    return keys


def _reader(store: Store, key: str, producer: StoreLayout) -> Reader | None:
    if (blob := store.get(key)) is None:
        return None
    stack = next(key.removesuffix(end) for end in SUFFIXES if key.endswith(end)).rpartition("/")[2]
    return reader_in(blob.data, key, stack, producer.stack, partial(_refers_to, producer))


def reader_in(
    data: bytes,
    key: str,
    stack: str,
    producer: str,
    is_producer: Callable[[str, str], bool],
    *,
    with_service: bool = False,
) -> Reader | None:
    """Search the checkpoint of `stack`. `is_producer` takes a reference's name and the project that has it."""
    with reading(key):
        data = decompress(data, key)
        if _cannot_refer(data, producer):
            return None
        checkpoint = Checkpoint.parse(data, key, with_service=with_service)
        resources, codec = checkpoint.deployment.get("resources") or [], Codec(None)
        references = [codec.read_record(each) for each in resources if each["type"] == STACK_REFERENCE]
        references = [
            each for each in references if not each.pending_delete and is_producer(each.id, each.urn.project)
        ]
        if not references:
            return None
        held = frozenset(path for each in references for path in _held(each, resources))
    return Reader(StackName(references[0].urn.project, stack), all_names(map(names_read, references)), held)


def _cannot_refer(data: bytes, stack: str) -> bool:
    """Whether the bytes show, without parsing, that a checkpoint has no reference to a stack of this name."""
    is_whole = json.detect_encoding(data) == "utf-8" and data[-16:].rstrip().endswith(b"}")
    return is_whole and (STACK_REFERENCE.encode() not in data or f'{stack}"'.encode() not in data)


def _refers_to(producer: StoreLayout, reference: str, project: str) -> bool:
    name = StackName.referenced(reference, project)
    if name is None:
        return False
    return name.stack == producer.stack and (producer.flat or name.project == producer.project)


def _held(reference: Record, resources: list[Json]) -> Iterator[PropertyPath]:
    """Yield each place in the reference's outputs whose value is in an input that depends on the reference."""
    inputs = [value for each in resources for value in _dependent_inputs(each, reference.urn)]
    text = "\0".join({str(leaf) for leaf in leaves(inputs)})
    for path, value in _texts((), reference.outputs.get("outputs")):
        # As a whole word: the namespace `shop` is not in `shop-data`, but a domain is in a host name.
        if path and value in text and re.search(rf"(?<![\w-]){re.escape(value)}(?![\w-])", text):
            yield path


def _dependent_inputs(resource: Json, urn: str) -> list[Value]:
    inputs, by_property = resource.get("inputs") or {}, resource.get("propertyDependencies")
    if by_property:
        return [inputs.get(name) for name, urns in by_property.items() if urn in (urns or ())]
    return [inputs] if urn in (resource.get("dependencies") or ()) else []


def _texts(path: PropertyPath, value: Value) -> Iterator[tuple[PropertyPath, str]]:
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts((*path, part), item)
    elif type(value) in (str, int, float) and len(str(value)) >= _MIN_HELD_LENGTH:
        yield path, str(value)
