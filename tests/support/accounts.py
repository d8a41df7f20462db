"""A ServiceAccount with few rights, on the tests' API server."""

import os
from pathlib import Path

import yaml

from tests.support.cluster import Cluster, ClusterError, wait_for


def act_as_watcher(cluster: Cluster, namespace: str) -> None:
    """Make KUBECONFIG's user one who may read the namespace's workloads, and nothing such as their logs."""
    rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}"
    resources = ["pods", "services", "configmaps", "events", "deployments", "replicasets"]
    rules = [{"apiGroups": ["", "apps"], "resources": resources, "verbs": ["get", "list", "watch"]}]
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": namespace}]
    named = {"metadata": {"name": "watcher"}}
    cluster.create(f"{rbac}/roles", named | {"rules": rules})
    role = {"kind": "Role", "name": "watcher"}
    cluster.create(f"{rbac}/rolebindings", named | {"roleRef": role, "subjects": subjects})
    token = cluster.create(f"/api/v1/namespaces/{namespace}/serviceaccounts/default/token", {"spec": {}})
    config = yaml.safe_load((path := Path(os.environ["KUBECONFIG"])).read_text())
    config["users"][0]["user"] = {"token": token["status"]["token"]}
    path.write_text(yaml.safe_dump(config))

    def may_read():
        try:
            return Cluster(path).get(f"/api/v1/namespaces/{namespace}/pods")
        except ClusterError:
            return None

    wait_for(may_read, "the server's cache of rights")
