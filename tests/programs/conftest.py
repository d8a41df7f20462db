"""Runs real programs on the real SDK, against a registrar that only records the calls."""

import asyncio
import textwrap
from dataclasses import dataclass, field

import pytest

from engine.model.goal import Outcome, RegisterResult
from engine.model.redaction import Redactor
from engine.model.urn import Urn
from engine.programs.languages import Languages
from engine.programs.python.runner import PythonRunner
from engine.programs.runner import Program, ProgramRun
from tests.support import sdks
from tests.support.projects import HEADER


@dataclass
class RecordingRegistrar:
    """Each resource gets its inputs back as its outputs, except one named "left-out", which is skipped."""

    redactor: Redactor = field(default_factory=Redactor)
    goals: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)
    invokes: list = field(default_factory=list)
    diagnostics: list = field(default_factory=list)
    revealed: dict = field(default_factory=dict)
    result: object = None

    async def register(self, goal):
        self.goals[goal.name] = goal
        urn = Urn.of("dev", "shop", goal.type, goal.name, goal.parent)
        if goal.name == "left-out":
            return RegisterResult(urn, outcome=Outcome.SKIPPED)
        return RegisterResult(urn, f"{goal.name}-id" if goal.custom else "", goal.inputs)

    async def register_outputs(self, urn, outputs):
        self.redactor.learn(outputs)
        self.outputs[urn.name] = outputs

    async def invoke(self, token, args, provider, version):
        self.invokes.append((token, args, provider))
        return {"echo": args}

    def report(self, diagnostic):
        self.diagnostics.append(self.redactor.mask_diagnostic(diagnostic))

    @property
    def exports(self):
        return self.outputs["shop-dev"]

    @property
    def printed(self):
        return [each.message for each in self.diagnostics if each.severity == "info"]

    @property
    def errors(self):
        return [each for each in self.diagnostics if each.is_error]


class ProgramHarness:
    entry, header = "__main__.py", HEADER

    def __init__(self, folder, loop, runner):
        self.folder, self.loop, self.runner = folder, loop, runner
        self.main, self.runtime, self.options = folder, "python", {}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))

    @property
    def program(self):
        return Program("shop", self.folder, self.main, self.runtime, self.options)

    async def start(self, recorded, *, config=None, secret_keys=(), preview=True):
        run = ProgramRun(
            self.program,
            "dev",
            preview,
            config or {},
            secret_keys,
            {},
            recorded.redactor,
            revealed=recorded.revealed,
        )
        recorded.result = await self.runner.run(run, recorded)
        return recorded

    def attempt(self, program=None, **settings):
        """A program's own first line is line 3."""
        if program is not None:
            self.write(self.entry, self.header + textwrap.dedent(program).lstrip("\n"))
        return self.loop.run(self.start(RecordingRegistrar(), **settings))

    def run(self, program=None, **settings):
        recorded = self.attempt(program, **settings)
        assert recorded.result.clean, [each.headline for each in recorded.diagnostics]
        return recorded

    def error(self, program=None, **settings):
        recorded = self.attempt(program, **settings)
        assert not recorded.result.clean
        [error] = recorded.errors
        return error


@pytest.fixture(scope="module")
def warm_runner():
    """One for many tests, as the workbench has one for many saves: no run may affect the next."""
    runner = PythonRunner()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as loop:
        yield loop, runner
        loop.run(runner.close())


@pytest.fixture
def harness(tmp_path, warm_runner):
    (tmp_path / "shop").mkdir()
    return ProgramHarness(tmp_path / "shop", *warm_runner)


@pytest.fixture
def recorded():
    return RecordingRegistrar()


@pytest.fixture(scope="module")
def languages():
    runner = Languages()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as loop:
        yield loop, runner
        loop.run(runner.close())


@pytest.fixture
def node(tmp_path, languages, monkeypatch):
    """In JavaScript. A program's own first line is line 3."""
    sdks.use(sdks.node_environment(), monkeypatch)
    harness = ProgramHarness(tmp_path / "shop", *languages)
    harness.runtime, harness.entry, harness.options = "nodejs", "index.js", {"typescript": False}
    harness.header = (
        'const pulumi = require("@pulumi/pulumi");\n'
        'const thing = (name, inputs) => new pulumi.CustomResource("test:index:Thing", name, inputs);\n'
    )
    harness.write("package.json", "{}")
    sdks.link_node_modules(harness.folder)
    return harness


@pytest.fixture
def typescript(node):
    node.entry, node.options = "index.ts", {}
    node.header = 'import * as pulumi from "@pulumi/pulumi";\nclass Thing extends pulumi.CustomResource {}\n'
    return node


@pytest.fixture
def go(tmp_path, languages, monkeypatch):
    """Without Pulumi's SDK."""
    sdks.use(sdks.go_environment(), monkeypatch)
    harness = ProgramHarness(tmp_path / "shop", *languages)
    harness.runtime, harness.entry, harness.header = "go", "main.go", "package main\n\n"
    harness.write("go.mod", "module shop\n\ngo 1.21\n")
    return harness
