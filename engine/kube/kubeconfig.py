"""Finds the cluster that a provider's settings name, by kubectl's rules, and logs in with the official client."""

import hashlib
import ipaddress
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader
from urllib3.exceptions import InsecureRequestWarning

from engine.kube.credentials import CredentialPlugin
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
    configuration: Any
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
        configuration = _configuration(cluster, user)
        authority = Path(configuration.ssl_ca_cert).read_bytes() if configuration.ssl_ca_cert else b""
        address = hashlib.sha256(cluster["server"].encode() + b"\n" + authority).hexdigest()
        has_token = bool(user.get("token"))
        return Access(
            configuration,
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


def _configuration(cluster: dict[str, Any], user: dict[str, Any]) -> Any:
    if impersonation := [key for key in user if key.partition("-")[0] == "as" and user[key]]:
        raise StackdeckError(f'impersonation ("{impersonation[0]}" in the kubeconfig) is not supported')
    if not cluster["server"].startswith(("https://", "http://")):
        raise StackdeckError(f'the kubeconfig\'s server "{cluster["server"]}" must start with https://')
    user = {key: value for key, value in user.items() if key != "exec"}
    chosen = {
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    configuration = Configuration()
    KubeConfigLoader(chosen, active_context="it").load_and_set(configuration)
    if _is_loopback(cluster["server"]) and not cluster.get("proxy-url"):
        configuration.proxy = None
    elif configuration.proxy:
        _use_proxy(configuration, is_named=bool(cluster.get("proxy-url")))
    if not configuration.verify_ssl:
        # The kubeconfig asks for this, and the warning would be printed over the screen.
        warnings.simplefilter("ignore", InsecureRequestWarning)
    return configuration


def _use_proxy(configuration: Any, *, is_named: bool) -> None:
    """Set up the proxy as kubectl does: NO_PROXY doesn't apply to a `proxy-url`, and SOCKS resolves names itself."""
    text = configuration.proxy
    proxy = urlsplit(text if "://" in text else f"http://{text}")
    if proxy.scheme not in ("http", "https", "socks5", "socks5h"):
        raise StackdeckError(f'a proxy must be http, https or socks5, not "{proxy.scheme}"')
    if proxy.scheme.startswith("socks"):
        proxy = proxy._replace(scheme="socks5h")
    elif proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
        proxy = proxy._replace(netloc=proxy.netloc.rpartition("@")[2])
    configuration.proxy = proxy.geturl()
    if is_named:
        configuration.no_proxy = ""


def _merge(documents: list[tuple[Path, bytes]]) -> dict[str, Any]:
    """Merge kubeconfigs so that the first to set a value wins. The official client takes the last current context."""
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


def _is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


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
    except (OSError, ConfigException) as error:
        raise StackdeckError(f"{name} can't be used: {error}") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise StackdeckError(
            f"{name} is not a kubeconfig", hint="Check it with `kubectl config view`."
        ) from None
