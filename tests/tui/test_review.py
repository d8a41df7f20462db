"""The review in the workbench: on the first screen, in the dialog and in History. Search, and held-back changes."""

import asyncio
import subprocess

import pytest

from engine.api.saved_plans import read_masked_plan
from tests.support.app_driver import AppDriver
from tests.tui.programs import CHAIN, PARTS, SITE, plan_a_release
from tui.app import StackdeckApp
from tui.models.requests import OpenRequest
from tui.widgets.detail import Page

EDITS = [
    "4 edits · 8 workloads roll · no data is lost",
    "1× Deployment app: requests.memory 128Mi → 64Mi ! payments",
    "7× Deployment app: requests.memory 128Mi → 256Mi",
    "7× Deployment app: image shop/{name}:1.4 → shop/{name}:1.5",
    "not checkout",
    "8× ConfigMap proxy.conf › http replaces",
    "+ size 8m;",
]


async def see_words(driver, *texts):
    await driver.until(lambda: all(text in " ".join(driver.text.split()) for text in texts), f"{texts}")


def names(driver):
    return {row.item.urn.name for row in driver.pane.rows.rows if hasattr(row.item, "urn")}


async def test_a_release_is_the_same_on_the_first_screen_in_the_dialog_and_in_the_history(shop, workbench):
    await plan_a_release(shop)
    async with workbench(shop, size=(120, 35)) as driver:
        await see_words(driver, *EDITS)
        await driver.see_row("cart", "[x]", "Service", "±1 ~1")

        await driver.press("Y")
        await driver.see("Copied the review")
        assert "128Mi → 64Mi  ! payments" in driver.app.clipboard

        await driver.pilot.resize_terminal(80, 24)
        await driver.press("u")
        await see_words(driver, "Update shop / dev?", *EDITS)
        await driver.press("y")
        await driver.see("Update 2 succeeded")

        await driver.pilot.resize_terminal(120, 35)
        await driver.press("4")
        await see_words(driver, "2 updates", *EDITS)
        await driver.type("/64Mi")
        await driver.until(lambda: [row.item.version for row in driver.pane.rows.rows] == [2])


async def test_edits_and_components_are_ticked_whole_and_the_rest_stays_held_back(shop, workbench):
    await plan_a_release(shop)
    async with workbench(shop) as driver:
        await driver.planned("4 edits")
        await driver.press("enter", "space")
        await driver.see("[ ] ~ 1× Deployment", "[-] ± 8× ConfigMap", "Also unticked 2 other edits")
        await driver.see_row("payments", "[ ]", "Service")

        await driver.press("down", "enter")
        await see_words(driver, "containers[app].resources.requests.memory", "[x] cart 128Mi → 256Mi")
        await driver.press("down", "enter")
        await driver.see("╭─ cart · Deployment")
        await driver.press("left", "space")
        await driver.see("12 of 16 ticked", "╭─ cart · Service")
        await see_words(driver, "3 edits · 1 workload rolls", "[ ] ~ 1× Deployment app: image shop/cart:1.4")

        await driver.update(2)

        await driver.see("4 held back", "0 of 4 ticked")
        await driver.press("4")
        await driver.see_row("update", "6 updated · 6 replaced · 4 held back")


async def test_search_reaches_values_and_ticks_only_what_it_shows(shop, workbench):
    await plan_a_release(shop)
    async with workbench(shop) as driver:
        await driver.planned("4 edits")

        async def search(text):
            await driver.press("escape")
            await driver.type(f"/{text}")
            await driver.press("enter")
            return names(driver) - {"shop-dev"}

        assert await search("64Mi") == {"payments"}
        await driver.see("→ 64Mi", "shop/payments")
        assert driver.style_of("64Mi").bgcolor != driver.style_of("shop/payments").bgcolor
        assert await search("cart|search deployment") == {"cart", "search"}
        await driver.press("n")
        assert "search Deployment" in driver.cursor_row
        await driver.press("N")
        assert "cart Deployment" in driver.cursor_row
        assert {"cart", "payments"} & await search("!payments") == {"cart"}

        assert await search("cart") == {"cart", "cart-conf"}
        await driver.press("a")
        await driver.see("/cart · 14 of 16 ticked")


async def test_a_hunk_names_its_place_and_a_key_unfolds_its_context(shop, workbench):
    await plan_a_release(shop)
    async with workbench(shop) as driver:
        await driver.go_to("cart-conf")
        await driver.see("⋯ 8 unchanged lines  › http", "It is replaced because data[")
        await driver.press("C")
        await driver.see("http {", without="unchanged lines")

        await driver.press("home")
        await driver.open_tab("Diff")
        await driver.press("tab")
        await driver.type("/64Mi")
        await driver.see("memory 128Mi → 64Mi", " lines ─╯")


async def test_a_search_that_is_typed_before_its_page_is_ready_goes_to_the_match(
    shop, workbench, monkeypatch
):
    is_typed, versions = asyncio.Event(), Page.versions

    async def late_versions(page):
        if page.name == "Diff":
            await is_typed.wait()
        async for lines in versions(page):
            yield lines

    await plan_a_release(shop)
    monkeypatch.setattr(Page, "versions", late_versions)
    async with workbench(shop) as driver:
        await driver.go_to("shop-dev")
        await driver.open_tab("Diff")
        await driver.press("tab")
        await driver.type("/64Mi")
        is_typed.set()

        await driver.see("memory 128Mi → 64Mi", " lines ─╯")


