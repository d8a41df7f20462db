"""Reads a stack's state and history for display, without asking for a passphrase.

Files that were written before a value became secret have it in the clear. It is masked here all the same.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from engine.deploy.session import StackSession
from engine.model.errors import PassphraseError
from engine.model.live import LiveSnapshot
from engine.model.plan import Step
from engine.model.record import Snapshot
from engine.model.redaction import Redactor
from engine.model.update import Update, UpdateReport
from engine.model.values import Props
from engine.operations.live import LiveView
from engine.operations.past_moves import trace_moves
from engine.planning.compare import compare_snapshots
from engine.providers.base.call_context import provides_context
from engine.providers.base.observer import ObserverFactory
from engine.secrets.masking import masks_errors
from engine.secrets.unprompted import Unprompted


def snapshot(session: StackSession, *, reveal: bool) -> Snapshot:
    if reveal:
        return session.snapshot(session.state_keys)
    return session.known_marks().snapshot(session.snapshot(None))


def history(session: StackSession) -> list[Update]:
    return list(map(session.known_marks().update, session.state.history.updates()))


def report(session: StackSession, version: int) -> UpdateReport:
    return session.known_marks().report(session.state.history.report(version, None))


def compare(session: StackSession, earlier: int, later: int) -> tuple[list[Step], Props, Props]:
    past, keys, marks = session.state.history, session.state_keys, session.known_marks()
    try:
        both = [past.snapshot(each, Unprompted(keys)) for each in (earlier, later)]
    except PassphraseError:
        both = [past.snapshot(each, None) for each in (earlier, later)]
    marks.learn(record for each in both for record in each.records)
    before, after = map(marks.snapshot, both)
    steps = compare_snapshots(before, after, trace_moves(past, before, after, earlier, later))
    return list(map(marks.step, steps)), before.outputs, after.outputs


@masks_errors
@provides_context
class MaskedLiveView(LiveView):
    """A live view that also masks errors and problems. The observers mask what they read themselves."""

    def __init__(
        self, session: StackSession, factories: Mapping[str, ObserverFactory], on_change: Callable[[], None]
    ) -> None:
        super().__init__(session, factories, on_change)
        self._secrets: Redactor = session.secrets

    def live_snapshot(self) -> LiveSnapshot:
        live_snapshot = super().live_snapshot()
        return replace(live_snapshot, problems=tuple(map(self._secrets.mask, live_snapshot.problems)))
