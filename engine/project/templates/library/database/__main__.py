"""The database, in the platform's namespace."""

import pulumi
from pulumi_kubernetes.apps.v1 import StatefulSet
from pulumi_kubernetes.core.v1 import Secret, Service

config = pulumi.Config()
password = config.require_secret("password")
namespace = pulumi.StackReference(f"organization/platform/{pulumi.get_stack()}").require_output("namespace")
labels = {"app": "postgres"}
metadata = {"name": "postgres", "namespace": namespace}

login = Secret("postgres", metadata=metadata, string_data={"POSTGRES_PASSWORD": password})
service = Service("postgres", metadata=metadata, spec={"selector": labels, "ports": [{"port": 5432}]})
container = {
    "name": "postgres",
    "image": "postgres:17.2",
    "env_from": [{"secret_ref": {"name": login.metadata.name}}],
    "volume_mounts": [{"name": "data", "mount_path": "/var/lib/postgresql/data"}],
}
storage = {
    "access_modes": ["ReadWriteOnce"],
    "resources": {"requests": {"storage": config.get("storage", "5Gi")}},
}
StatefulSet(
    "postgres",
    metadata=metadata,
    spec={
        "service_name": "postgres",
        "selector": {"match_labels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        "volume_claim_templates": [{"metadata": {"name": "data"}, "spec": storage}],
    },
)

pulumi.export(
    "url", pulumi.Output.format("postgres://postgres:{}@{}/library", password, service.metadata.name)
)
