"""A release as helm has stored it."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

import orjson

from engine.model.values import Props
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.helm.hooks import events_of, is_test
from engine.providers.kubernetes.manifests.decode import read_objects
from engine.providers.kubernetes.manifests.members import Identity
from engine.providers.kubernetes.release_objects import MARK


@dataclass(frozen=True, slots=True)
class InstalledRelease:
    status: Props
    """The resource's `status` output."""
    mark: str
    values: Props
    objects: list[Props]
    last_good_revision: int
    """The last revision that was deployed, or zero if no install ever completed."""

    @property
    def revision(self) -> int:
        return int(self.status["revision"])

    @property
    def state(self) -> str:
        return str(self.status["status"])

    @property
    def is_pending(self) -> bool:
        return self.state.startswith("pending")

    @property
    def resource_names(self) -> Props:
        names = defaultdict(set)
        for body in (each for each in self.objects if not events_of(each)):
            identity = Identity.of(body)
            names[f"{'.'.join(filter(None, (identity.kind, identity.group)))}/{body['apiVersion']}"].add(
                identity.id
            )
        return {kind: sorted(each) for kind, each in names.items()}


async def look_up(helm: Helm, namespace: str, name: str, mark: str = "") -> InstalledRelease | None:
    """Read a release, if it is installed. Helm doesn't print labels, so this only tests whether it has `mark`."""
    states = "--deployed", "--failed", "--pending", "--uninstalling", "--superseded"
    search = "list", "--short", *states, f"--selector={MARK}={mark}"
    try:
        about = orjson.loads(
            await helm.run("get", "metadata", "--output=json", "--", name, namespace=namespace)
        )
        arguments = "status", "--output=json", f"--revision={about['revision']}", "--", name
        release = orjson.loads(await helm.run(*arguments, namespace=namespace))
        state = release["info"]["status"]
        if state == "uninstalled":
            return None
        good = about["revision"] if state == "deployed" else await _last_good_revision(helm, namespace, name)
    except HelmError as error:
        if "release: not found" in error.words:
            return None
        raise
    status = {
        key: about.get(key, "") for key in ("name", "namespace", "chart", "version", "appVersion", "revision")
    }
    status["status"] = state
    is_marked = mark and name in (await helm.run(*search, namespace=namespace)).split()
    return InstalledRelease(
        status, mark if is_marked else "", release.get("config") or {}, await objects_of(release), int(good)
    )


async def objects_of(release: Props) -> list[Props]:
    """Return the release's objects, including its hooks but not its tests."""
    texts = [release.get("manifest") or "", *(hook["manifest"] for hook in release.get("hooks") or ())]
    objects = await asyncio.to_thread(read_objects, "\n---\n".join(texts), "what the chart renders")
    return [each for each in objects if not is_test(each)]


async def _last_good_revision(helm: Helm, namespace: str, name: str) -> int:
    history = orjson.loads(await helm.run("history", "--output=json", "--", name, namespace=namespace))
    # An install that is tried again marks the failed one as superseded too.
    good = (
        each["revision"]
        for each in history
        if each["status"] == "deployed"
        or (each["status"] == "superseded" and "failed" not in each["description"])
    )
    return int(max(good, default=0))
