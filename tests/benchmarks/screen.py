"""How soon the real app paints."""

import random
import sys
import time
from collections.abc import Iterator
from statistics import median, quantiles

from tests.benchmarks.cold import cold_run
from tests.benchmarks.results import at_most, row, seconds
from tests.benchmarks.saves import wordpress
from tests.benchmarks.world import World, terminal
from tests.support.projects import STACKDECK

PARTS = 'for n in range({count}): pulumi.ComponentResource("shop:index:Part", f"part{{n}}x")'

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static

class Empty(App):
    def compose(self):
        yield Static("painted")

Empty().run()
"""

# The real app, fed made-up events of an update of its plan, since no cluster would send them at a steady rate.
BUSY_APP = """
import asyncio, itertools, sys, time
from engine.model.events import StepWaiting
from tui.cli.main import main
from engine.api.stack import Stack

async def apply(stack, plan, listener, *others):
    began = time.monotonic()
    for number, step in enumerate(itertools.cycle([*plan.steps[:40], *plan.steps[::100]])):
        listener(StepWaiting(step, f"event {number}"))
        if (ahead := began + number / 500 - time.monotonic()) > 0:
            await asyncio.sleep(ahead)

Stack.apply = apply
main()
"""


def key_to_paint(world: World) -> Iterator[str]:
    def percentile(count: int, *, busy: bool) -> float:
        folder = world.shop(PARTS.format(count=count - 1), on_cluster=False).folder
        times, pauses = [], random.Random(0)
        with terminal(folder, [sys.executable, "-P", "-c", BUSY_APP]) as screen:
            screen.until("planned in")
            screen.rest(2)
            if busy:
                screen.child.send("u")
                screen.until("message")
                screen.rest(2)
                screen.child.send("y")
                screen.until(r"event \d{4}")
            # The cursor starts on the stack's row.
            screen.child.send("j")
            screen.until(r"▌[^\n]*?part0x")
            for turn in range(200):
                # Eight rows down, and eight up.
                position = 8 - abs((turn + 1) % 16 - 8)
                began = time.perf_counter()
                screen.child.send("j" if turn % 16 < 8 else "k")
                times.append(screen.until(rf"▌[^\n]*?part{position}x") - began)
                screen.rest(pauses.uniform(0.05, 0.1))
        return quantiles(times, n=20)[-1]

    idle, busy = percentile(10, busy=False), percentile(10_000, busy=True)
    yield at_most(
        "Key to paint, 10,000 rows and 500 events a second (95th percentile)", busy, "10 idle rows", idle, 2
    )


def launch(world: World) -> Iterator[str]:
    folder = world.shop(PARTS.format(count=5), on_cluster=False).folder
    empty, first, whole, planned = [], [], [], []
    for _ in range(9):
        with terminal(folder, [sys.executable, "-P", "-c", EMPTY_APP]) as screen:
            empty.append(screen.until("painted") - screen.began)
        with terminal(folder, STACKDECK) as screen:
            first.append(screen.until("Preview") - screen.began)
            whole.append(screen.until("quit") - screen.began)
            planned.append(screen.until("to create") - screen.began)
    yield at_most(
        "Launch to first paint, of the outline", median(first), "an empty Textual app", median(empty), 1.5
    )
    yield row(
        "… to the whole screen; to the first plan", f"{seconds(median(whole))}; {seconds(median(planned))}"
    )


def first_plan(world: World) -> Iterator[str]:
    world.fresh_cluster()
    shop = world.shop(wordpress())
    shop.run("config", "set", "--secret", "dbPassword", "swordfish")
    shop.run("up", "--yes", "--skip-preview")
    ours, cold = [], []
    for _ in range(9):
        with terminal(shop.folder) as screen:
            ours.append(screen.until("planned in") - screen.began)
        cold.append(cold_run(shop.folder, 6))
    yield at_most("Launch to the first plan, 6 resources", median(ours), "cold run", median(cold), 1)
