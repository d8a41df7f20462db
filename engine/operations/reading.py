"""Reads a stack's state and history for display, without asking for a passphrase.

Files that were written before a value became secret have it in the clear. It is masked here all the same.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from engine.deploy.session import Workspace
from engine.model.errors import PassphraseError
from engine.model.live import Picture
from engine.model.plan import Step
from engine.model.record import Snapshot
from engine.model.redaction import Redactor
from engine.model.update import Update, UpdateReport
from engine.model.values import Props
from engine.operations.live import LiveView
from engine.planning.compare import compare_snapshots
from engine.providers.base.observer import ObserverFactory
from engine.secrets.masking import masks_errors


def snapshot(workspace: Workspace, *, reveal: bool) -> Snapshot:
    if reveal:
        return workspace.snapshot(workspace.state_keys)
    return workspace.marks_at_hand().snapshot(workspace.snapshot(None))


def history(workspace: Workspace) -> list[Update]:
    return list(map(workspace.marks_at_hand().update, workspace.state.history.updates()))


def report(workspace: Workspace, version: int) -> UpdateReport:
    return workspace.marks_at_hand().report(workspace.state.history.report(version, None))


def compare(workspace: Workspace, earlier: int, later: int) -> tuple[list[Step], Props, Props]:
    past, keys, marks = workspace.state.history, workspace.state_keys, workspace.marks_at_hand()
    try:
        both = [past.snapshot(each, keys if keys.has_passphrase else None) for each in (earlier, later)]
    except PassphraseError:
        both = [past.snapshot(each, None) for each in (earlier, later)]
    marks.learn(record for each in both for record in each.records)
    before, after = map(marks.snapshot, both)
    return list(map(marks.step, compare_snapshots(before, after))), before.outputs, after.outputs


@masks_errors
class MaskedLiveView(LiveView):
    """The observers mask what they read. This masks what goes wrong on the way."""

    def __init__(
        self, workspace: Workspace, factories: Mapping[str, ObserverFactory], on_change: Callable[[], None]
    ) -> None:
        super().__init__(workspace, factories, on_change)
        self._secrets: Redactor = workspace.secrets

    def picture(self) -> Picture:
        picture = super().picture()
        return replace(picture, problems=tuple(map(self._secrets.mask, picture.problems)))
