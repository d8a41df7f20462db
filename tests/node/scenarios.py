"""Programs that fail in the same way on both nodes, and ways to follow their updates.

A container's command decides what it does on the real node, and its image's name on the simulated one.
"""

import asyncio
import time
from contextlib import asynccontextmanager

from engine.model.events import StepWaiting
from tests.support.real_node import images

TIMEOUT_SECONDS = 150
STUCK = "; it can't succeed as it is"

PROBE = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
EXIT_CODE = {"real": 3, "simulated": 1}
LAST_LINE = {"real": "no database", "simulated": "[simulated] exited with code 1"}


def container(script: str = "", image: str = images.BUSYBOX, name: str = "main", **more) -> dict:
    return {"name": name, "image": image, **({"command": ["sh", "-c", script]} if script else {}), **more}


def server(**more) -> dict:
    return container("echo listening; exec httpd -f -p 8080", readinessProbe=PROBE, **more)


def crashing(**more) -> dict:
    return container("seq 30; echo no database; exit 3", images.CRASHING, **more)


def template(*containers: dict, **spec) -> dict:
    spec = {"containers": list(containers), "terminationGracePeriodSeconds": 1, **spec}
    return {"metadata": {"labels": {"app": "web"}}, "spec": spec}


def workload(pods: dict, kind: str = "Deployment", **spec) -> str:
    """The program's line for a workload named web."""
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": pods, **spec}
    return f"web = k8s.apps.v1.{kind}('web', metadata={{'name': 'web'}}, spec={spec})\n"


def job(pods: dict, **spec) -> str:
    pods = {"spec": {"restartPolicy": "Never", **pods["spec"]}}
    spec = {"template": pods, "backoffLimit": 0, **spec}
    return f"task = k8s.batch.v1.Job('task', metadata={{'name': 'task'}}, spec={spec})\n"


class Update:
    def __init__(self, shop, plan) -> None:
        self.statuses: list[str] = []
        self.task = asyncio.create_task(shop.stack.apply(plan, self._hear))

    def _hear(self, event) -> None:
        if isinstance(event, StepWaiting):
            self.statuses.append(event.status)

    async def says(self, *texts: str) -> str:
        """Gives the first status that has all these texts."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (found := [each for each in self.statuses if all(text in each for text in texts)]):
            assert not self.task.done(), (texts, self.statuses, self.task.result().diagnostics)
            assert time.monotonic() < deadline, (texts, self.statuses)
            await asyncio.sleep(0.05)
        return found[0]

    async def success(self) -> None:
        report = await self._report()
        assert report.update.succeeded, [each.headline for each in report.diagnostics]

    async def failure(self) -> str:
        """Gives its one error."""
        report = await self._report()
        assert not report.update.succeeded, self.statuses
        [error] = (each for each in report.diagnostics if each.is_error)
        return error.message

    async def _report(self):
        await asyncio.wait([self.task], timeout=TIMEOUT_SECONDS)
        assert self.task.done(), self.statuses
        return self.task.result()


@asynccontextmanager
async def updating(shop):
    """An update of the program as it is. It is cancelled if it still runs at the end."""
    update = Update(shop, await shop.preview())
    try:
        yield update
    finally:
        update.task.cancel()
        await asyncio.wait([update.task])


async def failure(shop) -> str:
    async with updating(shop) as update:
        return await update.failure()
