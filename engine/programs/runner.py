"""What the engine asks of a language, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from engine.model.goal import Registrar
from engine.model.redaction import Redactor

ORGANIZATION = "organization"


@dataclass(frozen=True, slots=True)
class Program:
    project: str
    root: Path
    main: Path
    runtime: str
    options: Mapping[str, object]

    @property
    def folder(self) -> Path:
        """Where it runs."""
        return self.main if self.main.is_dir() else self.main.parent


@dataclass(frozen=True, slots=True)
class ProgramRun:
    program: Program
    stack: str
    preview: bool
    config: Mapping[str, str] = field(repr=False)
    secret_keys: tuple[str, ...]
    environment: Mapping[str, str]
    """On top of Stackdeck's own."""
    redactor: Redactor
    """Learns of the secrets that the program makes."""


@dataclass(frozen=True, slots=True)
class RunResult:
    clean: bool
    """The program ran to its end, so what it didn't declare is truly absent. Otherwise an error was reported."""
    sources: Mapping[str, str] = field(default_factory=dict)
    may_have_skipped_resources: bool = True
    """False if every `apply` callback that could declare a resource is known to have run."""


class Runner(Protocol):
    async def warm_up(self, program: Program) -> None: ...

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        """One run at a time. Cancelling it ends the program's processes."""

    async def validate(self, program: Program) -> None:
        """Before an update's first write. Raises what a preview doesn't wait for, such as a type error."""

    async def close(self) -> None: ...
