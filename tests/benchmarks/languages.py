"""From a save to the repainted plan, for the nginx template in JavaScript, TypeScript and Go."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

from pulumi.runtime.proto import resource_pb2 as pb

from engine.protocol.server import serving
from tests.benchmarks.results import at_most, faster, row, seconds, timed
from tests.benchmarks.world import World, run, terminal
from tests.support import sdks
from tests.support.projects import Shop
from tests.support.spies import Spy

# Long enough for the spare process and the type check, as the time between two of a person's saves is.
PAUSE = 6
FASTEST_GO_FLAGS = ["-buildvcs=false", "-gcflags=-l -dwarf=false -d=gcstart=1024", "-ldflags=-s -w"]


@contextmanager
def editing(world: World, language: str, **variables: str):
    """Gives the folder, the terminal, and a function that saves a new image and times its painting."""
    os.environ.update(sdks.node_environment() | sdks.go_environment() | variables)
    entry = sdks.nginx_project(language, world.shop("").folder.with_name(language))
    text = entry.read_text()
    Shop(entry.parent).run("up", "--yes", "--stack", "dev")
    entry.write_text(text.replace("1.28", "first"))

    def save(word: str) -> float:
        screen.rest(PAUSE)
        began = time.perf_counter()
        entry.write_text(text.replace("1.28", word))
        taken = screen.until(word) - began
        screen.rest(PAUSE)
        return taken

    with terminal(entry.parent) as screen:
        screen.until("first")
        yield entry.parent, screen, save


async def cold_run(folder: Path, typescript: bool) -> float:
    """The stock SDK as Pulumi starts it, but without the type check, and with a monitor that answers at once."""
    registered = 0

    async def answer(method: str, message: bytes) -> bytes:
        nonlocal registered
        if method.endswith("/SupportsFeature"):
            return pb.SupportsFeatureResponse(hasSupport=True).SerializeToString()
        if not method.endswith("/RegisterResource"):
            return b""
        request = pb.RegisterResourceRequest.FromString(message)
        registered += 1
        request.object.get_or_create_struct("metadata")["name"] = request.name
        urn = f"urn:pulumi:dev::shop::{request.type}::{request.name}"
        return pb.RegisterResourceResponse(urn=urn, object=request.object).SerializeToString()

    settings = {"PULUMI_NODEJS_TYPESCRIPT": str(typescript).lower(), "PULUMI_NODEJS_TRANSPILE_ONLY": "true"}
    async with serving(answer) as address:
        flags = (
            f"--monitor={address}",
            f"--engine={address}",
            "--project=shop",
            "--stack=dev",
            "--parallel=32",
        )
        began = time.perf_counter()
        child = await asyncio.create_subprocess_exec(
            *("node", "node_modules/@pulumi/pulumi/cmd/run", "--dry-run", *flags, "."),
            cwd=folder,
            env=os.environ | settings,
        )
        assert (await child.wait(), registered) == (0, 3)
        return time.perf_counter() - began


def node_save_to_plan(world: World, language: str) -> Iterator[str]:
    ours, cold = [], []
    with editing(world, language) as (folder, _, save):
        for turn in range(5):
            ours.append(save(f"turn{turn}x"))
            cold.append(asyncio.run(cold_run(folder, language == "typescript")))
    title = language.title().replace("script", "Script")
    yield faster(f"Save to repainted plan, nginx in {title}", median(ours), "cold run", median(cold), 2.5)


def go_save_to_plan(world: World) -> Iterator[str]:
    """The peer builds a copy of the project, so neither finds the other's main package in Go's cache."""
    real = shutil.which("go", path=sdks.go_environment()["PATH"])
    spy = Spy(real, world.folder / "go-spy")
    copy = sdks.nginx_project("go", world.folder / "go-copy")
    text = copy.read_text()

    def build(word: str) -> float:
        copy.write_text(text.replace("1.28", word))
        return timed(lambda: run([real, "build", *FASTEST_GO_FLAGS, "-o", "program"], copy.parent))

    path = f"{world.folder / 'go-spy'}{os.pathsep}{sdks.go_environment()['PATH']}"
    ours, theirs, configured = [], [], []
    with patch.dict(os.environ), editing(world, "go", PATH=path) as (folder, screen, save):
        spy.runs()
        for turn in range(5):
            ours.append(save(f"turn{turn}x"))
            theirs.append(build(f"turn{turn}x"))
        assert spy.runs().count("build") == len(ours)
        config = folder / "Pulumi.dev.yaml"
        for replicas in range(7310, 7313):
            began = time.perf_counter()
            config.write_text(f"config:\n  shop:replicas: {replicas}\n")
            configured.append(screen.until(str(replicas)) - began)
            screen.rest(1)
        builds = spy.runs().count("build")
    yield at_most("Save to repainted plan, nginx in Go", median(ours), "`go build`", median(theirs), 1.2)
    yield row(
        "… builds in 3 saves of the config; time of one",
        f"{builds}; {seconds(median(configured))}",
        target="none",
        met=not builds,
    )
