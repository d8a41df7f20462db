"""The main screens, character by character. STACKDECK_SNAPSHOTS=write rewrites the files."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.tui.programs import SITE
from tui.views import frame, step_rows, text

FOLDER = Path(__file__).parent / "snapshots"
IS_WRITING = os.environ.get("STACKDECK_SNAPSHOTS") == "write"

# Each stands for something of its own length that differs from run to run.
VARYING = {
    r"(Pod \S+-)\w{5} ": r"\1xxxxx ",
    r"test-[0-9a-f]{10}": "test-0000000000",
    r"127\.0\.0\.1:\d{5}": "127.0.0.1:00000",
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "2000-01-01 00:00:00",
    r"(?<=[0-9a-z…]{1}-)[b-z2-9]{5}(?=  +Pod)": "xxxxx",
}


@pytest.fixture
def fixed_values(monkeypatch, shop):
    monkeypatch.chdir(shop.folder)
    monkeypatch.setenv("LOGNAME", "user")
    stand_ins = {
        text.duration: "1.0 s",
        text.ago: "just now",
        frame.backend_of: "file://~",
        step_rows.spinner: "⠋",
    }
    for module in [module for name, module in sys.modules.items() if name.startswith("tui.")]:
        for function, answer in stand_ins.items():
            if getattr(module, function.__name__, None) is function:
                monkeypatch.setattr(module, function.__name__, lambda *_, answer=answer: answer)


def screen_text(driver):
    shown = "\n".join(line.rstrip() for line in driver.lines) + "\n"
    for pattern, stand_in in VARYING.items():
        shown = re.sub(pattern, stand_in, shown)
    return shown


async def compare(driver, name):
    """At both sizes. It ends at the larger."""
    for width, height in (80, 24), (160, 48):
        file = FOLDER / f"{name}-{width}x{height}.txt"
        await driver.pilot.resize_terminal(width, height)
        if IS_WRITING:
            await driver.pilot.pause(1)
            file.write_text(screen_text(driver))
        await driver.until(lambda file=file: screen_text(driver) == file.read_text(), f"\n{file.read_text()}")


async def test_the_main_screens(shop, workbench, fixed_values):
    program = f'{SITE}pulumi.export("db", {{"hosts": ["a", "b"], "key": pulumi.Output.secret("xyz" * 3)}})'
    shop.write(program)
    shop.stack.set_config("region", "north")
    shop.stack.set_config("password", "hunter2", secret=True)
    await shop.up()
    shop.edit('"red"', '"green"')
    await shop.up()
    async with workbench(shop, size=(160, 48)) as driver:
        await driver.planned("no changes")
        await driver.go_to("web")
        edited = program.replace('"red"', '"green"').replace("1.27", "1.28").replace(": 1,", ": 2,")
        shop.write(f'{edited}\nk8s.core.v1.ConfigMap("extra", metadata={{"name": "extra"}})')
        await driver.planned("1 to create · 1 to update")
        await compare(driver, "preview")

        for key, name in zip("2345", ["resources", "outputs", "history", "config"], strict=True):
            await driver.press(key)
            await compare(driver, name)

        for key, name in ("u", "confirm"), ("D", "destroy"), ("?", "help"):
            await driver.press("1", key)
            await compare(driver, name)
            await driver.press("escape")
            await driver.until(lambda: not driver.main.tasks.is_running("flow"))

        shop.edit("labels = {", "labels = undefined or {")
        await driver.see("NameError")
        await compare(driver, "program-error")
