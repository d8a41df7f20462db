"""The committed stores: one that the pulumi CLI wrote, and one of each released format of ours."""

import json
import os
import shutil
from pathlib import Path

from engine.model.plan import Op
from engine.model.values import Secret
from tests.e2e.state.helpers import FIXTURES, state_of
from tests.support.projects import changes, write_kubeconfig

DB = {"port": 5432, "password": Secret("hunter2")}


def install(name, shop, backend) -> Path:
    shutil.rmtree(backend)
    shutil.copytree(FIXTURES / name / "state", backend)
    shutil.copytree(FIXTURES / "project", shop.folder, dirs_exist_ok=True)
    shutil.copy(FIXTURES / name / "Pulumi.dev.yaml", shop.folder)
    return FIXTURES / name


def test_pulumis_store_prints_as_pulumi_printed_it(offline_shop, backend):
    printed = json.loads((install("pulumi-3.260", offline_shop, backend) / "printed.json").read_text())
    # Pulumi leaves every version at 0, and says nothing of locks.
    for entry, version in zip(printed["stack history"], (2, 1), strict=True):
        entry["version"] = version
    printed["stack ls"][0]["updateInProgress"] = False
    assert {command: offline_shop.json(*command.split()) for command in printed} == printed
    [scaled] = offline_shop.stack.report(2).steps
    assert (scaled.step.op, scaled.step.changed) == (Op.UPDATE, (("spec", "replicas"),))


async def test_pulumis_store_gives_an_empty_plan_once_it_is_pinned(shop, cluster, backend):
    install("pulumi-3.260", shop, backend)
    write_kubeconfig(cluster.kubeconfig, Path(os.environ["KUBECONFIG"]), "shop")
    assert "none of this stack's objects were found" in (await shop.stack.preview()).errors[0].message
    await shop.stack.retarget(write=True)
    plan = await shop.preview()
    assert changes(plan) == {}
    assert not plan.has_changes


async def test_the_store_of_version_0_1_opens_and_recovers(offline_shop, backend):
    folder = install("stackdeck-0.1", offline_shop, backend)
    stack = offline_shop.stack
    assert [(each.version, each.message, each.user) for each in stack.history()] == [
        (2, "second", "ann"),
        (1, "first", "ann"),
    ]
    assert [each.step.changed for each in stack.report(2).steps] == [(("spec", "replicas"),)]
    assert [target.id for target in stack.targets()] == ["16e942bc-b92f-4082-8935-e4730db41d4c"]
    assert stack.config(reveal=True)["shop:password"] == DB["password"]
    plan = stack.load_plan((folder / "plan.json").read_bytes(), "plan.json")
    assert (changes(plan), plan.new_outputs["db"]) == ({"web": "update"}, DB)

    [holder] = stack.holders()
    assert (holder.user, holder.host, holder.tool, holder.local) == ("ann", "laptop", "stackdeck", False)
    stack.cancel()
    assert await stack.recover({}) == ()
    assert state_of().journal() is None
    snapshot = stack.snapshot(reveal=True)
    assert (snapshot.outputs["db"], snapshot.pending) == (DB, ())
    [first] = (record for record in snapshot.records if record.urn.name == "first")
    assert first.inputs["data"] == {"a": DB["password"]}


async def test_the_store_of_9449e34_opens_whole_and_takes_new_updates(shop, cluster, backend):
    folder = install("stackdeck-9449e34", shop, backend)
    stack = shop.stack
    assert [(each.version, each.message) for each in stack.history()] == [(2, "second"), (1, "first")]
    assert [each.step.changed for each in stack.report(2).steps] == [(("spec", "replicas"),)]
    assert [step.urn.name for step in stack.compare(1, 2)[0]] == ["web"]
    assert [(len(target.id), target.namespace) for target in stack.targets()] == [(36, "")]
    assert stack.config(reveal=True)["shop:password"] == DB["password"]
    plan = stack.load_plan((folder / "plan.json").read_bytes(), "plan.json")
    assert (changes(plan), plan.new_outputs["db"], plan.drift) == ({"web": "update"}, DB, ())

    stack.cancel()
    assert await stack.recover({}) == ()
    records = {(each.urn.kind, each.urn.name): each for each in stack.snapshot(reveal=True).records}
    assert records["ConfigMap", "first"].inputs["data"] == {"a": DB["password"]}
    assert records["Service", "never"].init_errors
    assert records["Deployment", "web"].outputs["spec"]["replicas"] == 2

    # Its cluster is gone, so it moves to this one.
    assert "the stack is pinned to" in (await stack.preview()).errors[0].message
    await stack.retarget(write=True)
    await shop.up(refresh=True)
    assert [each.version for each in stack.history()] == [4, 3, 2, 1]
    assert not (await shop.preview()).has_work
