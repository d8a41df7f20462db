"""Moving about in a plan, and what a save does to it."""

import psutil

from tests.tui.programs import PARTS, SITE


async def test_the_main_job(shop, cluster, workbench):
    shop.write(SITE)
    web = shop.path("deployments", "web", "apps/v1")
    async with workbench(shop) as driver:
        await driver.planned("3 to create", "+ 1× ConfigMap   create  settings")
        await driver.press("down")
        await driver.see("settings · ConfigMap · __main__.py:3", "+   colour: red")
        await driver.press("down")
        await driver.see("web · Deployment · __main__.py:6", "+   replicas: 1", without="colour: red")

        await driver.update(1)
        await driver.see("3 created", "no changes · 3 unchanged")
        assert cluster.get(web)["status"]["readyReplicas"] == 1

        shop.edit('"replicas": 1', '"replicas": 2')
        await driver.planned("1 to update · 2 unchanged", "replicas  1 → 2")
        assert driver.row("web").startswith("[x] ~ └─ web Deployment update · ● edited")
        assert cluster.get(web)["spec"]["replicas"] == 1

        await driver.update(2)
        assert cluster.get(web)["status"]["readyReplicas"] == 2
        await driver.press("3")
        await driver.see_row("colour", "red")

        await driver.approve("D", typing="dev")
        await driver.planned("Update 3 succeeded", "3 deleted", "3 to create")
        assert cluster.get(web) is None
        await driver.press("4")
        await driver.see("3 updates", "3 destroy", "2 update", "1 update")


async def test_an_entry_put_in_the_middle_of_a_list_is_one_line(shop, workbench):
    shop.write(SITE)
    await shop.up()
    shop.edit('{"name": "LAST"', '{"name": "MIDDLE", "value": "5"}, {"name": "LAST"')
    async with workbench(shop) as driver:
        await driver.planned("1 to update", "MIDDLE")

        assert "FIRST" not in driver.text
        assert "LAST" not in driver.text


