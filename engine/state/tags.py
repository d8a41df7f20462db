"""A stack's tags, in the file that Pulumi keeps beside the checkpoint. They are not state, so they need no lock."""

import re

import orjson

from engine.model.errors import StackdeckError, StoreError
from engine.state.codec import dump_json, reading
from engine.state.layout import StoreLayout
from engine.state.store import Blob, Store

_VERSION = 1
# Pulumi's limits. It refuses to update a stack whose tags break them.
_NAME = re.compile(r"[A-Za-z0-9_.:-]{1,40}")
_MAX_VALUE_BYTES = 256
_ATTEMPTS = 20


def read_tags(store: Store, layout: StoreLayout) -> dict[str, str]:
    return _parse(store.get(_key(layout)), _key(layout))


def write_tag(store: Store, layout: StoreLayout, name: str, value: str | None) -> None:
    """Set a tag, or remove it for None. Other tags that are written at the same time are kept."""
    if value is not None:
        check_tag(name, value)
    key = _key(layout)
    for _ in range(_ATTEMPTS):
        blob = store.get(key)
        old = _parse(blob, key)
        new = {each: text for each, text in (old | {name: value}).items() if text is not None}
        data = dump_json({"version": _VERSION, "tags": new}, indented=True)
        if new == old or store.put_if(key, data, blob.tag if blob else None):
            return
    raise StoreError("others keep changing the stack's tags", hint="Try again.")


def _key(layout: StoreLayout) -> str:
    return f"{layout.checkpoint_stem}.pulumi-tags"


def _parse(blob: Blob | None, key: str) -> dict[str, str]:
    if blob is None:
        return {}
    with reading(key):
        document = orjson.loads(blob.data)
        if document["version"] != _VERSION:
            raise StackdeckError(f"{key} has a format that Stackdeck doesn't know")
        return dict(sorted((document["tags"] or {}).items()))


def check_tag(name: str, value: str) -> None:
    if not _NAME.fullmatch(name):
        raise StackdeckError(
            f"{name!r} can't be a tag's name",
            hint="Use 1 to 40 letters, digits, hyphens, underscores, periods and colons.",
        )
    try:
        fits = len(value.encode()) <= _MAX_VALUE_BYTES
    except UnicodeEncodeError:
        fits = False
    if not fits:
        raise StackdeckError(f"a tag's value must be UTF-8 text of at most {_MAX_VALUE_BYTES} bytes")
