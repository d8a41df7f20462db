"""The stack outputs that the program exported from `unsecret`, which are not searched for known secrets.

The root record keeps their names, so that a command which doesn't run the program leaves them plain too.
"""

from collections.abc import Iterable
from dataclasses import replace

from engine.model.record import Record

_KEY = "revealedOutputs"


def revealed_outputs(records: Iterable[Record]) -> frozenset[str]:
    """Return the names that the root among `records` has."""
    names = next((each.extra.get(_KEY) for each in records if each.urn.is_root), None)
    return (
        frozenset(name for name in names if isinstance(name, str)) if isinstance(names, list) else frozenset()
    )


def with_revealed_outputs(root: Record, names: Iterable[str]) -> Record:
    extra = {key: value for key, value in root.extra.items() if key != _KEY}
    listed = sorted(root.outputs.keys() & names)
    return replace(root, extra=extra | {_KEY: listed} if listed else extra)
