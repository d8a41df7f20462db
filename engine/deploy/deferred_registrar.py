"""Lets a program start while the state is still being refreshed. Its calls wait, so none sees the old state."""

import asyncio
from collections.abc import Sequence

from engine.deploy.deployment import Deployment
from engine.deploy.reporter import Reporter
from engine.model.diagnostic import Diagnostic
from engine.model.goal import Delegate, Goal, Member, RegisterResult
from engine.model.hooks import Hook
from engine.model.plugin import PluginSpec
from engine.model.record import ProviderRef
from engine.model.urn import Urn
from engine.model.values import Props


class DeferredRegistrar:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter: Reporter | None = reporter
        self.began = asyncio.Event()
        """Set at the first registration."""
        self._opened = asyncio.Event()
        self._deployment: Deployment | None = None

    def open(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._opened.set()

    def close(self) -> None:
        """Drop the deployment. Only the cycle collector frees a run's monitor, which would keep the plan alive."""
        self._opened.clear()
        self._reporter = self._deployment = None

    async def deployment(self) -> Deployment:
        await self._opened.wait()
        assert self._deployment is not None
        return self._deployment

    async def register(self, goal: Goal) -> RegisterResult:
        self.began.set()
        return await (await self.deployment()).register(goal)

    async def register_outputs(self, urn: Urn, outputs: Props) -> None:
        await (await self.deployment()).register_outputs(urn, outputs)

    async def invoke(
        self, token: str, args: Props, provider: ProviderRef | None, plugin: PluginSpec
    ) -> Props:
        return await (await self.deployment()).invoke(token, args, provider, plugin)

    async def delegate(self, goal: Goal) -> Delegate | None:
        return await (await self.deployment()).delegate(goal)

    async def construct(self, urn: Urn, goal: Goal) -> Sequence[Member] | None:
        return await (await self.deployment()).construct(urn, goal)

    async def schema(self, package: str, plugin: PluginSpec) -> bytes:
        return await (await self.deployment()).schema(package, plugin)

    async def add_hook(self, hook: Hook) -> None:
        await (await self.deployment()).add_hook(hook)

    async def wait_for_deletes(self) -> None:
        await (await self.deployment()).wait_for_deletes()

    def report(self, diagnostic: Diagnostic) -> None:
        if receiver := self._deployment or self._reporter:
            receiver.report(diagnostic)
