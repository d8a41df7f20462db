"""The services. Change the version, the memory or proxy.conf, and save."""

from pathlib import Path

import pulumi
from pulumi_kubernetes.apps.v1 import Deployment
from pulumi_kubernetes.core.v1 import ConfigMap, Secret, Service
from pulumi_kubernetes.networking.v1 import Ingress

NAMES = ["accounts", "books", "fines", "loans", "notices", "reviews", "search", "web"]
PINNED = {"web": "5.0.2"}
PROXY_CONF = Path(__file__).with_name("proxy.conf").read_text()

config = pulumi.Config()
platform = pulumi.StackReference(f"organization/platform/{pulumi.get_stack()}")
database = pulumi.StackReference(f"organization/database/{pulumi.get_stack()}")
namespace = platform.require_output("namespace")
login = Secret(
    "database", metadata={"namespace": namespace}, string_data={"URL": database.require_output("url")}
)


def service(name: str) -> pulumi.Output[str]:
    options = pulumi.ResourceOptions(parent=pulumi.ComponentResource("library:index:Service", name))
    labels = {"app": name}
    metadata = {"name": name, "namespace": namespace}
    proxy = ConfigMap(
        f"{name}-proxy", options, metadata={"namespace": namespace}, data={"proxy.conf": PROXY_CONF}
    )
    containers = [
        {
            "name": "app",
            "image": f"images.library.test/{name}:{PINNED.get(name) or config.get('version', '2.3.0')}",
            "env_from": [{"secret_ref": {"name": login.metadata.name}}],
            "resources": {"requests": {"memory": "128Mi"}},
        },
        {
            "name": "proxy",
            "image": "nginx:1.27.0",
            "volume_mounts": [{"name": "conf", "mount_path": "/conf"}],
        },
    ]
    volumes = [{"name": "conf", "config_map": {"name": proxy.metadata.name}}]
    pods = {"metadata": {"labels": labels}, "spec": {"containers": containers, "volumes": volumes}}
    spec = {"replicas": config.get_int("replicas", 1), "selector": {"match_labels": labels}, "template": pods}
    Deployment(name, options, metadata=metadata, spec=spec)
    Service(name, options, metadata=metadata, spec={"selector": labels, "ports": [{"port": 80}]})
    host = pulumi.Output.format("{}.{}", name, platform.require_output("domain"))
    path = {
        "path": "/",
        "path_type": "Prefix",
        "backend": {"service": {"name": name, "port": {"number": 80}}},
    }
    Ingress(name, options, metadata=metadata, spec={"rules": [{"host": host, "http": {"paths": [path]}}]})
    return host


pulumi.export("hosts", {name: service(name) for name in NAMES})
