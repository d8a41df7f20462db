"""Moving about in a plan, and what a save does to it."""

import psutil

from tests.tui.programs import PARTS, SITE


async def test_the_main_job(shop, cluster, workbench):
    shop.write(SITE)
    web = shop.path("deployments", "web", "apps/v1")
    async with workbench(shop) as desk:
        await desk.planned("3 to create", "settings · ConfigMap · __main__.py:3", "+   colour: red")
        await desk.press("down")
        await desk.see("web · Deployment · __main__.py:6", "+   replicas: 1", without="colour: red")

        await desk.update(1)
        await desk.see("3 created", "no changes · 3 unchanged")
        assert cluster.get(web)["status"]["readyReplicas"] == 1

        shop.edit('"replicas": 1', '"replicas": 2')
        await desk.planned("1 to update · 2 unchanged", "replicas 1 → 2")
        assert desk.cursor_row.startswith("[x] ~ └─ web Deployment update ● new")
        assert cluster.get(web)["spec"]["replicas"] == 1

        await desk.update(2)
        assert cluster.get(web)["status"]["readyReplicas"] == 2
        await desk.press("3")
        await desk.see_row("colour", "red")

        await desk.approve("D", typing="dev")
        await desk.planned("Update 3 succeeded", "3 deleted", "3 to create")
        assert cluster.get(web) is None
        await desk.press("4")
        await desk.see("3 updates", "3 destroy", "2 update", "1 update")


async def test_an_entry_put_in_the_middle_of_a_list_is_one_line(shop, workbench):
    shop.write(SITE)
    await shop.up()
    shop.edit('{"name": "LAST"', '{"name": "MIDDLE", "value": "5"}, {"name": "LAST"')
    async with workbench(shop) as desk:
        await desk.planned("1 to update", "MIDDLE")

        assert "FIRST" not in desk.text
        assert "LAST" not in desk.text


