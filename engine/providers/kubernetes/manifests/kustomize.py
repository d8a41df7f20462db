"""Builds a kustomize folder, with the kustomize inside kubectl."""

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.values import Value, leaves
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes.manifests.decode import read_documents, read_objects, text_of
from engine.providers.kubernetes.manifests.files import digests_below, path_in
from engine.support.processes import run_tool
from engine.support.sources import digest
from engine.support.tools import find_user_tool

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class Kustomizer:
    """A folder is built again only when one of the files that it names has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._built: dict[tuple[str, bool], tuple[dict[str, str], list[Value]]] = {}

    def forget(self) -> None:
        """Drop the cached builds, since a remote base can change without any local file changing."""
        self._built.clear()

    async def build(self, directory: str, *, unrestricted: bool) -> list[Value]:
        """Build a folder. `unrestricted` lets kustomize read files outside it, and inflate charts."""
        path = path_in(self._folder, directory)
        sources, has_charts = await asyncio.to_thread(_sources, path)
        call_context().read(sources)
        known = self._built.get((directory, unrestricted))
        if known and known[0] == sources:
            return known[1]
        flags: list[str | Path] = ["--load-restrictor=LoadRestrictionsNone"] if unrestricted else []
        if has_charts and (unrestricted or os.environ.get("PULUMI_K8S_KUSTOMIZE_HELM") in ("true", "1")):
            flags += ["--enable-helm", "--helm-command", await asyncio.to_thread(find_user_tool, "helm")]
        is_remote = not path.exists() and (
            "://" in directory or directory.startswith(("git@", "github.com/"))
        )
        if not is_remote and not path.is_dir():
            raise StackdeckError(f"there is no folder {directory}")
        kubectl = await asyncio.to_thread(find_user_tool, "kubectl")
        ran = await run_tool(
            [kubectl, "kustomize", *flags, "--", directory if is_remote else path],
            self._folder,
            graceful=True,
        )
        if ran.status:
            raise StackdeckError(
                f"kustomize can't build {directory}: {ran.errors.strip().removeprefix('error: ')}"
            )
        objects = await asyncio.to_thread(read_objects, ran.output, f"what kustomize makes of {directory}")
        self._built[directory, unrestricted] = sources, objects
        return objects


def _sources(top: Path) -> tuple[dict[str, str], bool]:
    """Return the digests of a folder's sources, and whether it has charts.

    Any string in a kustomization that names a file counts, so no field of any version is missed.
    """
    found: dict[str, str] = {}
    folders, has_charts = [top], False
    for folder in folders:
        for file in (folder / name for name in _NAMES):
            found[str(file)] = digest(str(file))
            for text in _texts(file):
                has_charts = has_charts or text == "helmCharts"
                # A generator's file may be given as KEY=PATH.
                path = path_in(folder, "charts" if text == "helmCharts" else text.rpartition("=")[2])
                with suppress(OSError, ValueError):
                    if path.is_file():
                        found[str(path)] = digest(str(path))
                    elif any((path / name).is_file() for name in _NAMES):
                        if path not in folders:
                            folders.append(path)
                    elif text == "helmCharts":
                        found |= digests_below(path)
    return found, has_charts


def _texts(file: Path) -> list[str]:
    """Return the strings in a kustomization. Errors in it are left for kustomize to report."""
    with suppress(OSError, StackdeckError):
        documents = read_documents(text_of(file.read_bytes(), file.name), file.name)
        keys = [key for each in documents if isinstance(each, dict) for key in each if key == "helmCharts"]
        return [leaf for leaf in (*keys, *leaves(documents)) if isinstance(leaf, str) and leaf]
    return []
