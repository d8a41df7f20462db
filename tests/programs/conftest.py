"""Runs real programs on the real SDK, against a registrar that only takes notes."""

import asyncio
import textwrap
from dataclasses import dataclass, field

import pytest

from engine.model.goal import Answer
from engine.model.redaction import Redactor
from engine.model.urn import Urn
from engine.programs.python.runner import PythonRunner
from engine.programs.runner import Program, Run
from tests.support.projects import HEADER


@dataclass
class Notes:
    """Each resource gets its inputs back as its outputs."""

    redactor: Redactor = field(default_factory=Redactor)
    goals: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)
    invokes: list = field(default_factory=list)
    diagnostics: list = field(default_factory=list)
    ending: object = None

    async def register(self, goal):
        self.goals[goal.name] = goal
        urn = Urn.of("dev", "shop", goal.type, goal.name, goal.parent)
        return Answer(urn, f"{goal.name}-id" if goal.custom else "", goal.inputs)

    async def register_outputs(self, urn, outputs):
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


class Bench:
    def __init__(self, folder, loop, runner):
        self.folder, self.loop, self.runner = folder, loop, runner
        self.main, self.options = folder, {}

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))

    async def start(self, notes, *, config=None, secret_keys=(), preview=True):
        program = Program("shop", self.folder, self.main, "python", self.options)
        run = Run(program, "dev", preview, config or {}, secret_keys, {}, notes.redactor)
        notes.ending = await self.runner.run(run, notes)
        return notes

    def attempt(self, program=None, **settings):
        """A program's own first line is line 3."""
        if program is not None:
            self.write("__main__.py", HEADER + textwrap.dedent(program).lstrip("\n"))
        return self.loop.run(self.start(Notes(), **settings))

    def run(self, program=None, **settings):
        notes = self.attempt(program, **settings)
        assert notes.ending.clean, [each.headline for each in notes.diagnostics]
        return notes

    def error(self, program=None, **settings):
        notes = self.attempt(program, **settings)
        assert not notes.ending.clean
        [error] = notes.errors
        return error


@pytest.fixture(scope="module")
def warm_runner():
    """One for many tests, as the workbench has one for many saves: no run may spoil it for the next."""
    runner = PythonRunner()
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as loop:
        yield loop, runner
        loop.run(runner.close())


@pytest.fixture
def bench(tmp_path, warm_runner):
    (tmp_path / "shop").mkdir()
    return Bench(tmp_path / "shop", *warm_runner)


@pytest.fixture
def notes():
    return Notes()