async def test_a_broken_program_dims_the_last_plan_until_the_next_good_save(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("5 to create")
        bright = driver.style_of("beta-part")

        offline_shop.edit('"size", 1)', '"size", 1')
        await driver.see(
            "__main__.py:6: SyntaxError", 'pulumi.export("size", 1', "last good plan: 5 to create"
        )
        assert driver.style_of("beta-part") != bright
        await driver.press("u")
        await driver.see("there is no plan to approve")

        offline_shop.edit('"size", 1', '"size", 1)')
        await driver.see("planned in", without="SyntaxError")
        assert driver.style_of("beta-part") == bright


async def test_a_save_keeps_the_cursor_the_folds_and_the_ticks(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.go_to("alpha")
        await driver.press("left")
        await driver.go_to("beta-part")
        await driver.press("space")

        offline_shop.edit('["alpha"', '["aardvark", "alpha"')
        await driver.planned("7 to create")

        assert driver.cursor_row.startswith("[ ] + └─ beta-part")
        assert "alpha ▸" in driver.text
        assert not driver.row("alpha-part")
        assert "● edited" in driver.row("aardvark")
        assert "● edited" not in driver.row("beta")


async def test_the_review_shows_a_saves_change_and_the_cursor_stays(shop, workbench):
    shop.write(SITE)
    async with workbench(shop) as driver:
        await driver.planned("3 to create", "Edit ")
        await driver.update(1)

        shop.edit('"replicas": 1', '"replicas": 2')
        await driver.see("1 to update", "1× Deployment  replicas  1 → 2", without="Edit ")

        await driver.press("down")
        shop.edit("pulumi.export", 'k8s.core.v1.ConfigMap("extra")\npulumi.export')
        await driver.planned("1 to create · 1 to update", "settings · ConfigMap", "No changes")


async def test_a_newer_save_cancels_a_preview_that_hangs(offline_shop, workbench):
    offline_shop.write('open("../pid", "w").write(str(__import__("os").getpid()))\nwhile True: pass')
    pid = offline_shop.folder.parent / "pid"
    async with workbench(offline_shop) as driver:
        await driver.until(lambda: pid.exists() and pid.read_text())

        offline_shop.write(PARTS)
        await driver.planned("5 to create")

        await driver.until(lambda: not psutil.pid_exists(int(pid.read_text())))


async def test_while_paused_a_save_runs_nothing(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("5 to create")
        await driver.press("w")

        offline_shop.edit('"alpha", ', "")
        await driver.see("paused, out of date", "5 to create")

        await driver.press("p")
        await driver.planned("3 to create", "paused")
        offline_shop.edit('"beta"', "")
        await driver.see("paused, out of date")
        await driver.press("w")
        await driver.planned("1 to create", "watching")


async def test_filter_hide_and_jump(offline_shop, workbench):
    offline_shop.write(PARTS)
    await offline_shop.up()
    offline_shop.edit('"beta"', '"gamma"')
    async with workbench(offline_shop) as driver:
        await driver.planned("2 to create · 2 to delete")

        await driver.type("/delete part")
        await driver.see("beta-part", without="─ gamma")
        await driver.press("enter")
        assert "beta-part" in driver.cursor_row
        await driver.press("escape", "H")
        await driver.see("gamma", "⋯ 2 more", without="alpha")

        await driver.press("H", "home")
        visited = []
        for key in "nnnnnN":
            await driver.press(key)
            visited.append(driver.main.pane.step.urn.name)
        assert sorted(visited[:4]) == ["beta", "beta-part", "gamma", "gamma-part"]
        assert visited[4:] == [visited[0], visited[3]]


async def test_the_tabs_of_detail(offline_shop, workbench):
    offline_shop.write(f'{PARTS}print("hello")\npulumi.log.warn("mind the gap")')
    async with workbench(offline_shop) as driver:
        await driver.go_to("beta-part")

        await driver.open_tab("Properties")
        await driver.see("shop:index:Group$shop:index:Part")
        await driver.open_tab("Source")
        await driver.see("▶5     pulumi.ComponentResource")
        assert driver.style_of("import") != driver.style_of("hello")
        await driver.open_tab("Needs")
        await driver.see('Group "beta"  as the parent')
        await driver.open_tab("Messages")
        await driver.see("Messages 2", "hello", "warning: mind the gap")


async def test_markup_and_escape_sequences_are_shown_and_not_obeyed(offline_shop, workbench):
    offline_shop.write("""
        for name in "[bold]x[/bold]", "\\x1b[2Jgone", "日本語の名前":
            pulumi.ComponentResource("shop:index:Part", name)
        pulumi.export("[red]key", "[/]\\x1b]0;title\\x07")
        print("[blink]\\x1b[31mloud")
    """)
    async with workbench(offline_shop) as driver:
        await driver.planned("[bold]x[/bold]", "\\x1b[2Jgone", "日本語の名前")
        await driver.go_to("[bold]x[/bold]")
        await driver.see("╭─ [bold]x[/bold] · Part")
        assert {sum(each.cell_length for each in line) for line in driver.segments()} == {150}
        await driver.open_tab("Messages")
        await driver.see("[blink]")
        assert "\x1b" not in driver.text

        await driver.press("u")
        await driver.see("Update shop / dev?", "\\x1b[2Jgone, [bold]x[/bold]")
        await driver.press("n", "3")
        await driver.see("[red]key", "[/]\\x1b]0;title\\x07")


async def test_the_mouse_moves_ticks_and_turns_tabs(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("5 to create")

        def place(text):
            y = next(y for y, line in enumerate(driver.lines) if text in line)
            return driver.lines[y].index(text), y

        await driver.pilot.click(offset=place("beta-part"))
        await driver.see("╭─ beta-part · Part")
        await driver.pilot.click(offset=(3, place("alpha-part")[1]))
        await driver.see_row("alpha-part", "[ ]")
        await driver.pilot.click(offset=place("Needs"))
        await driver.see("Is needed by")
        await driver.pilot.click(offset=place("History"))
        await driver.see("no updates yet")


async def test_copying_gives_the_urn(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.go_to("beta")
        await driver.press("y")

        assert driver.app.clipboard == "urn:pulumi:dev::shop::shop:index:Group::beta"


async def test_a_thousand_rows_scroll_under_the_cursor(offline_shop, workbench):
    offline_shop.write('for n in range(1000): pulumi.ComponentResource("shop:index:Part", f"part{n}")')
    async with workbench(offline_shop, size=(80, 24)) as driver:
        await driver.planned("1,001 to create", "part2 ")

        await driver.press("end", "up")
        await driver.see("part999", "╭─ part998", without="part2 ")


async def test_a_crash_of_the_interpreter_is_only_an_error(offline_shop, workbench):
    offline_shop.write("import os\nos.kill(os.getpid(), 9)")
    async with workbench(offline_shop) as driver:
        await driver.see("preview failed")

        offline_shop.write(PARTS)
        await driver.planned("5 to create")
