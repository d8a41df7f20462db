"""`new` and `sandbox`."""

import os
from pathlib import Path

import psutil
import pytest

from engine.sandbox import Sandbox
from tests.support import sdks
from tests.support.cluster import Cluster
from tests.support.processes import is_alive


def test_new_lists_the_templates_and_names_them_for_a_wrong_one(cli):
    names = [line.split()[0] for line in cli("new").stdout.splitlines()]

    assert {"python", "aws-python", "kubernetes-go", "kubernetes-typescript", "wordpress"} < set(names)
    assert "kubernetes-python, aws-python" in cli("new", "aws-go", status=1).stderr


@pytest.fixture
def node_template(tmp_path, monkeypatch):
    """Its one dependency is a folder in it, so installing it needs no registry."""
    sdks.use(sdks.node_environment() | {"npm_config_offline": "true"}, monkeypatch)
    (folder := tmp_path / "template" / "helper").mkdir(parents=True)
    (folder / "package.json").write_text('{"name": "helper", "version": "1.0.0"}')
    (folder.parent / "package.json").write_text(
        '{"name": "${PROJECT}", "dependencies": {"helper": "file:helper"}}'
    )
    (folder.parent / "Pulumi.yaml").write_text(
        "name: ${PROJECT}\nruntime: nodejs\ntemplate:\n  quickstart: Have fun.\n  config:\n"
        "    size: {default: 2}\n    kubernetes:namespace: {default: web}\n    token: {secret: true}\n    owner:\n"
    )
    return folder.parent


def test_new_sets_a_templates_config_and_installs_its_dependencies(cli, node_template, tmp_path):
    said = cli("new", "../template", "--dir", "../site", "-c", "size=5", "-c", "token=swordfish").stderr

    assert (tmp_path / "site/node_modules/helper/package.json").exists()
    assert all(part in said for part in ("`npm install`", "added 1 package", "config set owner", "Have fun."))
    config = cli("-C", "../site", "config", "--json").json
    assert (config["site:size"]["value"], config["kubernetes:namespace"]["value"]) == ("5", "web")
    assert config["site:token"]["secret"]
    assert "swordfish" not in (tmp_path / "site/Pulumi.dev.yaml").read_text()


def test_an_install_that_fails_keeps_the_project_and_says_how_to_go_on(cli, node_template, tmp_path):
    (node_template / "package.json").write_text("{broken")

    said = cli("new", "../template", "--dir", "../site", status=1).stderr

    assert "`npm install` failed" in said
    assert f"The project was created. Run `npm install` in {tmp_path / 'site'}" in said
    assert cli("-C", "../site", "stack", "ls", "--json").json[0]["name"] == "dev"


def test_only_an_install_needs_the_toolchain(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert "`go mod tidy`" in cli("new", "kubernetes-go", "--dir", "../bare", "--generate-only").stderr
    assert {path.name for path in (tmp_path / "bare").iterdir()} == {"Pulumi.yaml", "go.mod", "main.go"}
    assert "`go` is not on PATH" in cli("new", "kubernetes-go", "--dir", "../site", status=1).stderr
    for template in "python", "kubernetes-python", "wordpress":
        assert "Installing" not in cli("new", template, "--dir", f"../{template}").stderr


def test_the_sandbox_is_offered_only_for_a_program_that_it_can_serve(cli):
    assert "--sandbox" in cli("new", "wordpress", "--dir", "../blog").stderr
    assert cli("new", "python", "--dir", "../empty").stderr.endswith("to open the workbench.\n")


@pytest.mark.slow
@pytest.mark.parametrize(("manager", "lock"), [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock")])
def test_new_installs_with_the_package_manager_that_the_template_names(
    cli, node_template, tmp_path, monkeypatch, manager, lock
):
    monkeypatch.setenv("PATH", f"{sdks.NODE_MODULES / '.bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("YARN_DISABLE_SELF_UPDATE_CHECK", "true")
    (node_template / "Pulumi.yaml").write_text(
        f"name: x\nruntime: {{name: nodejs, options: {{packagemanager: {manager}}}}}\n"
    )

    cli("new", "../template", "--dir", "../site")

    assert (tmp_path / "site" / lock).exists()
    assert (tmp_path / "site/node_modules/helper/package.json").exists()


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

        assert "needs confirmation" in cli("sandbox", "reset", status=1).stderr
        cli("sandbox", "reset", "--yes")
        assert not any(map(is_alive, processes))
        assert cli("history", "--json", "--sandbox").json == []
        assert "was not running" in cli("sandbox", "stop").stderr
    finally:
        Sandbox().stop()
