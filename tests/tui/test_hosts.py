"""Hosts in the workbench, on real OpenSSH servers."""


async def test_each_host_has_a_row_that_streams_and_a_saved_template_is_compared_with_the_host(
    fleet, workbench
):
    shop = fleet.shop
    (shop.folder / "motd.j2").write_text("Hello\n")
    (fleet.two.home / "go").touch()
    fleet.write(
        """
        hosts.Command("job", targets="web", create="echo '[b]halfway'; until [ -e go ]; do sleep 0.05; done")
        hosts.File("motd", targets="one", path=f"{HOME}/motd", template="motd.j2")
        """
    )
    async with workbench(shop) as driver:
        await driver.planned("6 to create")
        await driver.approve()
        await driver.see_row("job@one", "[b]halfway")
        await driver.see_row("job@two", "created")
        (fleet.one.home / "go").touch()
        await driver.planned("Update 1 succeeded", "no changes")

        (fleet.one.home / "motd").write_text("Hello\nby hand\n")
        shop.edit("Hello", "Hello\nfrom {{ target.name }}", "motd.j2")
        await driver.planned("1 to update")
        await driver.go_to("motd@one")
        await driver.see("from one", "by hand", "it was changed on the host")
