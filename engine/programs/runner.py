"""The interface of a language's runner, with its inputs and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from engine.model.goal import Registrar
from engine.model.redaction import Redactor
from engine.model.references import ORGANIZATION

INLINE = "inline"
"""The runtime of a program that runs in an Automation API client's process."""


@dataclass(frozen=True, slots=True)
class Program:
    project: str
    root: Path
    main: Path
    runtime: str
    options: Mapping[str, object]

    @property
    def folder(self) -> Path:
        """The program's working directory."""
        return self.main if self.main.is_dir() else self.main.parent


@dataclass(frozen=True, slots=True)
class ProgramRun:
    program: Program
    stack: str
    preview: bool
    config: Mapping[str, str] = field(repr=False)
    secret_keys: tuple[str, ...]
    environment: Mapping[str, str]
    """Variables that are added to Stackdeck's own environment."""
    redactor: Redactor
    """Receives the secrets that the program creates."""
    organization: str = ORGANIZATION
    revealed: dict[str, bool] = field(default_factory=dict, compare=False)
    """Receives, by a stack output's name, whether the program exported the result of `unsecret` under it."""


@dataclass(frozen=True, slots=True)
class RunResult:
    clean: bool
    """The program finished, so a resource that it didn't declare was removed. If False, an error was reported."""
    sources: Mapping[str, str] = field(default_factory=dict)
    may_have_skipped_resources: bool = True
    """False if every `apply` callback that could declare a resource is known to have run."""
    outputs_read: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names that each `StackReference` was asked for, by its URN. One that is absent may read any output."""


class Runner(Protocol):
    async def warm_up(self, program: Program) -> None: ...

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        """Run the program, one run at a time. Cancelling ends the program's processes."""

    async def validate(self, program: Program) -> None:
        """Raise errors that a preview doesn't wait for, such as type errors. Called before an update's first write."""

    async def close(self) -> None: ...