async def test_a_log_is_searched(shop, workbench):
    shop.write(SITE)
    await shop.up()
    async with workbench(shop) as driver:
        await driver.planned()
        await driver.press("2")
        await driver.go_to("Pod")
        await driver.open_tab("Logs")
        await driver.see("starting nginx")

        await driver.type("/!starting")
        await driver.see("/!starting", "Deployment", without="starting nginx")
        await driver.press("escape")
        await driver.see("starting nginx")


async def test_the_dialog_is_not_confirmed_until_its_losses_were_in_view(shop, workbench):
    kinds = "ConfigMap", "Secret", "ServiceAccount", "Endpoints", "LimitRange", "ResourceQuota"
    shop.write(
        f"for kind in {kinds}:\n    for n in range(12): getattr(k8s.core.v1, kind)(f'a-rather-long-name-{{n}}')"
    )
    await shop.up()
    shop.write("")
    async with workbench(shop, size=(80, 24)) as driver:
        await driver.see("72 to delete")
        await driver.press("u")
        await driver.see("More losses are listed below", "↑↓ scroll")
        await driver.press("y")
        await driver.pilot.resize_terminal(30, 6)
        await driver.press("y", *["down"] * 60, "y")
        assert len(shop.stack.history()) == 1

        await driver.pilot.resize_terminal(80, 24)
        await driver.press(*["pageup"] * 9)
        await driver.see("More losses are listed below")
        await driver.press(*["pagedown"] * 4)
        await driver.see("Update shop / dev?", without="More losses")
        await driver.press("y")
        await driver.see("Update 2 succeeded")


async def test_a_plan_that_a_tiny_terminal_cannot_show_is_not_confirmed(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("5 to create")
        await driver.pilot.resize_terminal(30, 6)
        await driver.press("u")
        await driver.see("Enlarge the terminal")
        await driver.press("y")

        assert offline_shop.stack.history() == []


async def test_unchanged_rows_of_a_long_plan_are_folded_and_the_split_moves(offline_shop, workbench):
    offline_shop.write('for n in range(60): pulumi.ComponentResource("shop:index:Part", f"part{n}")')
    await offline_shop.up()
    offline_shop.edit("60", "61")
    async with workbench(offline_shop, size=(120, 35)) as driver:
        await driver.planned("⋯ 60 more", "part60")

        await driver.press("end", "enter")
        await driver.see("part0 ", " of 62 ─╯", without="60 more")
        before = driver.lines[3].index("││")
        await driver.press(">")
        await driver.until(lambda: driver.lines[3].index("││") > before)


async def test_many_moves_are_one_line_and_one_key(shop, workbench):
    await plan_a_release(shop)
    await shop.up()
    shop.edit("shop:index:Service", "shop:index:App")
    async with workbench(shop) as driver:
        await driver.see("m accept all")
        await driver.press("m")

        await driver.planned("1 edit · no data is lost", "≈ 16× resource")


async def test_the_header_the_commits_and_a_propertys_last_change(shop, workbench, monkeypatch):
    def commit(subject):
        git = ["git", "-C", shop.folder, "-c", "user.name=Author", "-c", "user.email=author@localhost"]
        for command in (
            ["init", "-qb", "trunk"],
            ["add", "__main__.py", "Pulumi.yaml"],
            ["commit", "-qm", subject],
        ):
            subprocess.run([*git, *command], check=True)

    monkeypatch.setenv("LOGNAME", "deployer")
    shop.write(CHAIN)
    for old, new in ("1", "1"), ("2", "3"), ("1", "0"):
        shop.edit(f'"{old}"', f'"{new}"')
        commit(f"Make it {new}")
        await shop.up()
    shop.edit('"3"', '"4"')
    commit("Make it 4")
    async with workbench(shop) as driver:
        await driver.planned("shop / dev  trunk@", "1 commit since update 3", "Make it 4 · Author")

        await driver.press("enter", "B")

        await driver.see("Changed in update 2 · deployer", "Make it 3 · Author", '"2" → "3"')


@pytest.mark.usefixtures("faults")
async def test_a_saved_plan_opens_read_only_without_its_cluster_or_passphrase(shop, tmp_path, monkeypatch):
    await plan_a_release(shop)
    shop.edit('"newCart"', 'pulumi.Output.secret("open sesame")')
    (file := tmp_path / "plan.json").write_bytes(shop.stack.dump_plan(await shop.preview()))
    for name in "KUBECONFIG", "PULUMI_CONFIG_PASSPHRASE", "PULUMI_BACKEND_URL":
        monkeypatch.delenv(name)

    app = StackdeckApp(OpenRequest(tmp_path, saved_plan=(read_masked_plan(file), file)))
    async with app.run_test(size=(150, 40)) as pilot:
        driver = AppDriver(app, pilot)
        await see_words(driver, "read-only", *EDITS[1:4], "newCart → [secret]")
        await driver.press("u", "D", "space", "down", "down")
        await driver.see("╭─ cart-conf · ConfigMap", without="[x]")
        await driver.press("q")
    assert app.return_code == 0
