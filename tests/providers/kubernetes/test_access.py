"""Finding the cluster, logging in to it, and losing it."""

import base64
import json
import os
import socket
from http.server import BaseHTTPRequestHandler

import pytest

from engine.kube.client import KubeClient, UnavailableError
from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings, read_settings
from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.model.values import UNKNOWN
from tests.providers.kubernetes.samples import binding, kubeconfig, plugin
from tests.support.serving import running, web_server

MAP = "core/v1:ConfigMap"


@pytest.fixture
def server():
    """Gives the `answers` in turn: a status and a body, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if answer := httpd.answers.pop(0):
                self.send_response(answer[0])
                self.send_header("Retry-After", "0")
                self.end_headers()
                self.wfile.write(answer[1])

        do_GET = do_PATCH = answer

    with running(web_server(Handler)) as httpd:
        httpd.kubeconfig = kubeconfig({"server": httpd.url})
        yield httpd


async def test_the_target_is_the_uid_of_kube_system(kube, cluster):
    target = await kube.provider.target()

    assert target.id == cluster.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]
    assert target.label.startswith("sandbox (https://127.0.0.1:")


async def test_files_merge_by_kubectls_rules_and_the_namespace_by_pulumis(
    connect, real, tmp_path, monkeypatch
):
    cluster, user = real
    (folder := tmp_path / "kube").mkdir()
    (folder / "ca.pem").write_bytes(base64.b64decode(cluster["certificate-authority-data"]))
    (folder / "token").write_text(f"{user['token']}\n")
    relative = {"server": cluster["server"], "certificate-authority": "ca.pem"}
    (folder / "a").write_text(kubeconfig(relative, {"tokenFile": "token"}, "a", namespace="from-a"))
    (folder / "b").write_text(kubeconfig(cluster, user, "b"))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(folder / name) for name in ("absent", "a", "b")))

    async def namespace(driver, **metadata):
        return (await driver.declare(MAP, {"metadata": metadata})).inputs["metadata"]["namespace"]

    assert await namespace(connect()) == "from-a"
    assert await namespace(connect(context="b")) == "default"
    assert await namespace(connect(namespace="from-provider")) == "from-provider"
    assert await namespace(connect(namespace="from-provider"), namespace="own") == "own"
    assert "namespace" not in (await connect().declare("core/v1:Namespace", {})).inputs["metadata"]

    provider = connect().provider
    assert not provider.outdated()
    os.utime(folder / "b", (1, 1))
    assert provider.outdated()


async def test_a_credential_plugin_is_run_again_only_when_its_token_has_expired(connect, real, tmp_path):
    cluster, user = real
    for year, later_runs in ("2999", 0), ("2001", 1):
        status = {"token": user["token"], "expirationTimestamp": f"{year}-01-01T00:00:00Z"}
        script = f"echo $KUBERNETES_EXEC_INFO >> {tmp_path}/{year}\necho '{json.dumps({'status': status})}'"
        driver = connect(kubeconfig=kubeconfig(cluster, plugin(tmp_path, script)))

        assert (await driver.provider.target()).id
        questions = [json.loads(line) for line in (tmp_path / year).read_text().splitlines()]
        assert [each["spec"] for each in questions] == [{"interactive": False}] * (1 + later_runs)


@pytest.mark.parametrize(
    ("script", "refusal"),
    [
        ("echo 'SSO session expired' >&2; exit 1", r'plugin ".*login" failed: SSO session expired'),
        ("echo token=hunter22", r"printed no ExecCredential$"),
        (None, "can't run the credential plugin .*: No such file"),
    ],
)
async def test_a_credential_plugin_that_fails_is_named(connect, real, tmp_path, script, refusal):
    user = plugin(tmp_path, script)
    if script is None:
        (tmp_path / "login").unlink()

    with pytest.raises(StackdeckError, match=refusal):
        await connect(kubeconfig=kubeconfig(real[0], user)).provider.target()


async def test_a_user_with_rights_in_one_namespace_can_work_there(kube, connect, real, cluster):
    accounts = f"/api/v1/namespaces/{kube.namespace}/serviceaccounts"
    token = cluster.create(f"{accounts}/default/token", {"spec": {}})["status"]["token"]
    limited = connect(kubeconfig=kubeconfig(real[0], {"token": token}), namespace=kube.namespace)
    assert "not checked by the server" in (await limited.preview(MAP, {})).notes[0]
    with pytest.raises(StackdeckError, match='cannot patch resource "configmaps"'):
        await limited.create(MAP, {})

    target = await limited.provider.target()

    assert target.id == ""
    assert target.matches(await kube.provider.target())
    await kube.create(
        "rbac.authorization.k8s.io/v1:RoleBinding",
        binding("edit", f"system:serviceaccount:{kube.namespace}:default"),
    )
    # The server's cache of rights lags a little.
    while (await limited.preview(MAP, {})).notes:
        pass
    await limited.provider.delete(await limited.create(MAP, {}), limited)


async def test_a_cluster_that_cannot_be_used_is_explained_without_quoting_credentials(connect, real, recwarn):
    cluster, user = real
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"https://127.0.0.1:{closed.getsockname()[1]}"
        for settings, refusal in [
            ({}, "no cluster is configured: there is no kubeconfig at"),
            ({"kubeconfig": "users: [hunter22\na: b"}, r"kubeconfig is not valid YAML \(line 2\)"),
            ({"kubeconfig": "- hunter22\n- b"}, "is not a kubeconfig"),
            ({"kubeconfig": "hunter22" * 99}, "is not a kubeconfig"),
            ({"kubeconfig": "{}"}, "the kubeconfig has no current context"),
            ({"kubeconfig": kubeconfig(cluster), "context": "typo"}, 'has no context "typo"'),
            ({"kubeconfig": kubeconfig({"server": "127.0.0.1"})}, "must start with https://"),
            ({"kubeconfig": kubeconfig(cluster, user | {"as": "viewer"})}, "impersonation"),
            (
                {"kubeconfig": kubeconfig(cluster, {"token": "hunter22"})},
                "doesn't accept the kubeconfig's cred",
            ),
            ({"kubeconfig": kubeconfig(cluster, {"token": "hunter22\nx"})}, "token"),
            (
                {"kubeconfig": kubeconfig({"server": cluster["server"]}, user)},
                "its certificate is not trusted",
            ),
            (
                {"kubeconfig": kubeconfig({"server": down})},
                f"can't reach the cluster at {down}: Connection refused",
            ),
        ]:
            with pytest.raises(StackdeckError, match=refusal) as caught:
                await connect(**settings).provider.target()
            assert "hunter22" not in str(caught.value)

    trusting = kubeconfig({"server": cluster["server"], "insecure-skip-tls-verify": True}, user)
    assert (await connect(kubeconfig=trusting).provider.target()).id
    assert not [each for each in recwarn if "Insecure" in each.category.__name__]


async def test_a_web_server_is_not_taken_for_a_cluster(connect, server):
    server.answers = [(200, b"<html>Sign in</html>")]

    with pytest.raises(StackdeckError, match="is not a Kubernetes API server"):
        await connect(kubeconfig=server.kubeconfig).provider.target()


async def test_a_busy_server_is_asked_again_and_a_write_without_an_answer_stays_open(server, tmp_path):
    api = KubeClient(load_access(KubeSettings(tmp_path, kubeconfig=server.kubeconfig)))

    async def apply(*answers, dry_run=False):
        server.answers = list(answers)
        try:
            return await api.apply("/it", {}, "tests", force=False, dry_run=dry_run)
        except StackdeckError as error:
            return type(error)
        finally:
            assert server.answers == []

    assert await apply((429, b""), None, (503, b""), (200, b'{"kind": "A"}')) == {"kind": "A"}
    assert await apply(*[(429, b"")] * 10) is UnavailableError
    assert await apply(*[(504, b"")] * 4) is OutcomeUnknownError
    assert await apply(*[(504, b"")] * 4, dry_run=True) is UnavailableError
    assert await apply(None, *[(503, b"")] * 3) is OutcomeUnknownError
    api.close()


def test_with_the_sandbox_no_other_cluster_is_reached(cluster, server, tmp_path):
    for settings in {"kubeconfig": server.kubeconfig}, {"context": "prod"}:
        with pytest.raises(StackdeckError, match="with --sandbox only the sandbox may be reached"):
            load_access(read_settings(settings, tmp_path, cluster.kubeconfig))


async def test_a_provider_with_unknown_settings_answers_without_a_cluster(connect):
    driver = connect(kubeconfig=UNKNOWN)

    assert await driver.provider.target() is None
    assert "its provider's settings are not known yet" in (await driver.preview(MAP, {})).notes[0]


@pytest.mark.parametrize(
    ("name", "value"),
    [("renderYamlToDirectory", "out"), ("skipUpdateUnreachable", "true"), ("alwaysRender", True)],
)
def test_a_setting_that_would_be_ignored_is_refused_by_name(connect, name, value):
    with pytest.raises(StackdeckError, match=f'setting "{name}" is not supported'):
        connect(**{name: value})
