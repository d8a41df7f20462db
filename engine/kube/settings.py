"""A Kubernetes provider's configuration, from the program or from the stack's `kubernetes:` config."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from engine.model.errors import StackdeckError
from engine.model.values import Props, Value, has_unknown, reveal

_SWITCHES = {
    "enablePatchForce": "PULUMI_K8S_ENABLE_PATCH_FORCE",
    "enableConfigMapMutable": "PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE",
    "enableSecretMutable": "PULUMI_K8S_ENABLE_SECRET_MUTABLE",
    "enableServerSideApply": "PULUMI_K8S_ENABLE_SERVER_SIDE_APPLY",
    "deleteUnreachable": "PULUMI_K8S_DELETE_UNREACHABLE",
    "upsertExistingObjects": "PULUMI_K8S_UPSERT_EXISTING_OBJECTS",
}
_OTHER_VARIABLES = (
    "PULUMI_K8S_AWAIT_ALL",
    "PULUMI_K8S_KUSTOMIZE_HELM",
    "PULUMI_K8S_HELM_DRIVER",
    "HELM_DRIVER",
)
_SUPPORTED = {"kubeconfig", "context", "cluster", "namespace", "clusterIdentifier", "kubeClientSettings"}
# These choose Pulumi's plugin, silence warnings that this provider doesn't give, or are read by the Helm side.
_IGNORED = {
    "version",
    "pluginDownloadURL",
    "__internal",
    "suppressDeprecationWarnings",
    "suppressHelmHookWarnings",
    "helmReleaseSettings",
}
_TRUE, _FALSE = ("true", "1"), ("false", "0", "")


@dataclass(frozen=True, slots=True)
class Limits:
    """`kubeClientSettings`. Without a `qps`, requests are limited only by the server's priority and fairness."""

    qps: float = 0
    burst: float = 120
    timeout: float = 65


@dataclass(frozen=True, slots=True)
class KubeSettings:
    root: Path
    """The base of a relative kubeconfig path."""
    sandbox: Path | None = None
    """The sandbox's kubeconfig, when no other cluster may be reached."""
    known: bool = True
    kubeconfig: str = field(default="", repr=False)
    """A list of paths, or the content itself."""
    context: str = ""
    cluster: str = ""
    """Overrides the context's cluster."""
    namespace: str = ""
    limits: Limits = Limits()
    patch_force: bool = False
    mutable_kinds: frozenset[str] = frozenset()
    upsert: bool = False
    delete_unreachable: bool = False
    wants_client_side_apply: bool = False
    await_all: bool = False


def environment() -> dict[str, str]:
    """Return the environment variables that are set and that change what is written, or where."""
    return {
        name: value for name in (*_SWITCHES.values(), *_OTHER_VARIABLES) if (value := os.environ.get(name))
    }


def read_settings(config: Props, root: Path, sandbox: Path | None) -> KubeSettings:
    values = reveal(config)
    for name, value in values.items():
        if name not in _SUPPORTED | _IGNORED | _SWITCHES.keys() and str(value).lower() not in _FALSE:
            raise StackdeckError(
                f'the Kubernetes provider setting "{name}" is not supported', hint="Remove it."
            )
    if has_unknown(values):
        return KubeSettings(root, sandbox, known=False)

    def switched_on(name: str, default: str = "false") -> bool:
        text = str(values.get(name, os.environ.get(_SWITCHES[name]) or default)).lower()
        if text not in (*_TRUE, *_FALSE):
            raise StackdeckError(f'the Kubernetes provider setting "{name}" must be true or false')
        return text in _TRUE

    return KubeSettings(
        root,
        sandbox,
        kubeconfig=str(values.get("kubeconfig") or ""),
        context=str(values.get("context") or ""),
        cluster=str(values.get("cluster") or ""),
        namespace=str(values.get("namespace") or ""),
        limits=_limits(values.get("kubeClientSettings") or {}),
        patch_force=switched_on("enablePatchForce"),
        mutable_kinds=frozenset(
            kind for kind in ("ConfigMap", "Secret") if switched_on(f"enable{kind}Mutable")
        ),
        upsert=switched_on("upsertExistingObjects"),
        delete_unreachable=switched_on("deleteUnreachable"),
        wants_client_side_apply=not switched_on("enableServerSideApply", "true"),
        await_all=os.environ.get("PULUMI_K8S_AWAIT_ALL", "").lower() in _TRUE,
    )


def _limits(given: Value) -> Limits:
    names = ("qps", "burst", "timeout")
    try:
        values = {name: os.environ.get(f"PULUMI_K8S_CLIENT_{name.upper()}") for name in names}
        values |= orjson.loads(given) if isinstance(given, str) else given
        numbers = {name: float(value) for name, value in values.items() if value}
        if not all(0 <= number < math.inf for number in numbers.values()):
            raise ValueError
        return Limits(**{name: number for name, number in numbers.items() if number})
    except (TypeError, ValueError):
        raise StackdeckError(
            "the Kubernetes provider setting kubeClientSettings takes qps, burst and timeout, as positive numbers"
        ) from None
