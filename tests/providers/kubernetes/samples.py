"""Inputs for Kubernetes objects, and kubeconfigs."""

import uuid

import yaml

NO_WAIT = {"annotations": {"pulumi.com/skipAwait": "true"}}


def annotated(inputs, **annotations):
    steering = {f"pulumi.com/{name}": value for name, value in annotations.items()}
    return inputs | {"metadata": inputs.get("metadata", {}) | {"annotations": steering}}


def named(name, inputs=None, **metadata):
    return (inputs or {}) | {"metadata": {"name": name, **metadata}}


def kubeconfig(cluster, user=None, name="prod", **context):
    return yaml.safe_dump(
        {
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user or {}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        }
    )


def plugin(folder, script):
    (folder / "login").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "login").chmod(0o755)
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login"}}


def template(app="web", image="nginx", **container):
    return {
        "metadata": {"labels": {"app": app}},
        "spec": {"containers": [{"name": "main", "image": image, **container}]},
    }


def workload(app="web", image="nginx", replicas=1, **container):
    selector = {"matchLabels": {"app": app}}
    return {
        "spec": {"replicas": replicas, "selector": selector, "template": template(app, image, **container)}
    }


def job(image="busybox"):
    pod = template("job", image)["spec"] | {"restartPolicy": "Never"}
    return {"spec": {"backoffLimit": 0, "template": {"spec": pod}}}


def claim(size="1Gi", **spec):
    return {"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}}


def binding(role, *users):
    return {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user} for user in users],
    }


def definition(kind="Widget", scope="Namespaced"):
    """A CRD in a group of its own, and the type of its objects."""
    group, plural = f"g{uuid.uuid4().hex[:8]}.example.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    return {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}, f"{group}/v1:{kind}"