async def test_a_broken_program_dims_the_last_plan_until_the_next_good_save(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as desk:
        await desk.planned("5 to create")
        bright = desk.style_of("beta-part")

        offline_shop.edit('"size", 1)', '"size", 1')
        await desk.see("__main__.py:6: SyntaxError", 'pulumi.export("size", 1', "last good plan: 5 to create")
        assert desk.style_of("beta-part") != bright
        await desk.press("u")
        await desk.see("there is no plan to approve")

        offline_shop.edit('"size", 1', '"size", 1)')
        await desk.see("planned in", without="SyntaxError")
        assert desk.style_of("beta-part") == bright


async def test_a_save_keeps_the_cursor_the_folds_and_the_ticks(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as desk:
        await desk.go_to("alpha")
        await desk.press("left")
        await desk.go_to("beta-part")
        await desk.press("space")

        offline_shop.edit('["alpha"', '["aardvark", "alpha"')
        await desk.planned("7 to create")

        assert desk.cursor_row.startswith("[ ] + └─ beta-part")
        assert "alpha ▸" in desk.text
        assert "alpha-part" not in desk.text
        assert "● new" in desk.row("aardvark")
        assert "● new" not in desk.row("beta")


async def test_the_cursor_goes_to_a_saves_change_until_it_has_been_moved(shop, workbench):
    shop.write(SITE)
    async with workbench(shop) as desk:
        await desk.planned("3 to create", "settings · ConfigMap")
        await desk.update(1)

        shop.edit('"replicas": 1', '"replicas": 2')
        await desk.planned("1 to update", "replicas 1 → 2")

        await desk.press("up")
        shop.edit("pulumi.export", 'k8s.core.v1.ConfigMap("extra")\npulumi.export')
        await desk.planned("1 to create · 1 to update", "settings · ConfigMap", "No changes")


async def test_a_newer_save_cancels_a_preview_that_hangs(offline_shop, workbench):
    offline_shop.write('open("../pid", "w").write(str(__import__("os").getpid()))\nwhile True: pass')
    pid = offline_shop.folder.parent / "pid"
    async with workbench(offline_shop) as desk:
        await desk.until(lambda: pid.exists() and pid.read_text())

        offline_shop.write(PARTS)
        await desk.planned("5 to create")

        await desk.until(lambda: not psutil.pid_exists(int(pid.read_text())))


async def test_while_paused_a_save_runs_nothing(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as desk:
        await desk.planned("5 to create")
        await desk.press("w")

        offline_shop.edit('"alpha", ', "")
        await desk.see("paused, out of date", "5 to create")

        await desk.press("p")
        await desk.planned("3 to create", "paused")
        offline_shop.edit('"beta"', "")
        await desk.see("paused, out of date")
        await desk.press("w")
        await desk.planned("1 to create", "watching")


async def test_filter_hide_and_jump(offline_shop, workbench):
    offline_shop.write(PARTS)
    await offline_shop.up()
    offline_shop.edit('"beta"', '"gamma"')
    async with workbench(offline_shop) as desk:
        await desk.planned("2 to create · 2 to delete")

        await desk.type("/delete part")
        await desk.see("beta-part", without="─ gamma")
        await desk.press("enter")
        assert "beta-part" in desk.cursor_row
        await desk.press("escape", "H")
        await desk.see("gamma", "only changes", without="alpha")

        await desk.press("H", "home")
        visited = []
        for key in "nnnnnN":
            await desk.press(key)
            visited.append(desk.main.pane.step.urn.name)
        assert sorted(visited[:4]) == ["beta", "beta-part", "gamma", "gamma-part"]
        assert visited[4:] == [visited[0], visited[3]]


async def test_the_tabs_of_detail(offline_shop, workbench):
    offline_shop.write(f'{PARTS}print("hello")\npulumi.log.warn("mind the gap")')
    async with workbench(offline_shop) as desk:
        await desk.go_to("beta-part")

        await desk.open_tab("Properties")
        await desk.see("shop:index:Group$shop:index:Part")
        await desk.open_tab("Source")
        await desk.see("▶5     pulumi.ComponentResource")
        assert desk.style_of("import") != desk.style_of("hello")
        await desk.open_tab("Needs")
        await desk.see('Group "beta"  as the parent')
        await desk.open_tab("Output")
        await desk.see("Output 2", "hello", "warning: mind the gap")


async def test_markup_and_escape_sequences_are_shown_and_not_obeyed(offline_shop, workbench):
    offline_shop.write("""
        for name in "[bold]x[/bold]", "\\x1b[2Jgone", "日本語の名前":
            pulumi.ComponentResource("shop:index:Part", name)
        pulumi.export("[red]key", "[/]\\x1b]0;title\\x07")
        print("[blink]\\x1b[31mloud")
    """)
    async with workbench(offline_shop) as desk:
        await desk.planned("[bold]x[/bold]", "\\x1b[2Jgone", "日本語の名前")
        await desk.go_to("[bold]x[/bold]")
        await desk.see("╭─ [bold]x[/bold] · Part")
        assert {sum(each.cell_length for each in line) for line in desk.segments()} == {150}
        await desk.open_tab("Output")
        await desk.see("[blink]")
        assert "\x1b" not in desk.text

        await desk.press("u")
        await desk.see('create Part "[bold]x[/bold]"')
        await desk.press("n", "3")
        await desk.see("[red]key", "[/]\\x1b]0;title\\x07")


async def test_the_mouse_moves_ticks_and_turns_tabs(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as desk:
        await desk.planned("5 to create")

        def place(text):
            y = next(y for y, line in enumerate(desk.lines) if text in line)
            return desk.lines[y].index(text), y

        await desk.pilot.click(offset=place("beta-part"))
        await desk.see("╭─ beta-part · Part")
        await desk.pilot.click(offset=(3, place("alpha-part")[1]))
        await desk.see_row("alpha-part", "[ ]")
        await desk.pilot.click(offset=place("Needs"))
        await desk.see("Is needed by")
        await desk.pilot.click(offset=place("History"))
        await desk.see("no update yet")


async def test_copying_gives_the_urn(offline_shop, workbench):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as desk:
        await desk.go_to("beta")
        await desk.press("y")

        assert desk.app.clipboard == "urn:pulumi:dev::shop::shop:index:Group::beta"


async def test_a_thousand_rows_scroll_under_the_cursor(offline_shop, workbench):
    offline_shop.write('for n in range(1000): pulumi.ComponentResource("shop:index:Part", f"part{n}")')
    async with workbench(offline_shop, size=(80, 24)) as desk:
        await desk.planned("1,001 to create", "part2 ")

        await desk.press("end", "up")
        await desk.see("part999", "╭─ part998", without="part2 ")


async def test_a_crash_of_the_interpreter_is_only_an_error(offline_shop, workbench):
    offline_shop.write("import os\nos.kill(os.getpid(), 9)")
    async with workbench(offline_shop) as desk:
        await desk.see("preview failed")

        offline_shop.write(PARTS)
        await desk.planned("5 to create")
