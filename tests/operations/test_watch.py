"""Which saves bring a new preview."""

import asyncio
import os

import pytest

PROGRAM = """
import pathlib
from parts import sizes

pathlib.Path("generated.txt").write_text(str(__import__("time").time()))
pulumi.export("all", [sizes.SIZE, pathlib.Path("data/motd.txt").read_text()])
"""


class Loop:
    """Previews after each save, as the workbench does."""

    def __init__(self, shop):
        self.shop = shop
        self.plans = []
        self._saved = asyncio.Event()
        self._watcher = shop.stack.watcher(self._saved.set)

    async def run(self):
        self._saved.set()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._watcher.run())
            while await self._saved.wait():
                self._saved.clear()
                self._watcher.preview_began()
                plan = await self.shop.stack.preview()
                self._watcher.preview_ended(plan)
                self.plans.append(plan)

    async def shows(self, outputs):
        """None stands for an error."""
        async with asyncio.timeout(30):
            while (
                not self.plans
                or (None if (last := self.plans[-1]).errors else last.new_outputs["all"]) != outputs
            ):
                await asyncio.sleep(0.02)

    def save(self, name, text):
        """As vim and others do: a new file takes the old one's place."""
        path = self.shop.folder / name
        path.parent.mkdir(exist_ok=True)
        path.with_name("4913").write_text(text)
        path.with_name("4913").replace(path)


@pytest.fixture
async def loop(offline_shop):
    offline_shop.write(PROGRAM)
    loop = Loop(offline_shop)
    loop.save("parts/sizes.py", "SIZE = 1")
    loop.save("data/motd.txt", "hello")
    task = asyncio.create_task(loop.run())
    await loop.shows([1, "hello"])
    yield loop
    task.cancel()
    await asyncio.wait([task])


async def test_each_save_of_a_file_that_the_program_uses_brings_one_run(loop):
    loop.save("parts/sizes.py", "SIZE = 2")
    await loop.shows([2, "hello"])
    loop.save("data/motd.txt", "goodbye")
    await loop.shows([2, "goodbye"])
    await asyncio.sleep(0.5)

    assert len(loop.plans) == 3


async def test_what_changes_nothing_that_the_program_reads_brings_none(loop):
    os.utime(loop.shop.folder / "__main__.py")
    loop.save("parts/sizes.py", "SIZE = 1")
    for name in "README.md", ".__main__.py.swp", "__main__.py~", "unused.py", "Pulumi.other.yaml":
        loop.save(name, "words")
    await asyncio.sleep(0.5)
    assert len(loop.plans) == 1

    loop.save("parts/sizes.py", "SIZE = 2")
    await loop.shows([2, "hello"])


async def test_a_missing_file_is_seen_to_arrive(loop):
    loop.save("parts/sizes.py", "from more.sizes import SIZE")
    await loop.shows(None)

    loop.save("more/sizes.py", "SIZE = 3")

    await loop.shows([3, "hello"])


async def test_a_save_that_sends_no_event_is_seen(loop):
    elsewhere = loop.shop.folder.parent / "unwatched"
    elsewhere.mkdir()
    os.link(loop.shop.folder / "data/motd.txt", elsewhere / "motd.txt")
    await asyncio.sleep(0.5)

    (elsewhere / "motd.txt").write_text("silent")

    await loop.shows([1, "silent"])


async def test_a_save_during_a_run_is_not_lost(loop):
    loop.save(
        "parts/sizes.py", 'import pathlib, time\nSIZE = 2\npathlib.Path("../begun").touch()\ntime.sleep(0.5)'
    )
    while not (loop.shop.folder.parent / "begun").exists():
        await asyncio.sleep(0.01)

    loop.save("parts/sizes.py", "SIZE = 3")

    await loop.shows([3, "hello"])
