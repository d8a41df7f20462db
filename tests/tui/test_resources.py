"""The live tree."""

import asyncio
import subprocess

from engine.api.stack import Stack
from tests.e2e.kubernetes.helpers import Audit
from tests.tui.programs import CHAIN, SITE

SKIP_AWAIT = '{"name": "web", "annotations": {"pulumi.com/skipAwait": "true"}},'


def kubectl(tools_folder, *arguments):
    subprocess.run([tools_folder / "kubectl", *arguments], check=True, capture_output=True)


async def test_a_deployment_leads_to_its_pod_and_that_to_its_events_and_log(shop, cluster, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.see("2 healthy")
        await driver.see_row("ReplicaSet", "1/1 ready")
        await driver.go_to("Deployment")
        await driver.open_tab("Events")
        await driver.see("ScalingReplicaSet", "SuccessfulCreate")

        await driver.go_to("Pod")
        await driver.open_tab("Logs")
        await driver.see("[simulated] starting nginx:1.27", "[simulated] still running (1)")

        [pod] = cluster.items(shop.path("pods"))
        cluster.delete(shop.path("pods", pod["metadata"]["name"]))
        await driver.see("Running", "2 healthy", without=pod["metadata"]["name"][-6:])


async def test_a_crashing_pod_colours_its_parents_and_keeps_its_last_log(shop, workbench):
    shop.write(SITE.replace("nginx:1.27", "crash").replace('{"name": "web"},', SKIP_AWAIT))
    await shop.up()
    async with workbench(shop) as driver:
        await driver.see("Resources!")
        await driver.press("2")
        await driver.see_row("Stack", "✗")
        await driver.see_row("Pod", "restart")
        await driver.see("1 failing · 1 healthy")

        await driver.press("n", "b")

        await driver.see("starting crash (the previous attempt)", "exited with code 1")


async def test_drift_names_the_field_and_its_manager_and_is_reverted(shop, cluster, tools_folder, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("Deployment")

        kubectl(tools_folder, "scale", "deployment/web", "--replicas=3")
        await driver.see("1 drifted", "spec.replicas 1 → 3", "by kubectl")

        await driver.approve("R")
        await driver.see("Update 2 succeeded")
        assert cluster.get(shop.path("deployments", "web", "apps/v1"))["spec"]["replicas"] == 1
        await driver.press("2")
        await driver.see("╭─ 2 healthy", without="Changed since")


async def test_drift_of_a_lists_item_is_in_the_tree_and_is_reverted(shop, cluster, tools_folder, workbench):
    shop.write(
        """
        item = {"metadata": {"name": "settings"}, "data": {"colour": "red"}}
        k8s.core.v1.ConfigMapList("all", items=[item])
        """
    )
    await shop.up()
    async with workbench(shop, size=(160, 40)) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("settings")

        kubectl(tools_folder, "patch", "configmap/settings", "--patch", '{"data": {"colour": "blue"}}')
        await driver.see("data.colour red → blue", "by kubectl-patch")

        await driver.approve("R")
        await driver.see("Update 2 succeeded")
        assert cluster.get(shop.path("configmaps", "settings"))["data"] == {"colour": "red"}
        await driver.press("2")
        await driver.see("healthy", without="drifted")


async def test_drift_in_a_list_names_its_entries(shop, tools_folder, workbench):
    shop.write(SITE)
    await shop.up()
    kubectl(tools_folder, "set", "env", "deployment/web", "LAST=7")
    async with workbench(shop, size=(160, 40)) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.see_row("web", 'drift in web: env[LAST] "9" → "7"')

        await driver.press("n")
        await driver.see("containers[web].env[LAST].value", "by kubectl-set")


async def test_drift_is_in_the_plan_and_is_undone_only_once_it_is_ticked(
    shop, cluster, tools_folder, workbench
):
    def colour():
        return cluster.get(shop.path("configmaps", "settings"))["data"]["colour"]

    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned("no changes")
        kubectl(tools_folder, "patch", "configmap/settings", "--patch", '{"data": {"colour": "blue"}}')
        await driver.see_row("settings", "[ ]", "drifted")
        await driver.go_to("settings")
        await driver.see("1 drifted", "The update leaves this", "data.colour red → blue", "by kubectl-patch")
        await driver.press("u")
        await driver.see("There is only drift")
        assert colour() == "blue"

        await driver.press("space")
        await driver.see_row("settings", "[x]", "undoes drift")
        await driver.update(2)
        assert colour() == "red"
        await driver.see("no changes", without="drifted")


async def test_reverting_drift_ships_no_edit_of_the_program(shop, cluster, tools_folder, workbench):
    shop.write(SITE)
    await shop.up()
    before = cluster.get(shop.path("deployments", "web", "apps/v1"))["spec"]
    shop.edit('"nginx', '"unfinished')
    kubectl(tools_folder, "scale", "deployment/web", "--replicas=3")
    async with workbench(shop) as driver:
        await driver.planned("1 to update")
        await driver.press("2")
        await driver.go_to("Deployment")
        await driver.see("by kubectl")

        await driver.approve("R")
        await driver.see("Update 2 succeeded")
    assert cluster.get(shop.path("deployments", "web", "apps/v1"))["spec"] == before


async def test_a_save_makes_no_request_about_unchanged_resources(shop, cluster, sandbox, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.until(
            lambda: len([each for each in driver.model.live_snapshot.objects.values() if not each.owner]) == 2
        )
        audit = Audit(sandbox.log_folder / "audit.log", cluster)

        shop.edit('"nginx', '"edited')
        await driver.planned("1 to update")

        asked = [
            each
            for each in audit.requests()
            if each["verb"] != "watch" and "configmaps" in each["requestURI"]
        ]
        assert asked == []


async def test_accepted_drift_is_in_the_state_and_the_plan_would_undo_it(shop, tools_folder, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("settings")
        kubectl(tools_folder, "patch", "configmap/settings", "--patch", '{"data": {"colour": "blue"}}')
        await driver.see("data.colour red → blue", "by kubectl-patch")

        await driver.approve("A")

        await driver.planned("Update 2 succeeded", "1 to update")
        await driver.go_to("settings")
        await driver.see("colour blue → red")


async def test_what_was_deleted_by_hand_is_made_again(shop, cluster, workbench):
    shop.write(CHAIN)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("apart")
        cluster.delete(shop.path("configmaps", "apart"))
        await driver.see("no longer in the cluster", "1 missing")

        await driver.approve("R")

        await driver.see("Update 2 succeeded")
        assert cluster.get(shop.path("configmaps", "apart"))


async def test_protect_unprotect_forget_and_import(shop, cluster, workbench):
    shop.write(CHAIN)
    await shop.up()

    async def say_yes(key, question):
        await driver.press(key)
        await driver.see(question)
        await driver.press("y")

    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("apart")
        await say_yes("P", 'Protect ConfigMap "apart"?')
        await driver.see_row("apart", "protected")
        await say_yes("F", 'Forget ConfigMap "apart"?')
        await driver.see("is protected")
        await say_yes("P", 'Unprotect ConfigMap "apart"?')
        await driver.until(lambda: "protected" not in driver.row("apart"))
        await say_yes("F", 'Forget ConfigMap "apart"?')
        await driver.see("2 healthy")
        assert cluster.get(shop.path("configmaps", "apart"))

        await driver.press("I")
        await driver.see("Import an object")
        await driver.press(*"kubernetes:core/v1:ConfigMap", "enter", *"apart", "enter")
        await driver.press(*f"{shop.namespace}/apart", "enter")
        await driver.see("Import shop / dev?", "= 1× ConfigMap  import  apart")
        await driver.press("y")
        await driver.see("Add this to the program")
        await driver.press("c")
        await driver.see("Copied the code")

        assert '"size": "2"' in driver.app.clipboard
        assert "apart" in [each.urn.name for each in shop.stack.snapshot().records]


async def test_a_key_that_is_pressed_while_a_state_edit_ends_is_not_lost(
    offline_shop, workbench, monkeypatch
):
    may_end, protect = asyncio.Event(), Stack.protect

    async def slow_protect(stack, *arguments):
        await protect(stack, *arguments)
        await may_end.wait()

    offline_shop.write('pulumi.ComponentResource("shop:index:Part", "apart")')
    await offline_shop.up()
    monkeypatch.setattr(Stack, "protect", slow_protect)
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("apart")
        await driver.press("P")
        await driver.see('Protect Part "apart"?')
        await driver.press("y")
        await driver.see_row("apart", "protected")

        await driver.press("P")
        may_end.set()

        await driver.see('Unprotect Part "apart"?')


async def test_one_resources_own_history(shop, workbench):
    shop.write(CHAIN)
    await shop.up()
    shop.edit('"size": "2"', '"size": "3"')
    await shop.up()
    shop.edit('"size": "1"', '"size": "0"')
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("apart")
        await driver.see("Status   YAML   Events   History")
        await driver.open_tab("History")

        await driver.see("Update 2 · updated", 'size "2" → "3"', "Update 1 · created", without="Update 3 ·")


async def test_a_secret_shows_nowhere_from_the_source_to_the_pod(shop, workbench):
    shop.write(SITE.replace('"value": "9"', '"value": pulumi.Output.secret("swordfish")'))
    await shop.up()
    async with workbench(shop, size=(150, 220)) as driver:
        await driver.go_to("Deployment")
        for tab, proof in ("Diff", "value: [secret]"), ("Source", 'secret("[secret]")'):
            await driver.open_tab(tab)
            await driver.see(proof)
            assert "swordfish" not in driver.text
        await driver.press("2")
        for kind in "Deployment", "ReplicaSet", "Pod":
            await driver.go_to(kind)
            await driver.open_tab("YAML")
            await driver.see(f"kind: {kind}", "[secret]")
            assert "swordfish" not in driver.text
