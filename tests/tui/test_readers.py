"""What the workbench says of the stacks that read the open one."""

from tests.support.readers import apps

__all__ = ["apps"]


async def test_readers_are_named_in_outputs_in_the_review_and_before_a_removal(offline_shop, apps, workbench):
    offline_shop.edit('"domain"', '"host"')
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.see("it removes the output domain, which apps/dev reads")

        await driver.press("3")
        await driver.go_to("domain")
        await driver.see("read by apps/dev", "apps/dev reads it")
        await driver.go_to("spare")
        await driver.see("read by apps/dev", without="apps/dev reads it")

        await driver.press("D")
        await driver.see("This deletes everything", "apps/dev still reads this stack: domain, names")
        await driver.press("escape")
        await driver.see("read by apps/dev", without="This deletes everything")

        await driver.press("s")
        await driver.see("Stacks of shop")
        await driver.press("d")
        await driver.see("Remove the stack dev?", "apps/dev still reads this stack: domain, names")
