"""The cluster's Stacks, and the pending plan of the one that is in view."""

import asyncio
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from engine.gitops.resource import StackObject
from engine.model.access import Access
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from tui.models.events import ClusterStacksChanged, EventBus, PendingPlanChanged
from tui.models.failure import describe_failure
from tui.models.tasks import Tasks

if TYPE_CHECKING:
    from engine.gitops.cluster_stacks import ClusterStacks, PendingPlan

_RETRY_SECONDS = 3


class GitOpsModel:
    def __init__(self, sandbox: Path | None, tasks: Tasks, access: Access) -> None:
        self._access = access
        self.is_sandbox = sandbox is not None
        self.client: ClusterStacks | None = None
        self.stacks: list[StackObject] | None = None
        self.failure: Diagnostic | None = None
        """Why the Stacks could not be listed."""
        self.not_set_up: Diagnostic | None = None
        """What is missing where GitOps is not in use: a cluster, or its Stack resource. That is not a failure."""
        self.pending: PendingPlan | None = None
        """The selected Stack's pending plan. It is cleared as soon as it is out of date."""
        self.plan_failure: Diagnostic | None = None
        self._sandbox = sandbox
        self._tasks = tasks
        self.events = EventBus()
        self._chosen = ""
        self._loaded_for: tuple[str, str] | None = None

    def start(self) -> None:
        self._tasks.start("connect", self._connect)

    async def close(self) -> None:
        await self._tasks.close()
        if self.client:
            await self.client.close()

    @property
    def chosen(self) -> StackObject | None:
        return self.find(self._chosen)

    def find(self, uid: str) -> StackObject | None:
        return next((each for each in self.stacks or () if each.uid == uid), None)

    def choose(self, stack: StackObject | None) -> None:
        self._chosen = stack.uid if stack else ""
        self._follow_plan()

    async def plan_loaded(self) -> None:
        """Wait until the pending plan has loaded, or one attempt to load it has failed."""
        await self.events.until(
            lambda: not self._loaded_for or self.pending or self.plan_failure, PendingPlanChanged
        )

    async def _connect(self) -> None:
        # It imports the Kubernetes client, which takes 0.4 s.
        module = await asyncio.to_thread(importlib.import_module, "engine.gitops.cluster_stacks")
        while self.client is None:
            try:
                self.client = await module.ClusterStacks.open(
                    self._sandbox, self._on_stacks_change, self._access
                )
            except module.NOT_SET_UP as error:
                self.failure, self.not_set_up = None, error.diagnostic
            except StackdeckError as error:
                self.failure, self.not_set_up = error.diagnostic, None
            else:
                self.failure = self.not_set_up = None
            self.events.publish(ClusterStacksChanged())
            if self.client is None:
                await asyncio.sleep(_RETRY_SECONDS)

    def _on_stacks_change(self) -> None:
        self.stacks = self.client.stacks if self.client else None
        self._follow_plan()
        self.events.publish(ClusterStacksChanged())

    def _follow_plan(self) -> None:
        stack = self.chosen
        wanted = (stack.uid, stack.pending) if stack and stack.pending else None
        if wanted != self._loaded_for:
            self._loaded_for, self.pending, self.plan_failure = wanted, None, None
            self._tasks.cancel("plan")
            if stack and wanted:
                self._tasks.start("plan", lambda: self._load(stack))
            self.events.publish(PendingPlanChanged())

    async def _load(self, stack: StackObject) -> None:
        while self.client:
            try:
                self.pending, self.plan_failure = await self.client.pending(stack), None
                return self.events.publish(PendingPlanChanged())
            except Exception as error:
                self.plan_failure = describe_failure(error)
                self.events.publish(PendingPlanChanged())
            await asyncio.sleep(_RETRY_SECONDS)
        return None
