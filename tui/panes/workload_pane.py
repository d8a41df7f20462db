"""The base class of the panes whose keys restart, scale or otherwise act on a workload."""

from collections.abc import Iterator
from typing import TypeVar

from engine.model.action import ActionRequest, OwnedObject, Verb
from engine.model.live import LiveObject, LiveSnapshot
from engine.model.urn import Urn
from tui.flows import actions as flows
from tui.panes.live_pane import LivePane

T = TypeVar("T")


class WorkloadPane(LivePane[T]):
    def workload_hints(self) -> Iterator[str]:
        """Name the actions that apply to the row under the cursor."""
        for verb in Verb.DELETE_POD, Verb.RESTART, Verb.SCALE, Verb.RUN_NOW:
            if self._requests(verb):
                yield verb.name.lower()

    def action_restart(self) -> None:
        self._begin(Verb.RESTART)

    def action_scale(self) -> None:
        self._begin(Verb.SCALE)

    def action_delete_pod(self) -> None:
        self._begin(Verb.DELETE_POD)

    def action_run_now(self) -> None:
        self._begin(Verb.RUN_NOW)

    def _begin(self, verb: Verb) -> None:
        if not (requests := self._requests(verb)):
            self.ui.say(f"Move to a {' or a '.join(verb.kinds)} that is in the cluster first.")
        elif verb is Verb.SCALE:
            self.ui.begin(lambda ui: flows.scale(ui, requests[0]))
        else:
            self.ui.begin(lambda ui: flows.ask_and_run(ui, requests))

    def _requests(self, verb: Verb) -> list[ActionRequest]:
        """Choose the row's object or its nearest owner that the verb is for. Else a restart is of all that it owns."""
        snapshot, key = self.model.live_snapshot, self.rows.current.key if self.rows.current else ""

        def fits(live: LiveObject) -> bool:
            return bool(live.version) and _kind(live) in verb.kinds

        found = [each for each in _with_owners(snapshot, key) if fits(each)][:1]
        if not found and verb is Verb.RESTART and (live := snapshot.objects.get(key)):
            found = [each for each in snapshot.family(live.key) if fits(each)]
        return [_request(verb, snapshot, each) for each in found]


def _kind(live: LiveObject) -> str:
    return live.kind.removesuffix("Patch")


def _with_owners(snapshot: LiveSnapshot, key: str) -> Iterator[LiveObject]:
    while live := snapshot.objects.get(key):
        yield live
        key = live.owner or ""


def _request(verb: Verb, snapshot: LiveSnapshot, live: LiveObject) -> ActionRequest:
    """The key of a resource or a part is its URN, and that of any other object is its UID."""
    urn = next(Urn(each.key) for each in _with_owners(snapshot, live.key) if Urn(each.key).well_formed)
    return ActionRequest(verb, urn, None if urn == live.key else OwnedObject(live.kind, live.name, live.key))
