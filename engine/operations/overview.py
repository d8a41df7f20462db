"""Reads a stack's overview. It decodes no resource, since a platform has many stacks to read."""

from itertools import islice

from engine.model.errors import StackdeckError
from engine.model.overview import StackOverview
from engine.model.plan import Kind
from engine.model.references import STACK_REFERENCE, StackName
from engine.state.codec import reading
from engine.state.interface import StackState

_MAX_UPDATES_SEARCHED = 15


def read_overview(state: StackState, known: StackOverview | None) -> StackOverview:
    """Blocks. `known` is returned if nothing has changed. A lock can expire without any change, so it is read again."""
    try:
        stamp = state.stamp()
        if known and known.stamp == stamp and not known.holders:
            return known
        return _read(state, stamp)
    except StackdeckError as error:
        return StackOverview(problem=error.diagnostic)


def _read(state: StackState, stamp: object) -> StackOverview:
    own = state.name
    checkpoint = state.load(missing_ok=True).checkpoint
    resources = checkpoint.deployment.get("resources") or ()
    with reading(checkpoint.name):
        named = (each.get("id", "") for each in resources if each["type"] == STACK_REFERENCE)
        reads = frozenset(
            name
            for each in named
            if (name := StackName.referenced(each, own.project, state.default_organization))
        )
        unready = sum(bool(each.get("initErrors")) for each in resources)
    last, commit = None, ""
    updates = (each for each in state.history.newest_first() if not each.is_action)
    for update in islice(updates, _MAX_UPDATES_SEARCHED):
        last = last or update
        if update.kind == Kind.UPDATE and update.succeeded:
            commit = update.commit
            break
    return StackOverview(
        stamp,
        len(resources),
        unready,
        reads - {own},
        last,
        commit if resources else "",
        tuple(state.lock().holders()),
        state.is_interrupted(),
    )
