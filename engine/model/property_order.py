"""Which properties people are shown, and in what order."""

from collections.abc import Iterable

from engine.model.parts import PARTS, PARTS_BEFORE
from engine.model.plan import BEFORE, RESOLVED

_PRIVATE_AT_ANY_DEPTH = {"__defaults"}
_PRIVATE = {
    *_PRIVATE_AT_ANY_DEPTH,
    "__inputs",
    "__initialApiVersion",
    "__fieldManager",
    "__internal",
    "__drifted",
    "__terraform",
    "__meta",
    "__pulumi_raw_state_delta",
    PARTS,
    PARTS_BEFORE,
    BEFORE,
    RESOLVED,
}
_FIRST = {key: at for at, key in enumerate(("apiVersion", "kind", "name", "namespace", "metadata", "image"))}


def in_reading_order(keys: Iterable[str], *, is_nested: bool = False) -> list[str]:
    """Sort keys for display, identifying fields first, and drop providers' private keys.

    The protocol does not preserve the order of keys.
    """
    private = _PRIVATE_AT_ANY_DEPTH if is_nested else _PRIVATE
    shown = (key for key in keys if key not in private)
    return sorted(shown, key=lambda key: (_FIRST.get(key, len(_FIRST)), key))
