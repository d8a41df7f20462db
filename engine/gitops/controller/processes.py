"""Each run is a child process, with all of the controller's rights. It never outlives the controller."""

import asyncio
import base64
import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path

from engine.gitops.cluster import CONFIG_MAPS, SECRETS
from engine.gitops.controller.runner import COMMAND, Attempt, variable_sources
from engine.gitops.install import WEBHOOK_PREFIX
from engine.gitops.messages import ORDER_VARIABLE
from engine.gitops.resource import StackObject
from engine.kube.client import KubeClient
from engine.kube.kubeconfig import IN_CLUSTER, kubeconfig_files, with_namespace
from engine.kube.settings import KubeSettings
from engine.model.errors import StackdeckError
from engine.support.home import stackdeck_home
from engine.support.processes import ChildProcess

# Time for running steps to finish.
_GRACE_SECONDS = 20
_LAST_LINES = 10


class ProcessLauncher:
    def __init__(self, api: KubeClient, stackdeck: Sequence[str], timeout: int, *, sandbox: bool) -> None:
        self._api = api
        self._command = [*stackdeck, *COMMAND]
        if sandbox:
            self._command.append("--sandbox")
        self._timeout = timeout
        self._sandbox = sandbox

    def refusal(self, stack: StackObject) -> str:
        return ""

    async def run_to_end(self, attempt: Attempt) -> str:
        if attempt.request is None:
            return "the controller that started it has stopped"
        folder = folder_of(attempt.stack)
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            environment = await self._environment(attempt.stack) | {ORDER_VARIABLE: attempt.request.dump()}
            with (folder / "run.log").open("wb") as log:
                child = ChildProcess.start(self._command, folder, environment, log.fileno())
        except (StackdeckError, OSError) as error:
            return f"it can't start: {error}"
        closing = asyncio.ensure_future(attempt.closing.wait())
        try:
            either: list[asyncio.Future[object]] = [child.exited, closing]  # type: ignore[list-item]
            await asyncio.wait(either, timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
            if not child.exited.done():
                child.signal(signal.SIGTERM)
                await asyncio.wait([child.exited], timeout=_GRACE_SECONDS)
        finally:
            closing.cancel()
            await child.end()
        if (status := child.exited.result()) < 0:
            return f"its process was killed by signal {-status}"
        last_lines = (folder / "run.log").read_text(errors="replace").splitlines()[-_LAST_LINES:]
        return "\n".join([f"its process ended with exit code {status}", *last_lines]) if status else ""

    async def clean_up(self, stack: StackObject, run: str, *, failed: bool) -> None:
        await asyncio.to_thread(shutil.rmtree, folder_of(stack) / "source", ignore_errors=True)

    async def _environment(self, stack: StackObject) -> dict[str, str]:
        """Build a run's environment. As in a pod, the Stack's namespace is the default one."""
        variables = {name: text for name, text in os.environ.items() if not name.startswith(WEBHOOK_PREFIX)}
        if not self._sandbox and self._api.access.context != IN_CLUSTER:
            settings, first = KubeSettings(Path.cwd()), folder_of(stack) / "kubeconfig"
            first.write_bytes(await asyncio.to_thread(with_namespace, settings, stack.namespace))
            variables["KUBECONFIG"] = os.pathsep.join(map(str, [first, *kubeconfig_files(settings)]))
        for source in variable_sources(stack):
            is_secret = "secretRef" in source
            reference = source["secretRef" if is_secret else "configMapRef"]
            found = await self._api.get(
                (SECRETS if is_secret else CONFIG_MAPS).path(stack.namespace, reference["name"])
            )
            if found is None and not reference.get("optional"):
                raise StackdeckError(
                    f'there is no {"Secret" if is_secret else "ConfigMap"} "{reference["name"]}"'
                )
            for key, text in (found or {}).get("data", {}).items():
                variables[source.get("prefix", "") + key] = (
                    os.fsdecode(base64.b64decode(text)) if is_secret else text
                )
        return variables


def folder_of(stack: StackObject) -> Path:
    """Return the Stack's working folder, which holds the last run's log."""
    return stackdeck_home() / "controller" / stack.namespace / stack.name
