"""Property values: JSON, plus secrets and values that are not known yet.

Maps and lists are plain `dict` and `list`, shared freely between records, so nothing may change one in place.
Assets, archives and resource references stay in Pulumi's own form: a map with the `SIGNATURE` key.
"""

import enum
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import orjson

from engine.model import deep_json

# None, bool, int, float, str, list[Value], Props, Secret or UNKNOWN.
Value: TypeAlias = Any
Props: TypeAlias = dict[str, Value]

SIGNATURE: Final = "4dabf18193072939515e22adb298388d"
SECRET_SIGNATURE: Final = "1b47061264138c4ac30d75fd1eb44270"
ASSET_SIGNATURE: Final = "c44067f5952c0a294b673a41bacd8c17"
ARCHIVE_SIGNATURE: Final = "0def7320c3a5731c473e5ecbe6d01bc7"
REFERENCE_SIGNATURE: Final = "5cf8f73096256a8f31e491e813e4eb8e"
UNKNOWN_TEXT: Final = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"

MASK: Final = "[secret]"

MAX_NESTING: Final = 320
"""The deepest value that a program or a plugin may send."""
# A walk over a value takes several frames for each level, and Python's default allows only 1,000 in all.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 8 * MAX_NESTING))


class Marker(enum.Enum):
    UNKNOWN = "known after the update"
    ABSENT = "absent"

    def __repr__(self) -> str:
        return self.name


UNKNOWN: Final = Marker.UNKNOWN
# What a look-up gives for a missing key. It is never stored in a value.
ABSENT: Final = Marker.ABSENT


@dataclass(frozen=True, slots=True, repr=False)
class Secret:
    """A value that is stored encrypted and shown masked, even by `repr`."""

    value: Value

    def __repr__(self) -> str:
        return MASK


def conceal(value: Value) -> Secret:
    """Make the whole of `value` one secret."""
    return Secret(reveal(value))


def unwrap(value: Value) -> Value:
    """Return the content of `value` if it is a secret, and otherwise `value`."""
    return value.value if isinstance(value, Secret) else value


def map_leaves(value: Value, change: Callable[[Value], Value]) -> Value:
    """Copy `value` with each leaf changed. A secret counts as one leaf."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)


def leaves(value: Value) -> Iterator[Value]:
    """Every leaf of `value`. A secret counts as one leaf."""
    todo = [value]
    while todo:
        item = todo.pop()
        if isinstance(item, dict):
            todo.extend(item.values())
        elif isinstance(item, list):
            todo.extend(item)
        else:
            yield item


def reveal(value: Value) -> Value:
    """Copy `value` with every secret in the clear."""
    return map_leaves(value, lambda leaf: reveal(leaf.value) if isinstance(leaf, Secret) else leaf)


def masked(value: Value) -> Value:
    """Copy `value` as plain JSON for people and scripts: secrets masked, unknowns in Pulumi's spelling."""
    return map_leaves(value, _masked_leaf)


def _masked_leaf(leaf: Value) -> Value:
    if isinstance(leaf, Secret):
        return MASK
    return UNKNOWN_TEXT if leaf is UNKNOWN else leaf


def merged(weak: Props, strong: Props) -> Props:
    """Merge two maps at every depth. Any other value in `strong` replaces the one in `weak`."""
    return weak | {
        key: merged(weak[key], each) if isinstance(each, dict) and isinstance(weak.get(key), dict) else each
        for key, each in strong.items()
    }


def fingerprint(value: Value) -> bytes:
    """Return bytes that are equal for equal values. They hold secrets in the clear, so keep them in memory."""
    return deep_json.dumps(masked(reveal(value)), option=orjson.OPT_SORT_KEYS)


def plain_json(value: Value, *, sort: bool = False) -> bytes | None:
    """Encode `value` as JSON, or return None if it may hold a secret. It is fifty times as fast as a walk."""
    option = orjson.OPT_PASSTHROUGH_DATACLASS | (orjson.OPT_SORT_KEYS if sort else 0)
    try:
        return orjson.dumps(value, option=option)
    except TypeError:
        return None


def may_hold(value: Value, text: str) -> bool:
    """False only if no key or leaf of `value` holds this ASCII text."""
    encoded = plain_json(value)
    return encoded is None or text.encode() in encoded


def is_secure(value: Value) -> bool:
    """Whether `value` is a secret as files hold it: `{secure: ciphertext}`."""
    return isinstance(value, dict) and len(value) == 1 and isinstance(value.get("secure"), str)


def has_secret(value: Value) -> bool:
    return plain_json(value) is None and any(isinstance(leaf, Secret) for leaf in leaves(value))


def has_unknown(value: Value) -> bool:
    return may_hold(value, UNKNOWN.value) and any(
        leaf is UNKNOWN or (isinstance(leaf, Secret) and has_unknown(leaf.value)) for leaf in leaves(value)
    )


def signature(value: Value) -> str | None:
    """Which of Pulumi's special maps `value` is, if any."""
    return value.get(SIGNATURE) if isinstance(value, dict) else None


def is_asset(value: Value) -> bool:
    """Whether `value` is an asset or an archive."""
    return signature(value) in (ASSET_SIGNATURE, ARCHIVE_SIGNATURE)


def carry_secrets(target: Value, source: Value) -> Value:
    """Copy `target`, making each value secret where `source` has a secret."""
    if isinstance(source, Secret):
        return conceal(target)
    if isinstance(target, dict) and isinstance(source, dict):
        return {
            key: carry_secrets(item, source[key]) if key in source else item for key, item in target.items()
        }
    if isinstance(target, list) and isinstance(source, list) and _aligned(target, source):
        return [carry_secrets(item, origin) for item, origin in zip(target, source, strict=True)]
    # It has another shape, or entries were added, dropped or moved: position no longer says where the secret is.
    is_empty = target is None or target is UNKNOWN or target is ABSENT
    return conceal(target) if not is_empty and has_secret(source) else target


def narrow_secrets(old: Value, new: Value) -> Value:
    """Copy `old`, with a secret map or list opened down to the secrets that `new` has inside it.

    Pulumi's providers conceal a whole list for one secret in it, which is no difference from concealing the leaf.
    """
    if isinstance(old, Secret):
        is_wider = isinstance(new, dict | list) and has_secret(new)
        return carry_secrets(reveal(old), new) if is_wider else old
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: narrow_secrets(item, new.get(key)) for key, item in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(narrow_secrets, old, new))
    return old


def _aligned(target: list[Value], source: list[Value]) -> bool:
    return len(target) == len(source) and all(
        reveal(item.get("name")) == reveal(origin.get("name"))
        for item, origin in zip(target, source, strict=True)
        if isinstance(item, dict) and isinstance(origin, dict) and "name" in origin
    )
