"""The actions behind `apply` and `apply_prep`.

On each host, one resource is applied at a time. A failure skips what depends on it, directly or not, and nothing else.
"""

from collections.abc import Mapping, Sequence

from engine.model.errors import StackdeckError
from engine.model.values import Props
from engine.providers.hosts.apply import facts
from engine.providers.hosts.apply.check import HANDLERS, checked_steps
from engine.providers.hosts.apply.declaration import normal_path
from engine.providers.hosts.apply.handler import Handler, Run
from engine.providers.hosts.apply.order import CatalogStep
from engine.providers.hosts.apply.report import result_value
from engine.providers.hosts.apply.sources import read_sources
from engine.providers.hosts.bolt.actions import BoltAction
from engine.providers.hosts.bolt.host import BoltHost
from engine.providers.hosts.bolt.modules import Modules
from engine.providers.hosts.bolt.result import BoltFailure
from engine.providers.hosts.catalog import Catalog
from engine.providers.hosts.transport.errors import ConnectError, CutOffError
from engine.providers.hosts.transport.job import Job


class ApplyCatalog(BoltAction):
    kind = "apply"
    subject = "catalog"

    def __init__(self, catalogs: Mapping[str, Catalog], files: Modules, *, noop: bool = False) -> None:
        """`catalogs` is by target name, and `files` is the project's `modules`."""
        self._steps = {name: checked_steps(each) for name, each in catalogs.items()}
        self._sources = read_sources((step.wanted for each in self._steps.values() for step in each), files)
        self._noop = noop
        self.inputs = [dict(resource.parameters) for each in catalogs.values() for resource in each.resources]

    async def perform(self, host: BoltHost) -> Props:
        steps = self._steps[host.target.name]
        # A host that can't be reached, or refuses sudo, gets one error and not one for each resource.
        await host.run(Job(":"))
        run = Run(host, self._noop, self._sources, _private_paths(steps))
        done: dict[int, Handler] = {}
        lost: Props = {}
        for step in steps:
            handler = done[step.position] = HANDLERS[step.wanted.type](step.wanted, run)
            if lost or any(done[each].is_skipped or _had(done[each], "failure") for each in step.after):
                handler.is_skipped = True
                handler.log(
                    "warning",
                    f"skipped, because {'the connection was lost' if lost else 'a dependency failed'}",
                )
                continue
            try:
                await handler.sync()
                await _refresh(handler, [done[each] for each, notifies in step.after.items() if notifies])
            except StackdeckError as error:
                handler.event("failure", error.diagnostic.message)
                if isinstance(error, ConnectError | CutOffError):
                    lost = {"_error": BoltFailure.of(error).data()}
        return result_value(host.target.name, list(done.values()), noop=self._noop) | lost


class GatherFacts(BoltAction):
    """Its result's value is the facts."""

    kind = "task"
    subject = "facts"

    async def perform(self, host: BoltHost) -> Props:
        result = await host.run(Job(facts.SCRIPT))
        if result.status:
            raise StackdeckError(f"can't read the facts of {host.target.name}: {result.tail()}")
        return facts.parse(result.output)


async def _refresh(handler: Handler, notifiers: Sequence[Handler]) -> None:
    changed = [each for each in notifiers if _had(each, "success")]
    pending = [each for each in notifiers if _had(each, "noop")]
    if not (changed or pending) or not await handler.needs_refresh():
        return
    causes = ", ".join(each.wanted.resource.reference for each in changed or pending)
    if handler.noop or not changed:
        handler.event("noop", f"would be refreshed by {causes} (noop)")
    else:
        await handler.refresh()
        handler.is_refreshed = True
        handler.event("success", f"refreshed by {causes}")


def _had(handler: Handler, status: str) -> bool:
    return any(each["status"] == status for each in handler.events)


def _private_paths(steps: Sequence[CatalogStep]) -> frozenset[str]:
    return frozenset(
        normal_path(step.wanted.text("path"))
        for step in steps
        if step.wanted.is_secret("content", "line") or not step.wanted.flag("show_diff", default=True)
    )
