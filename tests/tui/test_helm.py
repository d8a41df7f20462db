"""A release in the workbench."""

from tests.support.charts import HelmProgram, write_chart


async def test_a_release_shows_its_objects_from_the_template_to_the_pod(shop, tools_folder, workbench):
    write_chart(shop.folder / "site")
    shop.write('k8s.helm.v3.Release("web", name="web", chart="./site", values={"claim": True})')
    async with workbench(shop) as driver:
        await driver.planned("2 to create", "create · +3")
        await driver.update(1)

        shop.edit("{{ .Values.replicas }}", "2", "site/templates/web.yaml")
        await driver.planned("1 to update")
        await driver.go_to("Deployment")
        await driver.see("replicas 1 → 2")
        await driver.press("space")
        await driver.see('This is part of Release "web", which is ticked as a whole')

        await driver.press("2")
        await driver.go_to("Pod")
        await driver.open_tab("Logs")
        await driver.see("[simulated] starting nginx")

        shop.edit('"claim": True', '"claim": False')
        await driver.press("1")
        await driver.see_row("PVC", "holds data")
        await driver.press("u")
        await driver.see("This loses stored data", "1× PersistentVolumeClaim  delete")


async def test_one_answer_covers_all_of_a_chart_that_no_preview_could_render(shop, tools_folder, workbench):
    write_chart(shop.folder / "site")
    shop.write("""
        uid = k8s.core.v1.ConfigMap("random").metadata.uid
        k8s.helm.v4.Chart("web", chart="./site", values={"greeting": uid}, skip_await=True)
    """)
    async with workbench(shop) as driver:
        await driver.go_to("Chart")
        await driver.see("what is in it is undetermined")
        await driver.approve()
        await driver.see("The preview couldn't show this step")

        await driver.press("a")

        await driver.planned("Update 1 succeeded", "5 created", "no changes")


async def test_drift_in_a_release_shows_and_is_reverted_from_its_objects_row(
    shop, cluster, tools_folder, workbench
):
    write_chart(shop.folder / "site")
    shop.write('k8s.helm.v3.Release("web", name="web", chart="./site", skip_await=True)')
    settings = shop.path("configmaps", "web-settings")
    async with workbench(shop) as driver:
        await driver.planned("2 to create")
        await driver.update(1)

        cluster.patch(settings, {"data": {"greeting": "tampered"}}, "kubectl-edit")
        await driver.planned("1 drifted")
        await driver.press("2")
        await driver.see_row("web-settings", "drift in data.greeting")
        await driver.go_to("web-settings")
        await driver.press("R")
        await driver.see("Revert shop / dev?", "tampered → hello")
        await driver.press("y")
        await driver.planned("Update 2 succeeded", "no changes")
        assert cluster.get(settings)["data"]["greeting"] == "hello"

        HelmProgram(tools_folder).run("rollback", "web", "1")
        await driver.planned("1 drifted")
