"""Reads a stack's state and history for display, without asking for a passphrase.

Files that were written before a value became secret have it in the clear. It is masked here all the same.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice

from engine.deploy.session import StackSession
from engine.model.access import Access, reads, restricted
from engine.model.diagnostic import Location
from engine.model.errors import PassphraseError, StackdeckError, StackWideError
from engine.model.live import LiveSnapshot
from engine.model.plan import Step
from engine.model.record import Snapshot
from engine.model.redaction import Redactor
from engine.model.update import Update, UpdateReport
from engine.model.values import Props, has_secret
from engine.operations.live import LiveView
from engine.operations.past_moves import trace_moves
from engine.planning.compare import compare_snapshots
from engine.project.config import load_settings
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


def history_page(session: StackSession, size: int, page: int) -> list[Update]:
    updates = islice(session.state.history.newest_first(), (page - 1) * size, page * size)
    return list(map(session.known_marks().update, updates))


def past_secrets(session: StackSession, update: Update) -> Props:
    """Decrypt the values of an update's config that have secrets. One that no key of today opens is left out."""
    now = load_settings(session.project, session.name)
    place = Location(f"update {update.version}")
    past = replace(now, stored=update.config, locations=dict.fromkeys(update.config, place))
    keys = [key for key, value in past.masked().items() if has_secret(value)]
    # The config file may be gone, as it is for an inline program. The state then has its key.
    provider = now.secrets_provider or (session.load().checkpoint.secrets_provider if keys else None)
    past, found = replace(past, secrets_provider=provider), {}
    for key in keys:
        try:
            found[key] = past.get(key, session.config_keys)
        except (PassphraseError, StackWideError):
            raise
        except StackdeckError:
            continue
    return found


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


@restricted
@masks_errors
@provides_context
class MaskedLiveView(LiveView):
    """A live view that also masks errors and problems. The observers mask what they read themselves."""

    def __init__(
        self,
        session: StackSession,
        factories: Mapping[str, ObserverFactory],
        on_change: Callable[[], None],
        access: Access,
    ) -> None:
        super().__init__(session, factories, on_change)
        self._access = access
        self._secrets: Redactor = session.secrets

    @reads
    def live_snapshot(self) -> LiveSnapshot:
        live_snapshot = super().live_snapshot()
        return replace(live_snapshot, problems=tuple(map(self._secrets.mask, live_snapshot.problems)))
