"""Imports an object that a chart left in the cluster, when a chart of the same stack declares it again.

Only the stack's history proves that the object is this stack's: nothing on the object names a stack.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from engine.deploy.context import Context
from engine.deploy.declaration import Declaration
from engine.model.errors import StackdeckError
from engine.model.paths import value_at
from engine.model.plan import Kind
from engine.model.record import Record
from engine.model.update import Update
from engine.model.values import reveal
from engine.state.interface import History

_CHART = "kubernetes:helm.sh/v4:Chart"
_UID = ("metadata", "uid")
_POLICY = ("metadata", "annotations", "helm.sh/resource-policy")


class KeptObjects:
    def __init__(self, history: History) -> None:
        self._history = history
        self._unread: list[Update] | None = None
        self._moved_out: set[str] = set()
        self._uids: set[str] = set()
        self._reading = asyncio.Lock()

    async def import_if_kept(self, context: Context, declaration: Declaration) -> None:
        """Gives the declaration an import id, if it would otherwise create an object that the stack has kept."""
        new = declaration.new
        is_candidate = (
            new.parent and new.parent.type == _CHART and not declaration.step.old and not new.import_id
        )
        if not is_candidate or context.registry.is_unknown(new.provider):
            return
        provider, seed = await context.registry.for_declared(new.provider), context.seed_for(new.urn)
        checked = replace(new, inputs=await provider.check(new.urn, new.inputs, None, seed))
        id_ = (await provider.prepare_create(checked, seed)).id
        found = await provider.read(replace(new, id=id_, inputs={})) if id_ else None
        if found is None:
            return
        live = reveal(found.outputs)
        if new.retain_on_delete or isinstance(value_at(live, _POLICY), str):
            async with self._reading:
                was_kept = await asyncio.to_thread(self._was_retained, value_at(live, _UID))
            if was_kept:
                declaration.goal = replace(declaration.goal, import_id=id_)
                declaration.new = replace(new, import_id=id_)

    def _was_retained(self, uid: str) -> bool:
        """Search the history, latest update first, for a retained object with this UID. It blocks.

        An object that a later `state move` gave to another stack doesn't count.
        """
        if self._unread is None:
            self._unread = self._history.updates()[::-1]
        while uid not in self._uids and self._unread:
            # Old checkpoints may have been cleared out of the backend.
            with suppress(StackdeckError):
                update = self._unread.pop()
                if update.kind == Kind.STATE_MOVE:
                    steps = (each.step for each in self._history.report(update.version, None).steps)
                    self._moved_out |= _retained_uids(step.record for step in steps if step.new is None)
                records = self._history.snapshot(update.version, None).records
                self._uids |= _retained_uids(records) - self._moved_out
        return uid in self._uids


def _retained_uids(records: Iterable[Record]) -> set[str]:
    uids = (value_at(each.outputs, _UID) for each in records if each.retain_on_delete)
    return {each for each in uids if isinstance(each, str)}
