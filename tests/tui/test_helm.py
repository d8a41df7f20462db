"""A release in the workbench."""

from tests.support.charts import HelmProgram, write_chart


async def test_a_release_shows_its_objects_from_the_template_to_the_pod(shop, tools_folder, workbench):
    write_chart(shop.folder / "site")
    shop.write('k8s.helm.v3.Release("web", name="web", chart="./site", values={"claim": True})')
    async with workbench(shop) as desk:
        await desk.planned("2 to create", "Inside it: 3 to create")
        await desk.update(1)

        shop.edit("{{ .Values.replicas }}", "2", "site/templates/web.yaml")
        await desk.planned("1 to update")
        await desk.go_to("Deployment")
        await desk.see("replicas 1 → 2")
        await desk.press("space")
        await desk.see('This goes with Release "web" as a whole')

        await desk.press("2")
        await desk.go_to("Pod")
        await desk.open_tab("Logs")
        await desk.see("[simulated] starting nginx")

        shop.edit('"claim": True', '"claim": False')
        await desk.press("1")
        await desk.see_row("delete", "holds data")
        await desk.press("u")
        await desk.see("This loses stored data", "delete PersistentVolumeClaim")


async def test_one_answer_covers_all_of_a_chart_that_no_preview_could_render(shop, tools_folder, workbench):
    write_chart(shop.folder / "site")
    shop.write("""
        uid = k8s.core.v1.ConfigMap("random").metadata.uid
        k8s.helm.v4.Chart("web", chart="./site", values={"greeting": uid}, skip_await=True)
    """)
    async with workbench(shop) as desk:
        await desk.go_to("Chart")
        await desk.see("what is in it is undetermined")
        await desk.approve()
        await desk.see("The preview couldn't show this step")

        await desk.press("a")

        await desk.planned("Update 1 succeeded", "5 created", "no changes")


async def test_drift_in_a_release_shows_and_is_reverted_from_its_objects_row(
    shop, cluster, tools_folder, workbench
):
    write_chart(shop.folder / "site")
    shop.write('k8s.helm.v3.Release("web", name="web", chart="./site", skip_await=True)')
    settings = shop.path("configmaps", "web-settings")
    async with workbench(shop) as desk:
        await desk.planned("2 to create")
        await desk.update(1)

        cluster.patch(settings, {"data": {"greeting": "tampered"}}, "kubectl-edit")
        await desk.planned("1 drifted")
        await desk.press("2")
        await desk.see_row("ConfigMap", "drift: greeting")
        await desk.go_to("ConfigMap")
        await desk.press("R")
        await desk.see("inside it: 1 to update")
        await desk.press("y")
        await desk.planned("Update 2 succeeded", "no changes")
        assert cluster.get(settings)["data"]["greeting"] == "hello"

        HelmProgram(tools_folder).run("rollback", "web", "1")
        await desk.planned("1 drifted")
