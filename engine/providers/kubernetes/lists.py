"""`*List` resources: several objects as one resource. Each is treated as it would be on its own.

Items are told apart by kind, namespace and name, so their order is no change. The outputs hold each item's own,
its inputs among them. After a failure they therefore say what was really written, whatever the list's inputs are.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from engine.model.drift import Drift, FieldDrift
from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.model.parts import PARTS, Part
from engine.model.paths import format_path, overlaps, parse_path
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, conceal, has_unknown, unwrap
from engine.planning.diff import Diff, changed_paths
from engine.providers.base.provider import (
    CreateResult,
    ObjectCache,
    PreviewResult,
    Progress,
    Provider,
    ReadResult,
)
from engine.providers.kubernetes import manifest
from engine.providers.kubernetes.concurrency import gather_all
from engine.providers.kubernetes.conflicts import ConflictError
from engine.providers.kubernetes.manifest import NAME, NAMESPACE, Address, field
from engine.providers.kubernetes.outputs import MANAGER
from engine.providers.kubernetes.provider import KubernetesProvider

_POSITION = "position"


def is_list(urn: Urn, inputs: Props) -> bool:
    """A custom resource's kind may end in "List" too."""
    if not urn.kind.endswith("List"):
        return False
    is_built_in = bool(Address.of(Record(urn)).built_in_kind) if urn.type.count(":") == 2 else False
    return is_built_in or ("items" in inputs and not field(inputs, *NAME))


def written_items(record: Record) -> list[Record]:
    """Return the items that the state records as written, each as a resource of its own."""
    listed = unwrap(record.outputs.get("items"))
    written = (each for each in (listed if isinstance(listed, list) else ()) if "__inputs" in each)
    return [
        _placed(replace(_record(record, each["__inputs"], each), outputs=each), record, at)
        for at, each in enumerate(written)
    ]


