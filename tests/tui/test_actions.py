"""Restart, scale, delete a pod and run a CronJob, from the workbench."""

import pytest

from engine.api.project import OpenProject
from engine.model.access import Access, AccessError
from tests.support.workloads import deploy, pod_of, prepare, restarts, workload

SETTINGS = 'k8s.core.v1.ConfigMap("settings", metadata={"name": "settings"}, data={"colour": "red"})'
READS = '{"env_from": [{"config_map_ref": {"name": "settings"}}]}'


async def test_each_action_asks_first_and_is_in_the_history(shop, cluster, workbench):
    await deploy(shop, 'deployment("web", replicas=1)', 'cron_job("report", suspend=True)')
    pod = pod_of(shop, cluster, "web")
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2", "d")
        await driver.see("Move to a Pod")
        await driver.see_row("Pod", "Running")
        await driver.go_to("Pod")
        await driver.press("T")
        await driver.see(f"Restart Deployment {shop.namespace}/web?", driver.model.stored.targets[0].label)
        await driver.press("enter")
        await driver.see(without="Restart Deployment")
        await driver.press("d")
        await driver.see("Delete Pod", "starts another")
        await driver.press("y")
        await driver.see("Deleted Pod")
        assert pod_of(shop, cluster, "web", other_than=pod)
        assert not restarts(workload(shop, cluster))

        await driver.go_to("Deployment")
        await driver.press("S")
        await driver.see("Scale Deployment")
        await driver.press("x", "enter")
        await driver.see("must be a whole number")
        await driver.press("backspace", "0", "enter")
        await driver.see("1 → 0", "With 0 replicas")
        await driver.press("y")
        await driver.see("1 drifted", "by stackdeck-scale")
        await driver.open_tab("History")
        await driver.see("Action 3", "from 1 to 0", "Action 2", "delete Pod")

        await driver.go_to("CronJob")
        await driver.press("J")
        await driver.see("is suspended")
        await driver.press("y")
        await driver.see_row("Job", "manual")

        await driver.press("4")
        await driver.see("1 update · 3 actions", "4 run-now", "3 scale", "2 delete-pod", "Action 4 succeeded")


async def test_the_review_offers_a_restart_and_one_question_restarts_all(shop, cluster, workbench):
    await deploy(
        shop, SETTINGS, f'deployment("web", {READS}), deployment("api", {READS}), deployment("apart")'
    )
    shop.edit('"red"', '"blue"')
    async with workbench(shop) as driver:
        await driver.planned('until restarted: Deployment "api", "web"', "T restart them, after the")
        await driver.press("T")
        await driver.see("Apply the update first")
        await driver.update(2)
        await driver.see("T restart all 2")

        shop.stack.set_config("stackdeck:guarded", "true")
        await driver.press("T")
        await driver.see("GUARDED · Restart 2 workloads?", "Type dev")
        await driver.press("y", "enter")
        await driver.see('"dev" has not been typed')
        await driver.press("backspace", *"dev", "enter")
        await driver.see("Restarting 2 workloads", without="restart all")

    restarted = [bool(restarts(workload(shop, cluster, name))) for name in ("web", "api", "apart")]
    assert restarted == [True, True, False]


async def test_a_browser_needs_updates_allowed_and_the_history_says_where_it_was_approved(shop, cluster):
    await deploy(shop, 'deployment("web")')
    action = await prepare(shop, "restart", "web")
    reader, writer = (
        OpenProject(shop.folder, access=each).open("dev") for each in (Access.READ, Access.UPDATE)
    )
    try:
        with pytest.raises(AccessError):
            await reader.run_action(action)
        assert not restarts(workload(shop, cluster))
        entry = await writer.run_action(action)
    finally:
        await reader.close()
        await writer.close()

    assert entry.environment["stackdeck.via"] == "browser"


async def test_the_offer_follows_what_was_applied_and_an_update_holds_actions_up(shop, workbench):
    await deploy(shop, SETTINGS, f'deployment("web", {READS}), deployment("api", {READS})')
    shop.edit('"red"', '"blue"')
    async with workbench(shop) as driver:
        await driver.planned("until restarted")
        await driver.update(2)
        shop.edit('"web", {', '"web", {"args": ["new"], ')
        await driver.planned("1 workload rolls", "T restart all 2")
        await driver.update(3)
        await driver.see('until restarted: Deployment "api"', "T restart it", without='"api", "web"')
        await driver.press("escape")
        await driver.see(without="until restarted")

        shop.edit('"args": ["new"]', '"image": "crash"')
        shop.edit('"true"', '"false"')
        await driver.planned("workload rolls", "skipAwait")
        await driver.approve()
        await driver.see("Updating")
        await driver.press("2")
        await driver.go_to("Deployment")
        await driver.press("T")
        await driver.see("This needs the lock, which the running update holds")
        driver.model.abandon()
