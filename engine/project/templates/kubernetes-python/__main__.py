"""An nginx Deployment, and a Service that reaches it from inside the cluster."""

import pulumi
import pulumi_kubernetes as k8s

# Change it with `stackdeck config set replicas 3`.
replicas = pulumi.Config().get_int("replicas", 1)
labels = {"app": "nginx"}

deployment = k8s.apps.v1.Deployment(
    "nginx",
    spec={
        "replicas": replicas,
        "selector": {"match_labels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {
                "containers": [
                    {"name": "nginx", "image": "nginx:1.28", "ports": [{"container_port": 80}]},
                ],
            },
        },
    },
)

service = k8s.core.v1.Service(
    "nginx",
    spec={"type": "ClusterIP", "selector": labels, "ports": [{"port": 80}]},
    opts=pulumi.ResourceOptions(depends_on=[deployment]),
)

pulumi.export("deployment", deployment.metadata.name)
pulumi.export("service", service.metadata.name)
pulumi.export("cluster_ip", service.spec.cluster_ip)
