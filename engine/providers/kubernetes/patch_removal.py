"""Removes the fields that a deleted `*Patch` resource has set."""

from collections.abc import Collection
from contextlib import suppress

from engine.kube.client import ApiError, KubeClient, Object
from engine.model.errors import StackdeckError
from engine.model.paths import parse_path, with_value
from engine.model.values import ABSENT
from engine.providers.kubernetes import ownership

_ATTEMPTS = 3


async def release_fields(api: KubeClient, path: str, manager: str) -> list[str]:
    """Remove the fields that only `manager` has set. Return those that stay because the object requires them."""
    needed: list[str] = []
    for attempt in range(_ATTEMPTS + 1):
        live = await api.get(path)
        if live is None or not any(
            ownership.is_applied_by(each, manager) for each in ownership.entries(live)
        ):
            break
        try:
            await api.apply(path, ownership.empty_apply(live), manager, force=False, dry_run=False)
            break
        except ApiError as error:
            if error.code != 422 or attempt == _ATTEMPTS:
                raise
            fields = [cause["field"] for cause in error.causes if cause.get("field")]
        # The server's error may not name the missing field. On the last attempt, every field stays.
        is_last = attempt == _ATTEMPTS - 1
        needed = ["every field that the patch set"] if is_last else [*needed, *fields]
        await _disown(api, path, manager, None if is_last else fields)
    return list(dict.fromkeys(needed))


async def _disown(api: KubeClient, path: str, manager: str, fields: Collection[str] | None) -> None:
    def entries(live: Object) -> list[Object]:
        rest = {} if fields is None else live
        for name in fields or ():
            with suppress(StackdeckError):
                rest = with_value(rest, parse_path(name), ABSENT)
        kept = []
        for entry in ownership.entries(live):
            if not ownership.is_applied_by(entry, manager):
                kept.append(entry)
            elif staying := rest and ownership.split(entry.get("fieldsV1") or {}, live, rest)[0]:
                kept.append(entry | {"fieldsV1": staying})
        return kept

    await ownership.rewrite(api, path, manager, entries)
