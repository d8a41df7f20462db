"""One update of several stacks that the grid runs, from its first event to its results."""

import asyncio
from collections.abc import Awaitable, Callable

from engine.model.events import Event
from engine.model.plan import Step
from engine.model.references import StackName
from engine.platform.previews import PlatformPlan
from engine.platform.projects import Platform
from engine.platform.updates import PlatformUpdate, StackResult
from tui.models.update import UpdateRun


class PlatformRun:
    def __init__(
        self,
        platform: Platform,
        approved: PlatformPlan,
        question_for: Callable[[StackName], Callable[[Step], Awaitable[bool]]],
        message: str,
    ) -> None:
        """The dialog has taken the stage's name for any loss of data in `approved`."""
        self.approved = approved
        self.running = True
        self.stop = asyncio.Event()
        self.stacks: dict[StackName, UpdateRun] = {}
        """The stacks whose update has begun."""
        self.update = PlatformUpdate(
            platform,
            approved,
            self._record,
            question_for,
            accepts_losses=True,
            message=message,
            stop=self.stop,
        )

    @property
    def results(self) -> dict[StackName, StackResult]:
        return self.update.results

    def is_pending(self, name: StackName) -> bool:
        return self.running and name in self.approved.names and name not in self.results

    def _record(self, name: StackName, event: Event) -> None:
        if name not in self.stacks:
            self.stacks[name] = UpdateRun(self.approved.plans[name])
        self.stacks[name].record(event)
