"""The GitOps tab, with the real controller."""

import asyncio
import base64

import pytest

from tests.support.gitops import CLAIM, PAGE

pytestmark = pytest.mark.slow

KEYED = f'{PAGE}k8s.core.v1.Secret("key", string_data={{"key": pulumi.Output.secret("open sesame")}})'


async def test_a_pending_plan_is_read_and_approved_without_its_passphrase(site, shop, workbench, monkeypatch):
    site.repository.commit(KEYED)
    site.start()
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    shop.write('k8s.core.v1.ConfigMap("mine", metadata={"name": "mine"})')
    async with workbench(shop) as driver:
        await driver.planned("2 to create")
        await driver.press("6")
        await driver.see("There are no Stacks")
        site.add()
        await driver.see_row("web", "to approve: 3 to create")

        await driver.press("enter")
        await driver.go_to("page")
        await driver.see("color", "red")
        await driver.go_to("key")
        await driver.see("[secret]", without="open sesame")

        await driver.press("D", "r", "u")
        await driver.see(f"{site.namespace} / web?", site.get()["status"]["plan"]["pending"])
        await driver.press("enter")
        await driver.see(without="web?")
        assert "approvePlan" not in site.get()["spec"]

        await driver.press("u")
        await driver.see("web?")
        await driver.press("y")
        await driver.see_row("web", "ready")
        assert site.config_map("web")["data"]["color"] == "red"

        site.cluster.patch(site.path("configmaps", "web"), {"data": {"color": "[b]green"}}, "kubectl-edit")
        await driver.press("p")
        await driver.see("to approve: 1 to update", "Drift in")
        await driver.press("enter")
        await driver.see("Drift that this plan undoes", "[b]green → red")

        await driver.press("1")
        await driver.planned("mine", "2 to create")
    assert site.cluster.get(shop.path("configmaps", "mine")) is None


async def test_a_plan_that_is_no_longer_pending_or_is_damaged_is_not_approved(site, shop, workbench):
    site.repository.commit(PAGE)
    site.start()
    site.add()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("6")
        await driver.see_row("web", "to approve")
        await driver.press("u")
        await driver.see("web?")
        site.repository.commit(PAGE.replace("red", "blue"))
        await asyncio.to_thread(site.run_again, "PlanPending")
        await driver.see("no longer pending")
        await driver.press("y", "escape", "1")

        damaged = {"binaryData": {"plan.json.gz": base64.b64encode(b"nonsense").decode()}}
        site.cluster.patch(site.path("configmaps", "stackdeck-web"), damaged)
        await driver.press("6")
        await driver.see("the stored plan is damaged")
        await driver.press("u")
        await driver.see("can't be approved from here")
    assert "approvePlan" not in site.get()["spec"]


async def test_a_plan_too_large_for_the_cluster_is_read_from_the_backend(site, shop, workbench):
    site.repository.commit(
        """
        import random
        for n in range(4):
            noise = random.Random(n).randbytes(400_000).hex()
            k8s.core.v1.ConfigMap(f"map{n}", metadata={"name": f"map{n}"}, data={"noise": noise})
        """
    )
    site.start()
    site.add()
    await asyncio.to_thread(site.until, "PlanPending")
    assert not site.config_map("stackdeck-web").get("binaryData")
    [stored] = site.backend.rglob("pending-plan.json.gz")
    assert stored.stat().st_size > 1 << 20
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("6")
        await driver.see_row("web", "5 to create")
        await driver.press("enter")
        await driver.see("map3")
        await driver.press("u")
        await driver.see("web?")
        await driver.press("y")
        await driver.see_row("web", "ready")
    assert site.config_map("map3")
    assert not stored.exists()


async def test_the_typed_name_accepts_the_data_loss_of_one_plan(site, shop, workbench):
    site.repository.commit(CLAIM + PAGE)
    site.start()
    site.add(approvePlan="auto")
    await asyncio.to_thread(site.until, "Applied")
    uid = site.config_map("web")["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "web", "uid": uid}
    site.cluster.create(site.path("configmaps"), {"metadata": {"name": "theirs", "ownerReferences": [owner]}})
    site.repository.commit(CLAIM.replace("first", "second"))
    status = await asyncio.to_thread(site.run_again, "PlanPending")
    assert status["plan"]["summary"] == "1 to replace, 1 to delete, 2 deleted along"
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("6")
        await driver.see_row("web", "to approve")
        await driver.press("u")
        await driver.see("This loses stored data", "also deletes ConfigMap", "theirs")
        await driver.press(*"web", "enter")
        await driver.see_row("web", "ready")
    assert site.get()["spec"]["approvePlan"] == "auto"

    site.repository.commit(CLAIM.replace("first", "third"))
    await asyncio.to_thread(site.run_again, "PlanPending")
    assert site.cluster.get(site.path("persistentvolumeclaims", "second"))


async def test_the_plan_of_a_guarded_stack_takes_the_name_and_accepts_no_loss(site, shop, workbench):
    (site.repository.folder / "Pulumi.yaml").write_text(
        (site.repository.folder / "Pulumi.yaml").read_text() + "config:\n  stackdeck:guarded: {value: true}\n"
    )
    site.repository.commit(PAGE)
    site.start()
    site.add()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("6")
        await driver.see_row("web", "to approve")
        await driver.press("u")
        await driver.see("GUARDED · Update", "The stack is guarded. Type web to confirm")
        await driver.press(*"web", "enter")
        await driver.see_row("web", "ready")
    assert "approveDataLoss" not in site.get()["spec"]
