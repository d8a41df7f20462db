"""Looks up the current artifact of a Flux source."""

from engine.gitops.messages import Artifact, has_patterns
from engine.gitops.resource import StackObject
from engine.kube.client import KubeClient
from engine.providers.kubernetes.wait_for import condition

_VERSIONS = "source.toolkit.fluxcd.io/v1", "source.toolkit.fluxcd.io/v1beta2"


async def look_up(api: KubeClient, stack: StackObject) -> tuple[Artifact | None, str]:
    """Return the source's artifact, or else the reason why there is none."""
    kind, name = (stack.spec["sourceRef"][key] for key in ("kind", "name"))
    for version in _VERSIONS:
        if resource := await api.resource(version, kind):
            break
    else:
        return None, f"The cluster has no {kind} resource: Flux's source-controller is not installed."
    source = await api.get(resource.path(stack.namespace, name))
    if source is None:
        return None, f'There is no {kind} "{name}".'
    offered = source.get("status", {}).get("artifact") or {}
    if not offered.keys() >= {"url", "digest", "revision"}:
        return (
            None,
            f'The {kind} "{name}" has no artifact. {condition(source, "Ready").get("message", "")}'.strip(),
        )
    spec = source.get("spec", {})
    is_whole = kind == "Bucket" or spec.get("layerSelector", {}).get("operation") == "copy"
    has_defaults = not is_whole and not has_patterns(spec.get("ignore", ""))
    return Artifact(offered["url"], offered["digest"], offered["revision"], has_defaults), ""
