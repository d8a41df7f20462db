"""Finds the cluster that a provider's settings name, by kubectl's rules, and logs in."""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from urllib3.exceptions import InsecureRequestWarning

from engine.kube.credentials import CredentialPlugin
from engine.kube.endpoint import Endpoint, endpoint_of
from engine.kube.settings import KubeSettings, Limits
from engine.model.errors import StackdeckError

_HOW_TO_CHOOSE = "Set KUBECONFIG to a cluster's kubeconfig, or try the program on a local one with --sandbox."
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_MAX_NAME = 255
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
IN_CLUSTER = "in-cluster"


class NoClusterError(StackdeckError):
    """There is no kubeconfig, or it selects no context."""


class NoSuchContextError(StackdeckError):
    """The kubeconfig lacks the context, as after the tool that created a cluster has deleted it."""


@dataclass(frozen=True, slots=True)
class Access:
    endpoint: Endpoint
    context: str
    namespace: str
    server: str
    address: str
    """A digest of the server's address and CA."""
    limits: Limits
    plugin: CredentialPlugin | None = None
    token_file: str = ""
    overlay: bytes = b""
    """A kubeconfig to put before the others, where they alone would send helm or kubectl to another cluster."""


def kubeconfig_files(settings: KubeSettings) -> list[Path]:
    """Return the kubeconfig's paths, or none if the settings hold its content."""
    text = settings.kubeconfig
    if (
        "\n" in text.strip()
        or text.lstrip().startswith("{")
        or len(max(text.split("/"), key=len)) > _MAX_NAME
    ):
        return []
    if text:
        return [settings.root / Path(name).expanduser() for name in text.strip().split(os.pathsep) if name]
    ambient = str(settings.sandbox or os.environ.get("KUBECONFIG") or "~/.kube/config")
    return [Path(name).expanduser().absolute() for name in ambient.split(os.pathsep) if name]


def load_access(settings: KubeSettings) -> Access:
    """Read the kubeconfig and log in. It blocks, since that may run a credential plugin."""
    files = kubeconfig_files(settings)
    with _explained(", ".join(map(str, files)) or "the provider's kubeconfig"):
        documents = [(path.parent, path.read_bytes()) for path in files if path.is_file()]
        if files and not documents:
            documents = [(SERVICE_ACCOUNT, _in_cluster_kubeconfig(settings, files))]
        merged = _merge(documents or [(settings.root, settings.kubeconfig.encode())])
        name = settings.context or merged["current-context"]
        context = _entry(merged, "context", name, settings)
        overlay = b""
        if settings.cluster:
            context["cluster"] = settings.cluster
            overlay = _overlay(name, context)
        cluster = _entry(merged, "cluster", context["cluster"], settings)
        if settings.sandbox:
            _require_sandbox(cluster, settings.sandbox)

        user = _entry(merged, "user", context["user"], settings) if context.get("user") else {}
        endpoint = _endpoint(cluster, user)
        authority = Path(endpoint.authority_file).read_bytes() if endpoint.authority_file else b""
        address = hashlib.sha256(cluster["server"].encode() + b"\n" + authority).hexdigest()
        has_token = bool(user.get("token"))
        return Access(
            endpoint,
            name,
            context.get("namespace") or "default",
            cluster["server"],
            address,
            settings.limits,
            CredentialPlugin(user["exec"], cluster) if user.get("exec") and not has_token else None,
            "" if has_token else user.get("tokenFile", ""),
            overlay,
        )


def with_namespace(settings: KubeSettings, namespace: str) -> bytes:
    """Return a kubeconfig that, put before the others, gives their current context another namespace. Blocks."""
    files = kubeconfig_files(settings)
    with _explained(", ".join(map(str, files))):
        merged = _merge([(path.parent, path.read_bytes()) for path in files if path.is_file()])
        name = merged["current-context"]
        return _overlay(name, _entry(merged, "context", name, settings) | {"namespace": namespace})


def _overlay(name: str, context: dict[str, Any]) -> bytes:
    return yaml.safe_dump({"contexts": [{"name": name, "context": context}]}).encode()


