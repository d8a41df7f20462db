"""Races between replicas, which a cluster shows only now and then."""

import asyncio
from types import SimpleNamespace

from engine.gitops.controller.reconciler import ControllerServices, Reconciler
from engine.kube.client import ApiError
from tests.gitops.test_decisions import deleted, new


async def test_a_stack_that_another_replica_has_just_released_is_no_cause_for_a_warning(caplog):
    stack = deleted(new(destroyResourcesOnDeletion=False))
    stack.body["metadata"]["resourceVersion"] = "1"
    stored = [stack.body]

    class Api:
        async def get(self, path):
            return next(iter(stored), None)

        async def items(self, path):
            return stored

        async def merge(self, *arguments, **options):
            stored.clear()
            raise ApiError(404, {"details": {"group": "stackdeck.dev", "kind": "stacks", "name": "web"}})

    runner = SimpleNamespace(refusal=lambda _: "")
    services = ControllerServices(Api(), runner, None, "replica", asyncio.Semaphore(), asyncio.Event())

    await Reconciler(services, stack).run()

    assert (stored, caplog.messages) == ([], [])
