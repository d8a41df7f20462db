"""`new` and `sandbox`."""

from pathlib import Path

import psutil

from engine.sandbox import Sandbox
from tests.support.cluster import Cluster


def test_new_lists_the_templates_and_names_them_for_a_wrong_one(cli):
    assert [line.split()[0] for line in cli("new").stdout.splitlines()] == ["kubernetes-python", "wordpress"]
    assert "kubernetes-python, wordpress" in cli("new", "aws-go", status=1).stderr


def test_new_makes_a_project_with_a_selected_stack_and_overwrites_nothing(cli, offline_shop):
    cli(
        "new",
        "kubernetes-python",
        "--dir",
        "../site",
        "--name",
        "blog",
        "--stack",
        "qa",
        "-d",
        "A blog: mine",
    )

    site = offline_shop.folder.parent / "site"
    assert {path.name for path in site.iterdir()} >= {"Pulumi.yaml", "__main__.py", "requirements.txt"}
    [stack] = cli("-C", "../site", "stack", "ls", "--json").json
    assert (stack["name"], stack["current"]) == ("qa", True)

    cli("new", "kubernetes-python", status=1)
    assert (offline_shop.folder / "__main__.py").read_text() == ""
    cli("new", "kubernetes-python", "--dir", "../bad", "--stack", "a b", status=1)
    assert not (offline_shop.folder.parent / "bad").exists()


def test_a_project_may_be_made_again_for_a_stack_that_the_backend_still_has(cli):
    said = cli("new", "kubernetes-python", "--dir", "../again", "--name", "shop").stderr

    assert 'has a stack "dev" already' in said


def test_the_sandbox_starts_keeps_its_own_state_and_is_reset(cli, offline_shop, tools_folder, home):
    offline_shop.write('k8s.core.v1.ConfigMap("settings", metadata={"name": "settings"})')
    assert cli("sandbox", "status").stdout == "stopped\n"
    assert "sandbox start" in cli("sandbox", "kubeconfig", status=1).stderr
    try:
        cli("sandbox", "start")
        assert "already running" in cli("sandbox", "start").stderr
        status = cli("sandbox", "status", "--json").json
        assert status["server"].startswith("https://127.0.0.1:")
        processes = [psutil.Process(pid) for pid in status["pids"].values()]

        assert "sandbox (pods simulated)" in cli("up", "--yes", "--sandbox").stdout
        cluster = Cluster(Path(cli("sandbox", "kubeconfig").stdout.strip()))
        assert cluster.get("/api/v1/namespaces/default/configmaps/settings")
        assert (len(cli("history", "--json", "--sandbox").json), cli("history", "--json").json) == (1, [])
        assert "no cluster is configured" in cli("preview", status=1).stderr
        assert not (home / ".kube").exists()

        assert "needs a yes" in cli("sandbox", "reset", status=1).stderr
        cli("sandbox", "reset", "--yes")
        assert not any(each.is_running() and each.status() != "zombie" for each in processes)
        assert cli("history", "--json", "--sandbox").json == []
        assert "was not running" in cli("sandbox", "stop").stderr
    finally:
        Sandbox().stop()
