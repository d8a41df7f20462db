"""From a save to the repainted plan, in the real app on a terminal."""

import functools
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psutil

import engine.project
from tests.benchmarks.cold import cold_run
from tests.benchmarks.results import at_most, faster, megabytes, row, seconds, timed
from tests.benchmarks.world import CONFIG_MAPS, World, terminal
from tests.e2e.kubernetes.helpers import Audit
from tests.support.peer import Pulumi
from tests.support.python_sdks import OTHER_VERSIONS, make_venv, number

DEPLOYMENTS = """
for n in range({count}):
    labels = {{"app": f"app{{n}}"}}
    container = {{
        "name": "app",
        "image": "nginx:1.27",
        "ports": [{{"container_port": 80}}],
        "env": [{{"name": "MODE", "value": "MARK" if n == 0 else "plain"}}],
        "resources": {{"requests": {{"cpu": "100m", "memory": "128Mi"}}}},
    }}
    k8s.apps.v1.Deployment(
        f"app{{n}}",
        spec={{
            "replicas": 0,
            "selector": {{"match_labels": labels}},
            "template": {{"metadata": {{"labels": labels}}, "spec": {{"containers": [container]}}}},
        }},
    )
"""


def wordpress() -> str:
    text = (Path(engine.project.__file__).parent / "templates/wordpress/__main__.py").read_text()
    return text.replace("wordpress:6.8-apache", "MARK")


@contextmanager
def editing(shop):
    """Gives the terminal, and a function that saves a new value and gives the seconds until it is painted."""
    program = shop.folder / "__main__.py"
    text = program.read_text()
    program.write_text(text.replace("MARK", "first"))

    def save(word: str) -> float:
        began = time.perf_counter()
        program.write_text(text.replace("MARK", word))
        return screen.until(word) - began

    with terminal(shop.folder) as screen:
        screen.until("first")
        yield screen, save


def cpu(process: psutil.Process) -> tuple[float, float]:
    """Of the workbench, and of the program's runs that have ended."""
    return sum(process.cpu_times()[:2]), sum(sum(each.cpu_times()[:4]) for each in process.children())


def _shop(world: World, count: int):
    shop = world.shop(wordpress() if count == 6 else DEPLOYMENTS.format(count=count))
    if count == 6:
        shop.run("config", "set", "--secret", "dbPassword", "swordfish")
    shop.run("up", "--yes", "--skip-preview")
    return shop


def _size(count: int) -> str:
    return "6 resources (the demo)" if count == 6 else f"{count:,} Deployments"


def save_to_plan(world: World, count: int) -> Iterator[str]:
    world.fresh_cluster()
    shop = _shop(world, count)
    ours, cold, shares, requests = [], [], [], []
    with editing(shop) as (screen, save):
        save("warm")
        screen.rest(2 + count / 100)
        audit, process = (
            Audit(world.sandbox.log_folder / "audit.log", world.cluster),
            psutil.Process(screen.child.pid),
        )
        for turn in range(5 if count > 100 else 9):
            audit.requests()
            before = cpu(process)
            ours.append(save(f"turn{turn}x"))
            screen.rest(0.3)
            shares.append([after - earlier for after, earlier in zip(cpu(process), before, strict=True)])
            requests += [each for each in audit.requests() if each["verb"] != "watch"]
            cold.append(cold_run(shop.folder, count))
            screen.rest(0.3)
    yield faster(f"Save to repainted plan, {_size(count)}", median(ours), "cold run", median(cold), 15)
    workbench, program = map(median, zip(*shares, strict=True))
    yield row("… CPU of the program; of the engine and screen", f"{seconds(program)}; {seconds(workbench)}")
    if count == 1000:
        others = sum(not each["objectRef"].get("name", "").startswith("app0-") for each in requests)
        yield row(
            "… requests about unchanged resources",
            f"{others} of {len(requests)}",
            target="none",
            met=not others,
        )


def on_other_sdks(world: World) -> Iterator[str]:
    world.fresh_cluster()
    for sdk in OTHER_VERSIONS:
        shop = world.shop(DEPLOYMENTS.format(count=100))
        make_venv(shop.folder / "venv", sdk=sdk)
        shop.run("up", "--yes", "--skip-preview")
        ours, cold = _in_turn(shop, functools.partial(cold_run, shop.folder, 100), 7)
        name = f"{number(sdk)}, the newest" if sdk == "newest" else sdk
        yield faster(f"Save to repainted plan, 100 Deployments, on SDK {name}", ours, "cold run", cold, 12)


def against_pulumi(world: World) -> Iterator[str]:
    work = "Save to repainted plan, {}"
    if not (shutil.which("pulumi") and shutil.which("pulumi-resource-kubernetes")):
        yield row(
            work.format("against `pulumi preview`"), "not run: it or its Kubernetes plugin is not on PATH"
        )
        return
    for count in 6, 100, 1000:
        world.fresh_cluster()
        shop = _shop(world, count)
        preview = functools.partial(Pulumi(shop.folder, patience=3600).run, "preview", "--stack=dev")
        ours, theirs = _in_turn(shop, functools.partial(timed, preview), 3)
        yield faster(work.format(_size(count)), ours, "`pulumi preview`", theirs, 30)


def _in_turn(shop, peer: Callable[[], float], turns: int) -> tuple[float, float]:
    """The median seconds of a save, and of the peer."""
    ours, theirs = [], []
    with editing(shop) as (screen, save):
        save("warm")
        screen.rest(3)
        for turn in range(turns):
            ours.append(save(f"turn{turn}x"))
            screen.rest(0.3)
            theirs.append(peer())
            screen.rest(0.3)
    return median(ours), median(theirs)


def memory(world: World) -> Iterator[str]:
    world.fresh_cluster()
    shop = world.shop(
        CONFIG_MAPS.format(count=999) + 'k8s.core.v1.ConfigMap("edited", data={"mode": "MARK"})'
    )
    shop.run("up", "--yes", "--skip-preview")

    def measure() -> tuple[int, int, int]:
        screen.rest(3)
        return process.memory_info().rss, process.num_fds(), len(process.children(recursive=True))

    with editing(shop) as (screen, save):
        process = psutil.Process(screen.child.pid)
        for turn in range(5):
            save(f"warm{turn}x")
        before = measure()
        for turn in range(500):
            save(f"turn{turn}x")
        after = measure()
    yield row(
        "Memory of the workbench, 1,000 ConfigMaps",
        megabytes(before[0]),
        target="≤ 250 MB",
        met=before[0] <= 250e6,
    )
    yield at_most("… after 500 more saves", after[0], "before", before[0], 1.1, megabytes)
    counts = [f"{descriptors}; {children}" for _, descriptors, children in (after, before)]
    is_tight = after[1] <= before[1] and after[2] <= before[2]
    yield row(
        "… descriptors; child processes", counts[0], f"before: {counts[1]}", target="no more", met=is_tight
    )
