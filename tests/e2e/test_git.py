"""`--ref` and a property's last change, with a real chart, the Node.js SDK and a history that Pulumi wrote."""

import pytest

from engine.api.plans import step_changes
from engine.api.project import OpenProject
from engine.model.values import ABSENT
from tests.e2e.helm.helpers import inside, part, release
from tests.e2e.state.test_fixtures import install
from tests.support.charts import write_chart
from tests.support.repositories import Repo
from tests.support.sdks import NODE_MODULES, node_environment


async def test_a_release_is_planned_at_a_ref_and_its_objects_have_a_history(shop, tools_folder):
    write_chart(shop.folder / "site")
    repo = Repo.init(shop.folder)
    for replicas in 2, 3:
        release(shop, f"skip_await=True, values={{'replicas': {replicas}}}")
        repo.commit(f"Scale to {replicas}")
        await shop.up()
    await shop.up()

    with OpenProject(shop.folder).open_at("HEAD~") as stack:
        try:
            plan = await stack.preview()
        finally:
            await stack.close()

    assert inside(plan) == {"web-settings": "same", "web-web": "update"}
    [scaled] = step_changes(deployment := part(plan, "web-web"))
    origin = shop.stack.last_change(deployment.urn, scaled.named)
    assert (origin.update.version, origin.commit.subject, origin.old, origin.new) == (2, "Scale to 3", 2, 3)
    repo.git("switch", "--detach", "HEAD~")
    assert (await shop.preview()).id == plan.id


def test_a_typescript_program_at_a_ref_runs_on_the_installed_packages(offline_shop):
    if not NODE_MODULES.exists():
        pytest.skip("the Node.js SDK is not installed")
    repo, environment = Repo.init(offline_shop.folder), node_environment()
    files = {"Pulumi.yaml": "name: shop\nruntime: nodejs\n", "package.json": "{}"}
    repo.commit("First", files | {"index.ts": "export const size: number = 1;\n"})
    repo.write({"index.ts": "export const size: number = 2;\n"})
    (repo.folder / "node_modules").symlink_to(NODE_MODULES)
    saved = str(repo.folder.parent / "plan.json")

    offline_shop.run("preview", "--ref", "main", "--save-plan", saved, env=environment)

    refused = offline_shop.run("up", "--plan", saved, "--yes", env=environment, status=1)
    assert "index.ts has changed since the plan was made" in refused.stderr
    repo.git("restore", "index.ts")
    offline_shop.run("up", "--plan", saved, "--yes", env=environment)
    assert offline_shop.stack.snapshot().outputs == {"size": 1}


def test_the_last_change_in_a_history_that_pulumi_wrote(offline_shop, backend, monkeypatch):
    install("pulumi-3.260", offline_shop, backend)
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    stack = offline_shop.stack
    urns = {record.urn.kind: record.urn for record in stack.snapshot().records}
    scaled = stack.last_change(urns["Deployment"], ("spec", "replicas"))
    assert (scaled.update.version, scaled.old, scaled.new) == (2, 1, 2)
    secret = stack.last_change(urns["Secret"], ("data",))
    assert (secret.update.version, secret.old, secret.created, secret.uncertain) == (1, ABSENT, True, False)
