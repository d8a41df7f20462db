"""The cluster's Stacks, for a front end: a live list, their pending plans, and approval."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path

from engine.gitops import plans
from engine.gitops.cluster import CONFIG_MAPS, STACKS, NoDefinitionError, connect, require_definition
from engine.gitops.messages import RunReport
from engine.gitops.resource import AUTO, REQUESTED_AT, Object, StackObject
from engine.kube.client import ApiError, KubeClient
from engine.kube.kubeconfig import NoClusterError
from engine.kube.streams import Streams
from engine.kube.watch import WatchedCollection
from engine.model.access import Access, needs, reads, restricted
from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.model.plan import Plan

_MANAGER, _BROWSER_MANAGER = "stackdeck-workbench", "stackdeck-browser"

NOT_SET_UP = NoClusterError, NoDefinitionError
"""The errors of `ClusterStacks.open` that mean only that GitOps is not in use."""


@dataclass(frozen=True, slots=True)
class PendingPlan:
    """A plan that awaits approval, with every secret masked."""

    report: RunReport
    plan: Plan


@restricted
class ClusterStacks:
    def __init__(
        self, api: KubeClient, path: str, namespace: str, on_change: Callable[[], None], access: Access
    ) -> None:
        self._access = access
        self.cluster = api.access.context
        self.namespace = namespace
        """The only namespace whose Stacks the user may list. Empty if the user may list them all."""
        self._api = api
        self._streams = Streams(api.access)
        self._watched = WatchedCollection(api, self._streams, path, on_change)

    @classmethod
    async def open(
        cls, sandbox: Path | None, on_change: Callable[[], None], access: Access = Access.FULL
    ) -> "ClusterStacks":
        """Connect, and start watching the Stacks. The caller closes the result."""
        api = await connect(sandbox)
        try:
            await require_definition(api)
            try:
                await api.get(STACKS.everywhere, limit="1")
            except ApiError as error:
                if error.code != HTTPStatus.FORBIDDEN:
                    raise
                return cls(api, STACKS.path(api.access.namespace), api.access.namespace, on_change, access)
            return cls(api, STACKS.everywhere, "", on_change, access)
        except BaseException:
            api.close()
            raise

    @reads
    async def close(self) -> None:
        await self._watched.close()
        self._streams.close()
        self._api.close()

    @property
    def stacks(self) -> list[StackObject] | None:
        """The Stacks, or None until they have been listed."""
        objects = self._watched.objects
        return [StackObject(objects[key]) for key in sorted(objects)] if self._watched.listed else None

    @property
    def problem(self) -> str:
        """Why the list may be out of date."""
        return self._watched.problem

    @reads
    async def pending(self, stack: StackObject) -> PendingPlan:
        stored = await self._api.get(CONFIG_MAPS.path(stack.namespace, stack.own_name))
        report = RunReport.found_in(stored)
        if stored is None or report is None or report.plan != stack.pending or report.began_update:
            raise StackdeckError(
                f"{stack.pending} is no longer stored", hint="The next run stores the pending plan."
            )
        # Prefer the spec's backend: the user's credentials must not go to an address that a repository's code chose.
        is_remote = not report.backend.startswith("file://")
        readable = replace(report, backend=stack.spec.get("backend", report.backend)) if is_remote else report
        # These clients send a token or the password itself, where S3's sends only a signature.
        sends_credential = is_remote and not report.backend.startswith("s3://")
        if sends_credential and "backend" not in stack.spec and not plans.is_in_cluster(stored):
            raise StackdeckError(
                f"the plan is too large for the cluster, and is in {report.backend}, which the Stack doesn't name",
                hint="If you trust that address with your credentials, set spec.backend to it.",
            )
        plan = await asyncio.to_thread(plans.read, stored, readable)
        # A plan that an earlier release stored has no warnings of its own.
        warnings = plan.diagnostics or tuple(
            Diagnostic(Severity.WARNING, line) for line in report.warnings.splitlines()
        )
        return PendingPlan(report, replace(plan, diagnostics=warnings))

    @needs(Access.UPDATE)
    async def approve(self, stack: StackObject, plan_id: str, *, with_data_loss: bool = False) -> None:
        """Approve a plan; a Stack on `auto` stays on it. `with_data_loss`: the user has typed the Stack's name."""
        spec = {"approveDataLoss": plan_id} if with_data_loss else {}
        if stack.spec.get("approvePlan") != AUTO:
            spec["approvePlan"] = plan_id
        await self._change(stack, {}, {"spec": spec})

    @needs(Access.UPDATE)
    async def request_run(self, stack: StackObject) -> None:
        await self._change(stack, {"annotations": {REQUESTED_AT: datetime.now(UTC).isoformat()}}, {})

    async def _change(self, stack: StackObject, metadata: Object, rest: Object) -> None:
        """Patch the Stack. The uid keeps the patch from reaching a later Stack of the same name."""
        patch = {"metadata": {"uid": stack.uid, **metadata}, **rest}
        manager = _MANAGER if self._access is Access.FULL else _BROWSER_MANAGER
        await self._api.merge(STACKS.path(stack.namespace, stack.name), patch, manager, dry_run=False)
