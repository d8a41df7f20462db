"""The objects that install the controller in a cluster."""

from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import orjson
import yaml

from engine.gitops.resource import GROUP, PLURAL, Object

WEBHOOK_PREFIX = "STACKDECK_WEBHOOK_"
POD_SECURITY = {
    "runAsNonRoot": True,
    "runAsUser": 65532,
    "runAsGroup": 65532,
    "fsGroup": 65532,
    "seccompProfile": {"type": "RuntimeDefault"},
}
CONTAINER_SECURITY = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}

_NAME = "stackdeck-controller"
_PORT = 8080
_RBAC = "rbac.authorization.k8s.io"
_RIGHTS = (
    (GROUP, [PLURAL], "get list watch patch"),
    (GROUP, [f"{PLURAL}/status"], "patch"),
    # Applying an object that doesn't exist takes both create and patch.
    ("batch", ["jobs"], "get create patch delete"),
    ("coordination.k8s.io", ["leases"], "get create patch"),
    # A run's report.
    ("", ["configmaps"], "get"),
    # Why a Job doesn't start, or how it ended.
    ("", ["pods"], "list"),
    ("", ["events"], "create list"),
    ("source.toolkit.fluxcd.io", ["gitrepositories", "ocirepositories", "buckets"], "get"),
)


def default_image() -> str:
    return f"stackdeck:{metadata.version('stackdeck')}"


def definition() -> Object:
    return dict(yaml.safe_load(Path(__file__).with_name("crd.yaml").read_bytes()))


def installation(namespace: str, image: str, watched: Sequence[str]) -> list[Object]:
    """Return the objects to apply. With `watched`, the controller has its rights in those namespaces only."""
    own = {"name": _NAME, "namespace": namespace}
    rules = [
        {"apiGroups": [group], "resources": kinds, "verbs": verbs.split()} for group, kinds, verbs in _RIGHTS
    ]
    binding = {
        "apiVersion": f"{_RBAC}/v1",
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _NAME},
        "subjects": [{"kind": "ServiceAccount", **own}],
    }
    bindings = [{"kind": "RoleBinding", "metadata": own | {"namespace": each}, **binding} for each in watched]
    return [
        definition(),
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": own},
        {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": _NAME}, "rules": rules},
        *(bindings or [{"kind": "ClusterRoleBinding", "metadata": {"name": _NAME}, **binding}]),
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": own, "spec": _deployment(image, watched)},
    ]


def as_yaml(objects: Sequence[Object]) -> str:
    """Dump objects as YAML. They pass through JSON, so that shared values don't become anchors."""
    ordered = ({key: each[key] for key in ("apiVersion", "kind", "metadata")} | each for each in objects)
    return yaml.safe_dump_all((orjson.loads(orjson.dumps(each)) for each in ordered), sort_keys=False)


def _deployment(image: str, watched: Sequence[str]) -> Object:
    labels, probe = {"app.kubernetes.io/name": _NAME}, {"httpGet": {"path": "/healthz", "port": "http"}}
    flags = f"--image={image}", f"--listen=:{_PORT}", *(f"--watch={each}" for each in watched)
    container = {
        "name": "controller",
        "image": image,
        "args": ["controller", "run", *flags],
        "envFrom": [{"prefix": WEBHOOK_PREFIX, "secretRef": {"name": "stackdeck-webhook", "optional": True}}],
        "ports": [{"name": "http", "containerPort": _PORT}],
        "readinessProbe": probe,
        "livenessProbe": probe | {"initialDelaySeconds": 30},
        "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "securityContext": CONTAINER_SECURITY,
    }
    pod = {
        "serviceAccountName": _NAME,
        "enableServiceLinks": False,
        "securityContext": POD_SECURITY,
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {}}],
    }
    scraping = {"prometheus.io/scrape": "true", "prometheus.io/port": str(_PORT)}
    template = {"metadata": {"labels": labels, "annotations": scraping}, "spec": pod}
    return {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
