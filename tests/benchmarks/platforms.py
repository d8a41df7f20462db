"""The grid and `--all`, on a platform of many stacks."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.results import at_most, megabytes, row, timed
from tests.benchmarks.world import World, run, terminal
from tests.support.platforms import Projects, reference
from tests.support.projects import STACKDECK

PROJECTS = [f"team{number}" for number in range(10)]
STAGES = ["dev", "test", "qa", "staging", "prod"]
PROGRAM = """
for n in range(99):
    name = f"{pulumi.get_project()}-{pulumi.get_stack()}-{n}"
    k8s.core.v1.ConfigMap(f"map{n}", metadata={"name": name}, data={"domain": domain})
pulumi.export("domain", domain)
"""


def grid(world: World) -> Iterator[str]:
    world.fresh_cluster()
    folder, _ = world.place()
    (folder / "state").mkdir()
    os.environ["PULUMI_BACKEND_URL"] = (folder / "state").as_uri()
    projects = Projects(folder / "platform")
    projects.add({"team0": f'domain = "shop.test"{PROGRAM}'}, STAGES)
    reads = f'{reference("team0")}domain = team0.require_output("domain"){PROGRAM}'
    projects.add(dict.fromkeys(PROJECTS[1:], reads), STAGES)
    for stage in STAGES:
        run([*STACKDECK, "up", "--all", "--yes", "-s", stage], projects.folder)

    many, one = [], []
    for _ in range(7):
        many.append(_first_paint(projects.folder, "team9[^\n]*(✓[^\n]*){5}"))
        one.append(_first_paint(projects["team0"].folder, "Update 1"))
    yield at_most(
        "The grid's first full paint, 50 stacks of 100 resources", median(many), "one stack", median(one), 1.5
    )

    def in_turn() -> None:
        for project in projects.values():
            run([*STACKDECK, "preview", "-s", "dev"], project.folder)

    together, apart = [], []
    for _ in range(3):
        together.append(timed(lambda: run([*STACKDECK, "preview", "--all", "-s", "dev"], projects.folder)))
        apart.append(timed(in_turn))
    yield at_most(
        "`preview --all`, 10 of those stacks", median(together), "ten previews in turn", median(apart), 0.5
    )

    peak = _peak_memory(projects.folder)
    yield row(
        "… peak memory of the workbench and its children, all 50 opened and planned",
        megabytes(peak),
        target="≤ 1 GB",
        met=peak <= 1e9,
    )


def _first_paint(folder: Path, pattern: str) -> float:
    with terminal(folder, [*STACKDECK, "-s", "dev"]) as screen:
        return screen.until(pattern) - screen.began


def _peak_memory(folder: Path) -> int:
    """Sum the resident sizes, which counts shared pages once for each process."""
    with terminal(folder) as screen:
        process, peak = psutil.Process(screen.child.pid), 0

        def sample() -> None:
            nonlocal peak
            # A program's run may end between the two calls.
            with suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
                )

        screen.until("team9")
        for _ in PROJECTS:
            for _ in STAGES:
                screen.child.send("\r")
                screen.until("planned in")
                sample()
                screen.child.send("\x1b")
                screen.until("plan all")
                screen.child.send("l")
            screen.child.send("h" * len(STAGES) + "j")
        screen.child.send("p")
        ends = time.monotonic() + 40
        while time.monotonic() < ends:
            screen.rest(0.2)
            sample()
    return peak
