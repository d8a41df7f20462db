"""Runs helm, against the provider's own cluster and no other."""

import asyncio
import os
import re
import tempfile
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

import orjson

from engine.kube.client import json_for_yaml
from engine.kube.kubeconfig import kubeconfig_files
from engine.model.errors import StackdeckError
from engine.model.values import Props, reveal
from engine.providers.kubernetes.provider import KubernetesProvider
from engine.support.files import PrivateFile
from engine.support.processes import run_tool
from engine.support.tools import find_tool, find_user_tool

# The first version with labels on releases, and with dry runs on the server.
_MIN_VERSION = 3, 13
_VARIABLES = {
    "driver": "HELM_DRIVER",
    "pluginsPath": "HELM_PLUGINS",
    "registryConfigPath": "HELM_REGISTRY_CONFIG",
    "repositoryCache": "HELM_REPOSITORY_CACHE",
    "repositoryConfigPath": "HELM_REPOSITORY_CONFIG",
}
_PULUMI_VARIABLES = {
    "driver": "DRIVER",
    "pluginsPath": "PLUGINS_PATH",
    "registryConfigPath": "REGISTRY_CONFIG_PATH",
    "repositoryCache": "REPOSITORY_CACHE",
    "repositoryConfigPath": "REPOSITORY_CONFIG_PATH",
}
_STORAGE_KINDS = dict.fromkeys(("", "secret", "secrets"), "Secret") | dict.fromkeys(
    ("configmap", "configmaps"), "ConfigMap"
)
# These would send helm to another cluster or namespace, or make it print values.
_NOT_INHERITED = ("HELM_KUBE", "HELM_NAMESPACE", "HELM_DEBUG", "KUBECONFIG")
_IN_HELM_4 = {
    "--atomic": ["--rollback-on-failure"],
    # It applies on the server by default, and can't replace objects that way.
    "--force": ["--force-replace", "--server-side=false"],
}
_ONLY_IN_HELM_3 = ("--recreate-pods", "--post-renderer")
_NOISE = re.compile(r"^(\w\d{4} [\d:.]+ .*|Use --debug flag to render.*|level=\w+ .*)$\n?", re.MULTILINE)


class HelmError(StackdeckError):
    """Helm failed. The message is its own."""

    def __init__(self, complaint: str) -> None:
        self.words = _NOISE.sub("", complaint).strip().removeprefix("Error: ")
        super().__init__(f"helm: {self.words}")


