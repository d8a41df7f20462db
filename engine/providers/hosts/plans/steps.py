"""Checks and runs a plan.

After the static check, a dry run follows the same code as a real one without any host, and each action returns an
unknown. So a mistake that doesn't depend on a host's answer is raised before the first step runs.
"""

import asyncio
from contextlib import suppress
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import Props
from engine.providers.hosts.bolt.project import BoltProject
from engine.providers.hosts.bolt.result import BoltFailure
from engine.providers.hosts.bolt.runner import BoltRunner
from engine.providers.hosts.plans.check import check_plan
from engine.providers.hosts.plans.evaluation import PlanRun
from engine.providers.hosts.plans.libraries import IN_APPLY, IN_PLANS
from engine.providers.hosts.plans.work import PlanFailedError, Work
from engine.providers.hosts.puppet.scope import Scope
from engine.providers.hosts.target import HostTarget

__all__ = ["PlanFailedError", "dry_run", "run_plan"]


def dry_run(project: BoltProject, name: str, given: Props) -> list[HostTarget]:
    """Check and dry-run a plan, and return the targets that it is known to use. Blocks, so call it in a thread."""
    check_plan(project, name)
    run = PlanRun(work := Work(project, None), IN_PLANS, IN_APPLY)
    # A plan that calls `fail_plan` is not a mistake: it runs up to there.
    with suppress(PlanFailedError):
        asyncio.run(run.plan(project.plan(name), given, "", Scope()))
    if run.has_skipped:
        with suppress(StackdeckError):
            work.targets(given.get("targets") or given.get("nodes") or [])
    return list(work.visited.values())


async def run_plan(
    project: BoltProject, runner: BoltRunner, name: str, given: Props, run_as: str = "", *, noop: bool = False
) -> Any:
    """Run a plan and return its result. It must have passed a dry run."""
    run = PlanRun(Work(project, runner, noop=noop), IN_PLANS, IN_APPLY)
    try:
        return await run.plan(project.plan(name), given, run_as, Scope())
    except StackdeckError as error:
        raise PlanFailedError(BoltFailure.of(error)) from None
