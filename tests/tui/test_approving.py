"""Ticks, the confirm dialog, and an update under way."""

from tests.tui.programs import CHAIN, PARTS, SITE

CLAIM = """
k8s.core.v1.PersistentVolumeClaim(
    "files", spec={"access_modes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
)
"""

# In an update, "second" waits until the test makes the file `go`.
GATED = """
import os, time

def gate(uid):
    while not pulumi.runtime.is_dry_run() and not os.path.exists("../go"):
        time.sleep(0.02)
    return "open"

first = k8s.core.v1.ConfigMap("first", metadata={"name": "first"}, data={"size": "1"})
k8s.core.v1.ConfigMap("second", metadata={"name": "second"}, data={"gate": first.metadata["uid"].apply(gate)})
"""


def made(shop, cluster):
    names = {each["metadata"]["name"] for each in cluster.items(shop.path("configmaps"))}
    return sorted(names - {"kube-root-ca.crt"})


async def test_exactly_what_is_ticked_is_applied_and_the_rest_stays_in_the_plan(shop, cluster, workbench):
    shop.write(CHAIN)
    async with workbench(shop) as driver:
        await driver.go_to("base")
        await driver.press("space")
        await driver.see_row("user", "[ ]", 'needs ConfigMap "base"')
        await driver.see("1 of 3 ticked", 'Also unticked what depends on ConfigMap "base"')

        await driver.press("u")
        await driver.see("2 unticked changes", "+ 1× ConfigMap  create  apart")
        await driver.press("y")
        await driver.planned("Update 1 succeeded", "2 created · 2 held back", "2 to create · 2 unchanged")
        assert made(shop, cluster) == ["apart"]
        assert "[ ]" in driver.row("base")

        await driver.press("u")
        await driver.see("Nothing is ticked")
        await driver.go_to("user")
        await driver.press("space")
        await driver.see_row("base", "[x]", 'needed by ConfigMap "user"')
        await driver.update(2)
        assert made(shop, cluster) == ["apart", "base", "user"]


async def test_a_name_with_a_star_leaves_out_only_itself(offline_shop, workbench):
    offline_shop.write('for name in "a*", "ab": pulumi.ComponentResource("shop:index:Part", name)')
    async with workbench(offline_shop) as driver:
        await driver.go_to("a*")
        await driver.press("space")
        await driver.update(1)

        assert [each.urn.name for each in offline_shop.stack.snapshot().records] == ["shop-dev", "ab"]