class Lists(Provider):
    def __init__(self, objects: KubernetesProvider) -> None:
        self._objects = objects

    async def check(self, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
        items = unwrap(inputs.get("items", []))
        if items is UNKNOWN:
            return inputs
        if not isinstance(items, list) or not all(
            each is UNKNOWN or isinstance(unwrap(each), dict) for each in items
        ):
            raise StackdeckError("items must be a list of objects")
        checked, seen = [], set()
        for position, item in enumerate(items):
            item = _opened(conceal(item) if isinstance(inputs.get("items"), Secret) else item)
            if item is not UNKNOWN:
                with _about(f"items[{position}]"):
                    if not field(item, *NAME):
                        raise StackdeckError("an item of a list needs a metadata.name")
                    item = await self._objects.check(_record(Record(urn), item).urn, item, None, seed)
                    if (key := self._objects.identity(_record(Record(urn), item))) and key in seen:
                        raise StackdeckError(f"{field(item, *NAME)} is in the list twice")
                    seen.add(key)
            checked.append(item)
        return inputs | {"items": checked}

    async def diff(self, old: Record, new: Record) -> Diff:
        changed = changed_paths(old.inputs, new.inputs)
        had, wanted = await self._written(old), self._declared(new)
        if wanted is None:
            return Diff(changed, delete_first=True)
        diffs = {}
        for position, (key, item) in enumerate(wanted.items()):
            if key in had:
                with _about_item(item):
                    diffs[position] = await self._objects.diff(had[key], replace(item, id=had[key].id))
        if had.keys() == wanted.keys() and not any(each.changed or each.replaces for each in diffs.values()):
            return Diff(delete_first=True)
        return Diff(
            changed or (("items",),),
            replaces=tuple(f"items[{at}].{why}" for at, each in diffs.items() for why in each.replaces),
            uncertain=all(each.uncertain for each in diffs.values() if each.replaces),
            delete_first=True,
            notes=tuple(f"items[{at}]: {note}" for at, each in diffs.items() for note in each.notes),
            refusal="; ".join(f"items[{at}]: {each.refusal}" for at, each in diffs.items() if each.refusal),
        )

    async def prepare_create(self, new: Record, seed: str) -> Record:
        mark = manifest.suffix(seed, "manager")
        return replace(
            new, id=f"{new.urn.kind.lower()}-{mark}", outputs={MANAGER: f"pulumi-kubernetes-{mark}"}
        )

    async def preview(self, new: Record, old: Record | None, *, vacated: bool = False) -> PreviewResult:
        new = replace(new, outputs=(old or new).outputs)
        had, wanted = await self._written(old) if old else {}, self._declared(new)
        if wanted is None:
            note = "not checked by the server: its items are not known yet"
            return PreviewResult(self._outputs(new, []) | {"items": UNKNOWN, PARTS: UNKNOWN}, (note,))

        async def one(key: Hashable, item: Record) -> PreviewResult:
            with _about_item(item):
                return await self._objects.preview(item, had.get(key), vacated=vacated)

        previews = await gather_all(one(key, item) for key, item in wanted.items())
        items = [
            replace(item, outputs=each.outputs) for item, each in zip(wanted.values(), previews, strict=True)
        ]
        notes = dict.fromkeys(note for each in previews for note in each.notes)
        return PreviewResult(
            self._outputs(new, items), tuple(notes), next((f.lacks for f in previews if f.lacks), None)
        )

    async def create(self, new: Record, progress: Progress) -> CreateResult:
        return CreateResult(new.id, await self._reconcile(new, {}, progress))

    async def update(self, old: Record, new: Record, progress: Progress) -> Props:
        return await self._reconcile(replace(new, outputs=old.outputs), await self._written(old), progress)

    async def _reconcile(self, new: Record, had: dict[Hashable, Record], progress: Progress) -> Props:
        """Write the items concurrently, since one may wait for another. Then delete those that were removed."""
        wanted, now = self._declared(new) or {}, dict(had)
        if had and wanted.keys() - had.keys():
            # Should the update be killed, the new inputs say which objects to look for.
            await progress.written(new.id, self._outputs(new, now.values()))

        async def write(key: Hashable, item: Record) -> None:
            its = _ItemProgress(progress, item, now, key)
            with _about_item(item):
                before = had.get(key)
                if before and await self._objects.connection.live(before) is None:
                    # It stays missing, unless the edit is to this very item.
                    if before.inputs == item.inputs:
                        return
                    before = None
                if before is None:
                    made = await self._objects.create(item, its)
                    await its.written(made.id, made.outputs)
                else:
                    await its.written(before.id, await self._objects.update(before, item, its))

        try:
            await gather_all(write(key, item) for key, item in wanted.items())
            await self._remove({key: item for key, item in had.items() if key not in wanted}, now, progress)
        except StackdeckError:
            if now:
                await progress.written(new.id, self._outputs(new, now.values()))
            raise
        return self._outputs(new, [now[key] for key in wanted])

    async def delete(self, old: Record, progress: Progress) -> None:
        had = await self._written(old)
        await self._remove(had, dict(had), progress)

    async def _remove(
        self, going: dict[Hashable, Record], now: dict[Hashable, Record], progress: Progress
    ) -> None:
        async def remove(key: Hashable, item: Record) -> None:
            with _about_item(item):
                await self._objects.delete(item, _ItemProgress(progress, item, now, key))
            del now[key]

        await gather_all(remove(key, item) for key, item in going.items())

    async def read(self, record: Record) -> ReadResult | None:
        if not record.inputs:
            raise StackdeckError(
                "a list is not an object in the cluster", hint="Read or import each of its items."
            )
        written = await self._written(record)
        # In the order of the inputs, which may have changed without a write.
        had = [written[key] for key in (self._declared(record) or {}) | written if key in written]
        read = zip(had, await gather_all(map(self._objects.read, had)), strict=True)
        items = [replace(item, inputs=found.inputs, outputs=found.outputs) for item, found in read if found]
        if not items and record.inputs.get("items"):
            return None
        inputs = record.inputs | {"items": [each.inputs for each in items]}
        return ReadResult(record.id, inputs, self._outputs(record, items), ours=True)

    async def find_drift(
        self, records: Sequence[Record], cache: ObjectCache | None
    ) -> Sequence[Drift] | None:
        found = []
        for record in records:
            items = written_items(record)
            places = {each.urn: (("items", at), each) for at, each in enumerate(items)}
            fields = []
            for drift in await self._objects.find_drift(items, cache) or ():
                place, item = places[drift.urn]
                fields += [each.inside(place) for each in drift.fields]
                if drift.missing:
                    fields.append(FieldDrift(format_path(place), item.inputs, ABSENT, ""))
            if fields:
                found.append(Drift(record.urn, tuple(fields)))
        return found

    def supplies(self, record: Record) -> Collection[Hashable]:
        return [
            each for item in (self._declared(record) or {}).values() for each in self._objects.supplies(item)
        ]

    def holds_data(self, record: Record) -> bool:
        return any(map(self._objects.holds_data, written_items(record)))

    def _declared(self, record: Record) -> dict[Hashable, Record] | None:
        """Return the declared items by identity, or None while their names are unknown."""
        items = unwrap(record.inputs.get("items", []))
        if items is UNKNOWN or any(item is UNKNOWN for item in items):
            return None
        records = [_placed(_record(record, item), record, at) for at, item in enumerate(items)]
        return (
            {self._objects.identity(each): each for each in records}
            if all(each.id for each in records)
            else None
        )

    async def _written(self, record: Record) -> dict[Hashable, Record]:
        """Return the written items by identity, including any that a killed update created but didn't record."""
        found = {self._objects.identity(each): each for each in written_items(record)}
        for key, item in (self._declared(record) or {}).items() if self._objects.settings.known else ():
            if key not in found and (live := await self._objects.read(item)) and live.ours:
                found[key] = replace(item, outputs=live.outputs)
        return found

    def _outputs(self, whole: Record, items: Iterable[Record]) -> Props:
        items = list(items)
        parts = [Part(each.urn.type, each.id, each.inputs, self._objects.holds_data(each)) for each in items]
        return {key: item for key, item in whole.inputs.items() if key != "items"} | {
            "items": [each.outputs for each in items],
            PARTS: [each.as_value() for each in parts],
            MANAGER: whole.outputs.get(MANAGER),
        }


class _ItemProgress(Progress):
    def __init__(self, whole: Progress, item: Record, now: dict[Hashable, Record], key: Hashable) -> None:
        self._whole = whole
        self._item = item
        self._now = now
        self._key = key

    def waiting(self, status: str) -> None:
        self._whole.waiting(f"{_label(self._item)}: {status}")

    async def written(self, id_: str, outputs: Props) -> None:
        self._now[self._key] = replace(self._item, id=id_, outputs=outputs)


def _record(whole: Record, inputs: Props, live: Props | None = None) -> Record:
    """Return an item as a resource of its own. Its id is empty while its name is unknown."""
    own = Address.of(whole)
    version, kind = (field(inputs, name) for name in ("apiVersion", "kind"))
    version = version if isinstance(version, str) else own.api_version
    kind = kind if isinstance(kind, str) else own.kind.removesuffix("List")
    name, namespace = field(live or inputs, *NAME), field(live or inputs, *NAMESPACE) or ""
    id_ = "" if has_unknown([name, namespace]) else Address("", "", namespace, name).id
    type_ = f"kubernetes:{version if '/' in version else f'core/{version}'}:{kind}"
    urn = Urn.of(whole.urn.stack, whole.urn.project, type_, f"{whole.urn.name}:{id_}", whole.urn)
    return Record(urn, True, id_, inputs, {MANAGER: whole.outputs.get(MANAGER)}, timeouts=whole.timeouts)


def _placed(item: Record, whole: Record, position: int) -> Record:
    """Give an item its position, and the part of the list's ignore_changes that applies to it."""
    patterns = (each for each in map(parse_path, whole.ignore_changes) if overlaps(each, ("items", position)))
    ignored = tuple(format_path(each[2:]) or "*" for each in patterns)
    return replace(item, ignore_changes=ignored, extra={_POSITION: position})


def _opened(item: Value) -> Value:
    """Turn an item that is one secret into a map of secrets. The fields that identify it can't be secret."""
    if not isinstance(item, Secret) or item.value is UNKNOWN:
        return unwrap(item)
    opened = {}
    for key, value in item.value.items():
        if key not in ("apiVersion", "kind", "metadata", "name", "namespace"):
            opened[key] = conceal(value)
        else:
            opened[key] = _opened(conceal(value)) if isinstance(value, dict) else value
    return opened


def _label(item: Record) -> str:
    return f"{item.urn.kind} {Address.of(item).name}"


@contextmanager
def _about(label: str) -> Iterator[None]:
    try:
        yield
    except StackdeckError as error:
        kind = OutcomeUnknownError if isinstance(error, OutcomeUnknownError) else StackdeckError
        raise kind(f"{label}: {error.diagnostic.message}", hint=error.diagnostic.hint) from error


@contextmanager
def _about_item(item: Record) -> Iterator[None]:
    with _about(_label(item)):
        try:
            yield
        except ConflictError as error:
            raise ConflictError(error.conflicts, f"items[{item.extra[_POSITION]}].") from error
