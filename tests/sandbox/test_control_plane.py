import json
import socket
import subprocess

import pytest

from engine.support.tools import find_tool
from tests.support.cluster import ClusterError, wait_for


def test_kubectl_works_with_the_kubeconfig_and_roles_are_enforced(sandbox, tmp_path):
    def kubectl(*arguments):
        command = [find_tool("kubectl"), "--kubeconfig", sandbox.kubeconfig, "--cache-dir", tmp_path]
        return subprocess.run([*command, *arguments], capture_output=True, text=True).stdout.strip()

    assert kubectl("config", "get-contexts", "-o", "name") == "sandbox"
    assert json.loads(kubectl("get", "--raw", "/version"))["gitVersion"] == sandbox.status().version
    assert kubectl("auth", "can-i", "list", "secrets") == "yes"
    assert kubectl("auth", "can-i", "list", "secrets", "--as=system:serviceaccount:default:default") == "no"


def test_the_audit_log_holds_the_users_requests_without_their_bodies(sandbox, cluster):
    namespace = cluster.namespace()
    secret = {"metadata": {"name": "login"}, "data": {"password": "aHVudGVyMg=="}}
    cluster.create(f"/api/v1/namespaces/{namespace}/secrets", secret)

    log = sandbox.log_folder / "audit.log"
    wait_for(lambda: f"{namespace}/secrets" in log.read_text(), "the request to be logged")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    secrets = [event for event in events if event["requestURI"].endswith(f"{namespace}/secrets")]
    assert [event["verb"] for event in secrets] == ["create"]
    assert {event["user"]["username"] for event in events} == {"sandbox-admin"}
    assert "aHVudGVyMg" not in log.read_text()


def test_the_api_server_dials_no_webhook(cluster):
    namespace = cluster.namespace()
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"

    def refusal():
        try:
            cluster.create(f"/api/v1/namespaces/{namespace}/secrets", {"metadata": {"generateName": "s"}})
        except ClusterError as error:
            return str(error)
        return None

    with socket.create_server(("127.0.0.1", 0)) as listener:
        hook = {
            "name": "hook.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{listener.getsockname()[1]}"},
            "rules": [
                {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        cluster.create(hooks, {"metadata": {"name": namespace}, "webhooks": [hook]})
        try:
            assert "the-sandbox-runs-no-containers" in wait_for(refusal, "the webhook to take effect")
        finally:
            cluster.delete(f"{hooks}/{namespace}")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_test_client_applies_as_the_manager_that_it_is_given(cluster):
    path = f"/api/v1/namespaces/{cluster.namespace()}/configmaps/settings"

    def settings(mood):
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "settings"},
            "data": {"mood": mood},
        }

    cluster.apply(path, settings("🙂"), manager="one")
    with pytest.raises(ClusterError, match="409"):
        cluster.apply(path, settings("🙃"), manager="two")
    assert cluster.apply(path, settings("🙃"), manager="two", force=True)["data"] == {"mood": "🙃"}