class Helm:
    def __init__(self, cluster: KubernetesProvider, folder: Path, settings: Props | str) -> None:
        """`settings` are the provider's `helmReleaseSettings`."""
        self.cluster = cluster
        self.folder = folder
        self._variables = _variables(settings)
        self._program: tuple[Path, tuple[int, int]] | None = None
        self._finding = asyncio.Lock()
        self._cleanup = ExitStack()
        self._passed: set[Hashable] = set()

    @cached_property
    def scratch(self) -> Path:
        """A private temporary folder, which is removed when the provider closes."""
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="stackdeck-helm-")))

    @property
    def storage_kind(self) -> str:
        """The kind of object in which helm stores releases. Empty if it stores them outside the cluster."""
        return _STORAGE_KINDS.get(self._variables.get("HELM_DRIVER") or os.environ.get("HELM_DRIVER", ""), "")

    def close(self) -> None:
        self._cleanup.close()

    def forget(self) -> None:
        self._passed.clear()

    async def check_once(self, key: Hashable, check: Callable[[], Awaitable[object]]) -> None:
        """Run a check such as `helm lint`, unless it has passed before. `key` identifies all that it depends on."""
        if key not in self._passed:
            await check()
            self._passed.add(key)

    async def run(
        self,
        *arguments: str,
        values: Props | None = None,
        namespace: str | None = None,
        files: Sequence[PrivateFile] = (),
        variables: Mapping[str, str] | None = None,
    ) -> str:
        """Run helm and return its output. Without a `namespace` it reaches no cluster. `values` go to stdin."""
        program, version = await self._find()
        environment = {key: each for key, each in os.environ.items() if not key.startswith(_NOT_INHERITED)}
        environment |= {
            **self._variables,
            **(variables or {}),
            "KUBECACHEDIR": str(self.scratch / "discovery"),
        }
        with ExitStack() as cleanup:
            if namespace is None:
                environment |= {"KUBECONFIG": os.devnull, "KUBERNETES_SERVICE_HOST": ""}
            else:
                paths = [str(path) for path in kubeconfig_files(self.cluster.settings)]
                if not paths:
                    content = self.cluster.settings.kubeconfig.encode()
                    files = [*files, private := cleanup.enter_context(closing(PrivateFile(content)))]
                    paths = [private.path]
                access = (await self.cluster.api()).access
                context = access.context
                if access.overlay:
                    files = [*files, private := cleanup.enter_context(closing(PrivateFile(access.overlay)))]
                    paths = [private.path, *paths]
                environment |= {"KUBECONFIG": os.pathsep.join(paths), "HELM_NAMESPACE": namespace}
                # Inside a pod there may be no kubeconfig, and so no context.
                environment |= {"HELM_KUBECONTEXT": context} if any(map(os.path.exists, paths)) else {}
            flags = [] if values is None else ["--values=-"]
            ran = await run_tool(
                [program, *_for_version(arguments, version), *flags],
                self.folder,
                stdin=b"" if values is None else json_for_yaml(reveal(values)),
                environment=environment,
                files=files,
                graceful=True,
            )
        if ran.status:
            output = ran.output.strip() if arguments[0] in ("lint", "repo") else ""
            output = "\n".join(filter(None, [ran.errors.strip(), output]))
            raise HelmError(output or f"it ended with status {ran.status}")
        return ran.output

    async def looks_up_with_given_apis(self) -> bool:
        """Whether `template` can read objects and yet take `--api-versions`. Helm 4 then asks the cluster for all."""
        return (await self._find())[1][0] == 3

    async def _find(self) -> tuple[Path, tuple[int, int]]:
        """Find helm and its version. The user's own is preferred, unless it is too old."""
        async with self._finding:
            for find in () if self._program else (find_user_tool, find_tool):
                program = await asyncio.to_thread(find, "helm")
                output = (await run_tool([program, "version", "--short"], self.folder)).output
                match = re.search(r"v(\d+)\.(\d+)", output)
                if match and (version := (int(match[1]), int(match[2]))) >= _MIN_VERSION:
                    self._program = program, version
                    break
        if self._program is None:
            raise StackdeckError(f"{program} is not helm {_MIN_VERSION[0]}.{_MIN_VERSION[1]} or newer")
        return self._program


def _variables(settings: Props | str) -> dict[str, str]:
    try:
        given = dict(orjson.loads(settings) if isinstance(settings, str) else settings)
    except (TypeError, ValueError):
        raise StackdeckError("the provider setting helmReleaseSettings must be a map") from None
    if unknown := given.keys() - _VARIABLES.keys():
        raise StackdeckError(f'helmReleaseSettings has no "{min(unknown)}"')
    found = {
        variable: given.get(name) or os.environ.get(f"PULUMI_K8S_HELM_{_PULUMI_VARIABLES[name]}")
        for name, variable in _VARIABLES.items()
    }
    return {variable: str(value) for variable, value in found.items() if value}


def _for_version(arguments: Sequence[str], version: tuple[int, int]) -> Sequence[str]:
    if version[0] == 3:
        return arguments
    if gone := [flag for each in arguments if (flag := each.partition("=")[0]) in _ONLY_IN_HELM_3]:
        raise StackdeckError(
            f"this needs {gone[0]} as helm 3 has it, and your helm is version {version[0]}",
            hint="Put a helm 3 in a folder, and name that folder in STACKDECK_TOOLS.",
        )
    translated = [new for each in arguments for new in _IN_HELM_4.get(each, [each])]
    if arguments[0] == "template" and "--dry-run=server" in arguments:
        # Helm 4's `template` would refuse the objects that the last update created.
        translated.append("--take-ownership")
    if arguments[0] in ("upgrade", "rollback") and "--force" not in arguments:
        # With server-side apply, any field that was changed by hand would fail the upgrade as a conflict.
        translated.append("--server-side=false")
    return translated
