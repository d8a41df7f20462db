"""A Kubernetes provider's configuration, from the program or from the stack's `kubernetes:` config."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.values import Props, has_unknown, reveal

_SWITCHES = {
    "enablePatchForce": "PULUMI_K8S_ENABLE_PATCH_FORCE",
    "enableConfigMapMutable": "PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE",
    "enableSecretMutable": "PULUMI_K8S_ENABLE_SECRET_MUTABLE",
}
_HONOURED = {"kubeconfig", "context", "namespace", *_SWITCHES}
# These choose Pulumi's plugin, or silence warnings that Stackdeck doesn't give.
_MOOT = {
    "version",
    "pluginDownloadURL",
    "__internal",
    "suppressDeprecationWarnings",
    "suppressHelmHookWarnings",
}


@dataclass(frozen=True, slots=True)
class Settings:
    root: Path
    """What a relative kubeconfig path starts from."""
    sandbox: Path | None = None
    """The sandbox's kubeconfig, when no other cluster may be reached."""
    known: bool = True
    kubeconfig: str = field(default="", repr=False)
    """A list of paths, or the content itself."""
    context: str = ""
    namespace: str = ""
    patch_force: bool = False
    mutable_kinds: frozenset[str] = frozenset()


def read_settings(config: Props, root: Path, sandbox: Path | None) -> Settings:
    values = reveal(config)
    for name, value in values.items():
        default = "true" if name == "enableServerSideApply" else "false"
        if name not in _HONOURED | _MOOT and str(value).lower() not in (default, ""):
            raise StackdeckError(
                f'the Kubernetes provider setting "{name}" is not supported', hint="Remove it."
            )
    if has_unknown(values):
        return Settings(root, sandbox, known=False)

    def switched_on(name: str) -> bool:
        return str(values.get(name, os.environ.get(_SWITCHES[name]))).lower() in ("true", "1")

    return Settings(
        root,
        sandbox,
        kubeconfig=str(values.get("kubeconfig") or ""),
        context=str(values.get("context") or ""),
        namespace=str(values.get("namespace") or ""),
        patch_force=switched_on("enablePatchForce"),
        mutable_kinds=frozenset(
            kind for kind in ("ConfigMap", "Secret") if switched_on(f"enable{kind}Mutable")
        ),
    )
