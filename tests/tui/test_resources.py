"""The live tree."""

import subprocess

from tests.e2e.kubernetes.helpers import Audit
from tests.tui.programs import CHAIN, SITE

SKIP_AWAIT = '{"name": "web", "annotations": {"pulumi.com/skipAwait": "true"}},'


def kubectl(tools_folder, *arguments):
    subprocess.run([tools_folder / "kubectl", *arguments], check=True, capture_output=True)


async def test_a_deployment_leads_to_its_pod_and_that_to_its_events_and_log(shop, cluster, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as desk:
        await desk.planned()
        await desk.press("2")
        await desk.see("2 healthy")
        await desk.see_row("ReplicaSet", "1/1 ready")
        await desk.go_to("Deployment")
        await desk.open_tab("Events")
        await desk.see("ScalingReplicaSet", "SuccessfulCreate")

        await desk.go_to("Pod")
        await desk.open_tab("Logs")
        await desk.see("[simulated] starting nginx:1.27", "[simulated] still running (1)")

        [pod] = cluster.items(shop.path("pods"))
        cluster.delete(shop.path("pods", pod["metadata"]["name"]))
        await desk.see("Running", "2 healthy", without=pod["metadata"]["name"][-6:])


async def test_a_crashing_pod_colours_its_parents_and_keeps_its_last_log(shop, workbench):
    shop.write(SITE.replace("nginx:1.27", "crash").replace('{"name": "web"},', SKIP_AWAIT))
    await shop.up()
    async with workbench(shop) as desk:
        await desk.see("Resources!")
        await desk.press("2")
        await desk.see_row("Stack", "✗")
        await desk.see_row("Pod", "restart")
        await desk.see("1 failing · 1 healthy")

        await desk.press("n", "b")

        await desk.see("starting crash (the previous attempt)", "exited with code 1")


async def test_drift_names_the_field_and_its_manager_and_is_reverted(shop, cluster, tools_folder, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as desk:
        await desk.planned()
        await desk.press("2")
        await desk.go_to("Deployment")

        kubectl(tools_folder, "scale", "deployment/web", "--replicas=3")
        await desk.see("1 drifted", "spec.replicas 1 → 3", "by kubectl")

        await desk.approve("R")
        await desk.see("Update 2 succeeded")
        assert cluster.get(shop.path("deployments", "web", "apps/v1"))["spec"]["replicas"] == 1
        await desk.press("2")
        await desk.see("╭─ 2 healthy", without="Changed outside")


async def test_drift_is_in_the_plan_and_is_undone_only_once_it_is_ticked(
    shop, cluster, tools_folder, workbench
):
    def colour():
        return cluster.get(shop.path("configmaps", "settings"))["data"]["colour"]

    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as desk:
        await desk.planned("no changes")
        kubectl(tools_folder, "patch", "configmap/settings", "--patch", '{"data": {"colour": "blue"}}')
        await desk.see_row("settings", "[ ]", "drifted")
        await desk.go_to("settings")
        await desk.see("1 drifted", "The update leaves this", "data.colour red → blue", "by kubectl-patch")
        await desk.press("u")
        await desk.see("There is only drift")
        assert colour() == "blue"

        await desk.press("space")
        await desk.see_row("settings", "[x]", "undoes drift")
        await desk.update(2)
        assert colour() == "red"
        await desk.see("no changes", without="drifted")


async def test_reverting_drift_ships_no_edit_of_the_program(shop, cluster, tools_folder, workbench):
    shop.write(SITE)
    await shop.up()
    before = cluster.get(shop.path("deployments", "web", "apps/v1"))["spec"]
    shop.edit('"nginx', '"unfinished')
    kubectl(tools_folder, "scale", "deployment/web", "--replicas=3")
    async with workbench(shop) as desk:
        await desk.planned("1 to update")
        await desk.press("2")
        await desk.go_to("Deployment")
        await desk.see("by kubectl")

        await desk.approve("R")
        await desk.see("Update 2 succeeded")
    assert cluster.get(shop.path("deployments", "web", "apps/v1"))["spec"] == before


async def test_a_save_makes_no_request_about_unchanged_resources(shop, cluster, sandbox, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as desk:
        await desk.planned()
        await desk.until(
            lambda: len([each for each in desk.bench.picture.objects.values() if not each.owner]) == 2
        )
        audit = Audit(sandbox.log_folder / "audit.log", cluster)

        shop.edit('"nginx', '"edited')
        await desk.planned("1 to update")

        asked = [
            each
            for each in audit.requests()
            if each["verb"] != "watch" and "configmaps" in each["requestURI"]
        ]
        assert asked == []


async def test_accepted_drift_is_in_the_state_and_the_plan_would_undo_it(shop, tools_folder, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as desk:
        await desk.planned()
        await desk.press("2")
        await desk.go_to("settings")
        kubectl(tools_folder, "patch", "configmap/settings", "--patch", '{"data": {"colour": "blue"}}')
        await desk.see("data.colour red → blue", "by kubectl-patch")

        await desk.approve("A")

        await desk.planned("Update 2 succeeded", "1 to update")
        await desk.go_to("settings")
        await desk.see("colour blue → red")


async def test_what_was_deleted_by_hand_is_made_again(shop, cluster, workbench):
    shop.write(CHAIN)
    await shop.up()
    async with workbench(shop) as desk:
        await desk.planned()
        await desk.press("2")
        await desk.go_to("apart")
        cluster.delete(shop.path("configmaps", "apart"))
        await desk.see("no longer in the cluster", "1 missing")

        await desk.approve("R")

        await desk.see("Update 2 succeeded")
        assert cluster.get(shop.path("configmaps", "apart"))


async def test_protect_unprotect_forget_and_import(shop, cluster, workbench):
    shop.write(CHAIN)
    await shop.up()

    async def say_yes(key, question):
        await desk.press(key)
        await desk.see(question)
        await desk.press("y")

    async with workbench(shop) as desk:
        await desk.planned()
        await desk.press("2")
        await desk.go_to("apart")
        await say_yes("P", 'Protect ConfigMap "apart"?')
        await desk.see_row("apart", "protected")
        await say_yes("F", 'Forget ConfigMap "apart"?')
        await desk.see("is protected")
        await say_yes("P", 'Unprotect ConfigMap "apart"?')
        await desk.until(lambda: "protected" not in desk.row("apart"))
        await say_yes("F", 'Forget ConfigMap "apart"?')
        await desk.see("2 healthy")
        assert cluster.get(shop.path("configmaps", "apart"))

        await desk.press("I")
        await desk.see("Import an object")
        await desk.press(*"kubernetes:core/v1:ConfigMap", "enter", *"apart", "enter")
        await desk.press(*f"{shop.namespace}/apart", "enter")
        await desk.see('import ConfigMap "apart"')
        await desk.press("y")
        await desk.see("Add this to the program")
        await desk.press("c")
        await desk.see("Copied the code")

        assert '"size": "2"' in desk.app.clipboard
        assert "apart" in [each.urn.name for each in shop.stack.snapshot().records]


async def test_one_resources_own_history(shop, workbench):
    shop.write(CHAIN)
    await shop.up()
    shop.edit('"size": "2"', '"size": "3"')
    await shop.up()
    shop.edit('"size": "1"', '"size": "0"')
    await shop.up()
    async with workbench(shop) as desk:
        await desk.planned()
        await desk.press("2")
        await desk.go_to("apart")
        await desk.see("Status   Properties   Events   History")
        await desk.open_tab("History")

        await desk.see("Update 2 · updated", 'size "2" → "3"', "Update 1 · created", without="Update 3 ·")


async def test_a_secret_shows_nowhere_from_the_source_to_the_pod(shop, workbench):
    shop.write(SITE.replace('"value": "9"', '"value": pulumi.Output.secret("swordfish")'))
    await shop.up()
    async with workbench(shop, size=(150, 220)) as desk:
        await desk.go_to("Deployment")
        for tab, proof in ("Diff", "value: [secret]"), ("Source", 'secret("[secret]")'):
            await desk.open_tab(tab)
            await desk.see(proof)
            assert "swordfish" not in desk.text
        await desk.press("2")
        for kind in "Deployment", "ReplicaSet", "Pod":
            await desk.go_to(kind)
            await desk.open_tab("Properties")
            await desk.see(f"kind: {kind}", "[secret]")
            assert "swordfish" not in desk.text
