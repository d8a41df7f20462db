"""Warns of a plan that takes away outputs which other stacks read."""

import asyncio
from collections.abc import Collection, Iterator

from engine.deploy.reporter import Reporter
from engine.model.paths import PropertyPath, format_path
from engine.model.references import StackName
from engine.model.values import UNKNOWN, Props, Value, signature, unwrap
from engine.state.interface import StackState


async def warn_of_readers(
    state: StackState, old: Props, new: Props | None, ignored: Collection[StackName], reporter: Reporter
) -> None:
    """`new` is None if the stack is destroyed. Other stacks are read only then, or if an output is removed."""
    removed = [] if new is None else list(removed_paths(old, new))
    if new is not None and not removed:
        return
    readers = (await asyncio.to_thread(state.readers)).without(ignored)
    for path in removed:
        if who := readers.clause(path):
            reporter.warn(f"it removes the output {format_path(path)}, which {who}")
    for message in readers.removal_warnings() if new is None else readers.unreadable_warnings():
        reporter.warn(message)


def removed_paths(old: Value, new: Value, path: PropertyPath = ()) -> Iterator[PropertyPath]:
    """Yield the outermost keys that `old` has and `new` lacks. The keys inside a secret are secret, and left out."""
    new = unwrap(new)
    if not isinstance(old, dict) or signature(old) or new is UNKNOWN or old == new:
        return
    for key, value in old.items():
        if isinstance(new, dict) and key in new:
            yield from removed_paths(value, new[key], (*path, key))
        else:
            yield (*path, key)