async def test_the_dialog_opens_on_no(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("5 to create")
        for keys in ["enter"], ["n"], ["escape"], ["left", "right", "enter"]:
            await driver.press("u")
            await driver.see("Update shop / dev?")
            await driver.press(*keys)
            await driver.see("5 to create", without="Update shop / dev?")
        assert offline_shop.stack.history() == []

        await driver.press("u")
        await driver.see("Update shop / dev?")
        await driver.press("d")
        await driver.see("+ size: 1")
        await driver.press("m")
        await driver.see("A message for the history")
        await driver.press(*"why", "enter")
        await driver.see("message  why")
        await driver.press("left", "enter")
        await driver.see("Update 1 succeeded")
        assert offline_shop.stack.history()[0].message == "why"


async def test_a_save_voids_the_open_dialog(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("5 to create")
        await driver.press("u")
        await driver.see("Update shop / dev?")

        offline_shop.edit('"beta"', '"beta", "unseen"')
        await driver.see("The plan has changed since this opened")
        await driver.press("y", "left", "right", "y")

        await driver.see("Update shop / dev?")
        assert offline_shop.stack.history() == []
        await driver.press("escape")
        await driver.see("7 to create", without="Update shop / dev?")


async def test_losing_data_comes_first_and_needs_the_stacks_name(shop, cluster, workbench):
    shop.write(CLAIM)
    await shop.up()
    shop.write(CHAIN)
    async with workbench(shop) as driver:
        await driver.see_row("files", "delete", "holds data")
        await driver.press("u")
        await driver.see("This loses stored data. Type dev to confirm")
        assert driver.text.rindex("- 1× PersistentVolumeClaim") < driver.text.rindex("+ 3× ConfigMap")

        await driver.press("y", "enter")
        await driver.see('"dev" has not been typed')
        assert len(cluster.items(shop.path("persistentvolumeclaims"))) == 1

        await driver.press("backspace", *"dev", "enter")
        await driver.see("Update 2 succeeded")
        assert cluster.items(shop.path("persistentvolumeclaims")) == []


async def test_a_forced_replacement(shop, cluster, workbench):
    shop.write(CHAIN)
    await shop.up()
    before = cluster.get(shop.path("configmaps", "apart"))["metadata"]["uid"]
    async with workbench(shop) as driver:
        await driver.go_to("apart")
        await driver.press("X")
        await driver.planned("1 to replace")
        await driver.press("X")
        await driver.planned("no changes")
        await driver.press("X")
        await driver.planned("1 to replace")

        await driver.update(2)

        await driver.see("1 replaced", "no changes")
        assert cluster.get(shop.path("configmaps", "apart"))["metadata"]["uid"] != before


async def test_one_key_accepts_a_rename(shop, cluster, workbench):
    shop.write('k8s.core.v1.ConfigMap("before", data={"size": "1"})')
    await shop.up()
    objects = made(shop, cluster)
    shop.edit("before", "after")
    async with workbench(shop) as driver:
        await driver.planned("1 to create · 1 to delete", "renamed?")

        await driver.press("m")
        await driver.planned("1 to change in the state")
        await driver.update(2)

        await driver.see("no changes", "1 changed in the state", "─ after", without="─ before")
        assert made(shop, cluster) == objects


async def test_a_save_during_an_update_waits_for_it(shop, cluster, workbench):
    shop.write(GATED)
    async with workbench(shop) as driver:
        await driver.planned("3 to create")
        await driver.approve()
        await driver.see_row("first", "✓", "created")
        await driver.see_row("second", "queued")

        shop.edit('"size": "1"', '"size": "2"')
        await driver.see("a save is waiting")
        (shop.folder.parent / "go").touch()

        await driver.planned("Update 1 succeeded", "1 to update")
        assert cluster.get(shop.path("configmaps", "first"))["data"] == {"size": "1"}


async def test_quitting_during_an_update_asks_and_then_starts_no_more(shop, cluster, workbench):
    shop.write(GATED)
    async with workbench(shop) as driver:
        await driver.planned("3 to create")
        await driver.approve()
        await driver.see_row("first", "✓")

        await driver.press("q")
        await driver.see("Stop the update, and quit?")
        await driver.press("y")
        (shop.folder.parent / "go").touch()
        await driver.until(lambda: driver.app.return_code is not None)

    assert made(shop, cluster) == ["first"]
    assert not shop.stack.history()[0].succeeded
    shop.stack.require_writable()


async def test_a_failing_rollout_is_followed_to_its_pod_and_taken_back(shop, cluster, workbench):
    shop.write(SITE)
    await shop.up()
    shop.edit("nginx:1.27", "nginx:does-not-exist")
    async with workbench(shop) as driver:
        await driver.planned("1 to update")
        await driver.approve()
        await driver.until(lambda: "web: 0/1 pods ready: ImagePullBackOff" in driver.lines[-2])
        assert "web Deployment" in driver.cursor_row
        await driver.go_to("✗", "Pod")
        await driver.see('Back-off pulling image "nginx:does-not-exist"')

        await driver.press("ctrl+c")
        await driver.see("Stop the update?")
        await driver.press("a")
        await driver.planned(
            "Update 2 failed", "R roll back to update 1", "failed last time", "web: abandoned at: 0/1"
        )

        await driver.press("R")
        await driver.see("Roll back shop / dev to update 1?", "the program is not rolled back")
        await driver.press("y")
        await driver.planned("Update 3 succeeded", "rollback to 1")
        await driver.press("4")
        await driver.see("3 rollback to 1")

    pod = cluster.get(shop.path("deployments", "web", "apps/v1"))["spec"]["template"]["spec"]
    assert pod["containers"][0]["image"] == "nginx:1.27"


async def test_what_no_preview_could_show_is_a_new_question(shop, cluster, workbench):
    shop.write("""
        first = k8s.core.v1.ConfigMap("first", metadata={"name": "first"})
        first.metadata["uid"].apply(lambda uid: k8s.core.v1.ConfigMap("late", metadata={"name": "late"}))
    """)
    async with workbench(shop) as driver:
        await driver.planned("2 to create")
        await driver.approve()

        await driver.see("The preview couldn't show this step", 'create ConfigMap "late"')
        assert made(shop, cluster) == ["first"]
        await driver.press("y")

        await driver.see("Update 1 succeeded")
        assert made(shop, cluster) == ["first", "late"]


async def test_a_refresh_shows_its_preview_first(shop, cluster, workbench):
    shop.write(CHAIN)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned("no changes")
        await driver.press("r")
        await driver.see("the state matches the real objects")

        cluster.delete(shop.path("configmaps", "apart"))
        await driver.press("r")
        await driver.see("Refresh shop / dev?", "only the state changes", "- 1× ConfigMap  delete  apart")
        await driver.press("y")

        await driver.planned("Update 2 succeeded", "1 to create")