def _in_cluster_kubeconfig(settings: KubeSettings, missing: list[Path]) -> bytes:
    """Build a kubeconfig from the pod's service account.

    It is used only if no kubeconfig was named: a mistyped path must not lead to the cluster that this runs in.
    """
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    was_named = settings.kubeconfig or settings.sandbox or os.environ.get("KUBECONFIG")
    if was_named or not (host and port and (SERVICE_ACCOUNT / "token").is_file()):
        raise NoClusterError(
            f"no cluster is configured: there is no kubeconfig at {missing[0]}", hint=_HOW_TO_CHOOSE
        )
    namespace = SERVICE_ACCOUNT / "namespace"
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    sections = {
        "cluster": {"server": server, "certificate-authority": "ca.crt"},
        "user": {"tokenFile": "token"},
        "context": {
            "cluster": IN_CLUSTER,
            "user": IN_CLUSTER,
            "namespace": namespace.read_text().strip() if namespace.is_file() else "",
        },
    }
    document = {f"{name}s": [{"name": IN_CLUSTER, name: body}] for name, body in sections.items()}
    return yaml.safe_dump({"current-context": IN_CLUSTER, **document}).encode()


def _endpoint(cluster: dict[str, Any], user: dict[str, Any]) -> Endpoint:
    if impersonation := [key for key in user if key.partition("-")[0] == "as" and user[key]]:
        raise StackdeckError(f'impersonation ("{impersonation[0]}" in the kubeconfig) is not supported')
    if not cluster["server"].startswith(("https://", "http://")):
        raise StackdeckError(f'the kubeconfig\'s server "{cluster["server"]}" must start with https://')
    endpoint = endpoint_of(cluster, user)
    if not endpoint.verifies:
        # The kubeconfig asks for this, and the warning would be printed over the screen.
        warnings.simplefilter("ignore", InsecureRequestWarning)
    return endpoint


def _merge(documents: list[tuple[Path, bytes]]) -> dict[str, Any]:
    """Merge kubeconfigs so that the first to set a value wins."""
    sections: dict[str, dict[str, Any]] = {"cluster": {}, "context": {}, "user": {}}
    current = ""
    for folder, data in documents:
        document = yaml.safe_load(data) or {}
        current = current or document.get("current-context") or ""
        for section, entries in sections.items():
            for entry in document.get(f"{section}s") or ():
                body = entry.get(section) or {}
                body |= {name: str(folder / body[name]) for name in _FILE_FIELDS if body.get(name)}
                plugin = body.get("exec") or {}
                if os.sep in plugin.get("command", ""):
                    plugin["command"] = str(folder / plugin["command"])
                entries.setdefault(entry["name"], {"name": entry["name"], section: body})
    return {"current-context": current} | {
        f"{name}s": list(found.values()) for name, found in sections.items()
    }


def _entry(merged: dict[str, Any], section: str, name: str, settings: KubeSettings) -> dict[str, Any]:
    entries = {entry["name"]: entry[section] for entry in merged[f"{section}s"]}
    if name in entries:
        return dict(entries[name])
    if not name:
        raise NoClusterError(
            "no cluster is configured: the kubeconfig has no current context", hint=_HOW_TO_CHOOSE
        )
    if settings.sandbox:
        raise _not_the_sandbox(f'the {section} "{name}"')
    raise (NoSuchContextError if section == "context" else StackdeckError)(
        f'the kubeconfig has no {section} "{name}"', hint=f"It has: {', '.join(entries) or 'none'}."
    )


def _require_sandbox(cluster: dict[str, Any], sandbox: Path) -> None:
    own = _merge([(sandbox.parent, sandbox.read_bytes())])["clusters"][0]["cluster"]
    if cluster["server"] != own["server"] or "proxy-url" in cluster:
        raise _not_the_sandbox(cluster["server"])


def _not_the_sandbox(what: str) -> StackdeckError:
    return StackdeckError(
        f"with --sandbox only the sandbox may be reached, and this provider names {what}",
        hint="Leave out the provider's kubeconfig and context, or run without --sandbox.",
    )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Replace a parser's errors, whose messages would quote the file and its credentials."""
    try:
        yield
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise StackdeckError(
            f"{name} is not valid YAML{f' (line {mark.line + 1})' if mark else ''}"
        ) from None
    except OSError as error:
        raise StackdeckError(f"{name} can't be used: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise StackdeckError(
            f"{name} is not a kubeconfig", hint="Check it with `kubectl config view`."
        ) from None
