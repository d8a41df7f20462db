"""The call context of an operation. It collects providers' warnings, logs, secrets and the files that they read."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from engine.deploy.reporter import Reporter
from engine.model.diagnostic import Diagnostic, Location, Severity
from engine.model.events import Fetching
from engine.model.goal import Goal
from engine.model.parts import Part
from engine.model.plan import Target
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Secret, Value, map_leaves
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.base.secret_inputs import with_secrets_marked
from engine.support.tasks import mark_error_retrieved

T = TypeVar("T")

_MAX_LINES = 1000


class DependencyTracker(Protocol):
    """What a provider may ask about the running deployment. `ChartDependencies` implements it."""

    def changed(self, urn: Urn, target: Target | None) -> list[Record]: ...

    async def approve_parts(self, urn: Urn, parts: Sequence[Part]) -> None: ...

    def approve_part_deletes(self, urn: Urn, parts: Sequence[Part]) -> None: ...

    async def component(self, type_: str, name: str) -> Urn | None: ...


class OperationCalls:
    def __init__(self, reporter: Reporter, *, is_preview: bool) -> None:
        self.dependencies: DependencyTracker | None = None
        self.is_preview = is_preview
        self.reporter = reporter
        self.sources: dict[str, str] = {}
        self.derived: dict[str, set[str]] = defaultdict(set)
        self.logged: Counter[Urn | None] = Counter()
        self.shared: dict[Hashable, asyncio.Future[Any]] = {}
        self.warnings: set[tuple[Urn | None, str]] = set()

    def about(self, urn: Urn | None, location: Location | None) -> AbstractContextManager[None]:
        return using_context(_ResourceCall(self, urn, location))

    def concealed(self, goal: Goal) -> Goal:
        """Learn the secrets in a goal's inputs, and mark each input that holds a known one."""
        inputs = with_secrets_marked(goal.type, goal.inputs)
        if texts := self.derived.get(goal.parent.name) if goal.parent else None:
            # An invoke's result can't carry its marks through the program.
            inputs = map_leaves(
                inputs, lambda leaf: Secret(leaf) if isinstance(leaf, str) and leaf in texts else leaf
            )
        self.reporter.redactor.learn(inputs)
        if goal.replacement_trigger is not None:
            self.reporter.redactor.learn(goal.replacement_trigger)
        inputs = self.reporter.marks.props(inputs)
        return goal if inputs is goal.inputs else replace(goal, inputs=inputs)


@dataclass(frozen=True)
class _ResourceCall(CallContext):
    calls: OperationCalls
    urn: Urn | None
    location: Location | None

    @property
    def is_preview(self) -> bool:
        return self.calls.is_preview

    def read(self, sources: Mapping[str, str]) -> None:
        # The first digest stays, so that a save between two reads shows as a change.
        for path, digest in sources.items():
            self.calls.sources.setdefault(path, digest)

    def warn(self, message: str, hint: str = "") -> None:
        if (self.urn, message) not in self.calls.warnings:
            self.calls.warnings.add((self.urn, message))
            self.calls.reporter.warn(message, self.urn, self.location, hint)

    def report(self, diagnostic: Diagnostic) -> None:
        if (self.urn, diagnostic.headline) not in self.calls.warnings:
            self.calls.warnings.add((self.urn, diagnostic.headline))
            self.calls.reporter.report(replace(diagnostic, urn=self.urn))

    def log(self, severity: Severity, message: str, urn: str = "") -> None:
        about, location = (Urn(urn), None) if Urn(urn).well_formed else (self.urn, self.location)
        self.calls.logged[about] += 1
        if self.calls.logged[about] > _MAX_LINES:
            severity, message = Severity.WARNING, f"its output after line {_MAX_LINES} is not shown"
        if severity is Severity.INFO:
            self.calls.reporter.report(Diagnostic(severity, message, urn=about, location=location))
        else:
            _ResourceCall(self.calls, about, location).warn(message)

    def fetching(self, label: str, done: int, total: int | None) -> None:
        self.calls.reporter.show(Fetching(label, done, total))

    def learn(self, value: Value) -> None:
        self.calls.reporter.redactor.learn(value)

    def aligned(self, old: Record, new: Record) -> tuple[Record, Record]:
        return self.calls.reporter.marks.aligned(old, new)

    def holds_secret(self, text: str) -> bool:
        return self.calls.reporter.redactor.mask(text) != text

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        if key not in self.calls.shared:
            shared = self.calls.shared[key] = asyncio.ensure_future(work())
            shared.add_done_callback(mark_error_retrieved)
        result: T = await asyncio.shield(self.calls.shared[key])
        return result

    async def changed_dependencies(
        self, target: Target | None, component: tuple[str, str] | None = None
    ) -> Sequence[Record]:
        known = self.calls.dependencies
        urn = await known.component(*component) if known and component else self.urn
        return known.changed(urn, target) if known and urn else ()

    async def approve_parts(self, parts: Sequence[Part]) -> None:
        if self.calls.dependencies and self.urn:
            await self.calls.dependencies.approve_parts(self.urn, parts)

    def approve_part_deletes(self, parts: Sequence[Part]) -> None:
        if self.calls.dependencies and self.urn:
            self.calls.dependencies.approve_part_deletes(self.urn, parts)

    def derived(self, component: str, texts: Iterable[str]) -> None:
        self.calls.derived[component].update(texts)
