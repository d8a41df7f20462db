"""Twenty Stacks under the controller, against the same twenty updates from the command line."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from engine.api.project import OpenProject
from engine.gitops.install import definition
from tests.benchmarks.results import at_most, megabytes, row, timed
from tests.benchmarks.world import World, run
from tests.support.gitops import Site, condition, define
from tests.support.projects import STACKDECK

NAMES = [f"stack{n}" for n in range(20)]
TIMEOUT_SECONDS = 600
PROGRAM = """
for n in range(5):
    k8s.core.v1.ConfigMap(f"map{n}", metadata={"name": f"{pulumi.get_stack()}-{n}"}, data={"number": str(n)})
"""


def new_site(world: World) -> Site:
    site = Site(world.cluster, *world.place())
    site.repository.commit(PROGRAM)
    return site


def by_controller(site: Site) -> tuple[float, int]:
    def converge() -> None:
        for name in NAMES:
            site.add(name, approvePlan="auto")
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while {condition(each["status"]).get("reason") for each in site.cluster.items(site.stack_path())} != {
            "Applied"
        }:
            assert time.monotonic() < deadline, controller.log
            time.sleep(0.25)

    with closing(site):
        controller = site.start("--max-runs=2")
        return timed(converge), controller.process.memory_info().rss


def by_hand(site: Site) -> float:
    """The repository is there and the stacks exist before the clock starts."""
    os.environ["PULUMI_BACKEND_URL"] = site.backend.as_uri()
    for name in NAMES:
        OpenProject(site.repository.folder).create_stack(name)

    def up(name: str) -> None:
        run([*STACKDECK, "up", "--yes", "--stack", name], site.repository.folder)

    with ThreadPoolExecutor(2) as pool:
        return timed(lambda: list(pool.map(up, NAMES)))


def convergence(world: World) -> Iterator[str]:
    world.fresh_cluster()
    define(world.cluster, definition())
    turns = [(*by_controller(new_site(world)), by_hand(new_site(world))) for _ in range(3)]
    ours, memory, theirs = map(median, zip(*turns, strict=True))
    work = "20 new Stacks of 5 ConfigMaps until all are applied, two runs at a time"
    yield at_most(work, ours, "20 `stackdeck up`, two at a time", theirs, 1.5)
    yield row("… memory of the controller", megabytes(memory))
