"""The nginx template in each language, on a real API server."""

import asyncio
import subprocess
from itertools import pairwise

import psutil
import pytest

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN
from tests.operations.test_watch import Loop
from tests.support import sdks
from tests.support.cluster import wait_for
from tests.support.processes import command_of, is_alive, kill
from tests.support.projects import STACKDECK, Shop, changes

slow = pytest.mark.slow
LANGUAGES = ["python", "javascript", "typescript", "go"]


@pytest.fixture
async def written_in(shop, tmp_path, monkeypatch):
    """Each is the project `shop`, so all share its stack."""
    sdks.use(sdks.node_environment() | sdks.go_environment(), monkeypatch)
    shops = {}

    def make(language):
        if language not in shops:
            entry = sdks.nginx_project(language, tmp_path / language)
            shops[language] = Shop(entry.parent, shop.namespace)
            shops[language].entry = entry
        return shops[language]

    yield make
    for each in shops.values():
        await each.close()


def summary(plan):
    """Without the exports, of which Go's SDK knows less in a preview."""
    return {
        step.urn: (step.op, step.new.inputs, step.new.dependencies, step.new.parent)
        for step in plan.steps
        if not step.urn.is_provider
    }


@pytest.mark.parametrize(("first", "second"), list(pairwise([*LANGUAGES, LANGUAGES[0]])))
async def test_the_plan_is_the_same_and_a_stack_made_by_one_is_unchanged_under_the_next(
    written_in, first, second
):
    """Each language makes a stack and takes one over. All are equal if each equals the next."""
    maker, other = written_in(first), written_in(second)
    plan = await maker.preview()
    assert {"Deployment", "Service"} < {step.urn.type.rpartition(":")[2] for step in plan.changes}
    theirs = await other.preview()
    assert summary(theirs) == summary(plan)
    assert theirs.new_outputs["cluster_ip"] is UNKNOWN
    lines = other.entry.read_text().splitlines()
    for step in (step for step in theirs.steps if step.urn.name == "nginx"):
        assert step.location.path == other.entry.name
        assert step.urn.type.rpartition(":")[2] in lines[step.location.line - 1]

    await maker.up()

    again = await other.preview()
    assert changes(again) == {}
    assert again.new_outputs == again.old_outputs
    await other.up()
    assert changes(await maker.preview()) == {}


@slow
async def test_an_update_does_not_start_on_a_type_error(written_in, cluster):
    site = written_in("typescript")
    site.edit("const labels = {", "const size: string = 3;\nconst labels = {", "index.ts")
    plan = await site.preview()

    with pytest.raises(StackdeckError, match=r"index.ts:7: Type 'number' is not assignable"):
        await site.stack.apply(plan)

    assert cluster.items(site.path("deployments", group="apps/v1")) == []
    assert site.stack.history() == []


@slow
async def test_a_new_file_in_a_go_package_brings_a_preview_and_ends_an_approval(written_in):
    site = written_in("go")
    loop = Loop(site)
    running = asyncio.create_task(loop.run())

    async def until(condition):
        async with asyncio.timeout(120):
            while not (loop.plans and condition(loop.plans[-1])):
                await asyncio.sleep(0.05)
        return loop.plans[-1]

    try:
        plan = await until(lambda plan: not plan.errors)
        (site.folder / "more.go").write_text("package main\n\nvar size int = missing\n")
        assert (await until(lambda plan: plan.errors)).errors[0].headline == "more.go:3: undefined: missing"
        (site.folder / "more.go").write_text("package main\n")
        await until(lambda plan: not plan.errors)
    finally:
        running.cancel()
        await asyncio.wait([running])

    with pytest.raises(StackdeckError, match=r"\*\.go has changed"):
        await site.stack.apply(plan)


@slow
@pytest.mark.parametrize("language", ["javascript", "go"])
def test_a_resource_that_is_refused_is_the_only_error(written_in, language):
    site = written_in(language)
    site.edit('"ClusterIP"', '"Sideways"', site.entry.name)

    said = site.run("preview", status=1).stderr

    assert f'Service "nginx" ({site.entry.name}:' in said
    assert said.count("error:") == 1, said


def test_a_stuck_program_and_what_it_started_do_not_outlive_a_killed_stackdeck(written_in):
    site = written_in("javascript")
    site.entry.write_text(
        'require("child_process").spawn("sleep", ["600"]);\nrequire("fs").writeFileSync("started", "");\nfor (;;);'
    )

    with subprocess.Popen([*STACKDECK, "preview"], cwd=site.folder) as process:
        wait_for((site.folder / "started").exists, "the program to start")
        family = psutil.Process(process.pid).children(recursive=True)
        commands = list(map(command_of, family))
        process.kill()

    def alive():
        return list(filter(is_alive, family))

    try:
        assert "sleep 600" in commands
        wait_for(lambda: not alive(), "the program's processes to end")
    finally:
        kill(alive())
