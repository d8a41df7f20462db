"""The events that models publish, and the bus that delivers them to screens and dialogs.

Delivery is synchronous, on the event loop, in the order of subscription, and after the model has changed. Nothing is
queued, so a handler must be quick: one with real work to do schedules it with `Tasks.on_demand`.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar


@dataclass(frozen=True)
class ModelEvent:
    """An event says what changed. The current values are read from the model."""


class PreviewStarted(ModelEvent):
    """`Planner.busy` has become true."""


class PreviewEnded(ModelEvent):
    """A preview finished or was cancelled. A newer one may be running."""


class PlanChanged(ModelEvent):
    """A preview produced a plan or a failure, or the plan became stale."""


class ProposalChanged(ModelEvent):
    """A plan other than the program's was put on screen, or taken off it."""


class DownloadProgressed(ModelEvent):
    """A preview is downloading a plugin or a tool."""


class StoredStateChanged(ModelEvent):
    """The state, history, config or lock differs from the last read."""


class LiveObjectsChanged(ModelEvent):
    """There is a new snapshot of the real objects."""


class UpdateStarted(ModelEvent):
    """This workbench began to apply a plan."""


class UpdateProgressed(ModelEvent):
    """A step that changes a resource is waiting for it, or has ended."""


class UpdateEnded(ModelEvent):
    """The update has its result, or its errors."""


class GridChanged(ModelEvent):
    """The stores, the projects or the real objects of the grid's stacks were read again."""


class ClusterStacksChanged(ModelEvent):
    """The cluster's Stacks changed, or the connection to the cluster did."""


class PendingPlanChanged(ModelEvent):
    """The selected Stack's pending plan was loaded, failed to load, or was dropped."""


E = TypeVar("E", bound=ModelEvent)


class EventBus:
    def __init__(self) -> None:
        self._subscriptions: list[tuple[Callable[[Any], object], tuple[type[ModelEvent], ...]]] = []

    def subscribe(self, handler: Callable[[E], object], *kinds: type[E]) -> Callable[[], None]:
        """Call `handler` for each event of these kinds. Return a function that unsubscribes it."""
        self._subscriptions.append((handler, kinds))
        return lambda: self._subscriptions.remove((handler, kinds))

    def publish(self, event: ModelEvent) -> None:
        for handler, kinds in tuple(self._subscriptions):
            if isinstance(event, kinds):
                handler(event)

    async def until(self, condition: Callable[[], object], *kinds: type[ModelEvent]) -> None:
        """Wait until `condition` holds. It is checked at once, and after events of these kinds."""
        published = asyncio.Event()
        unsubscribe = self.subscribe(lambda _: published.set(), *kinds)
        try:
            while not condition():
                await published.wait()
                published.clear()
        finally:
            unsubscribe()
