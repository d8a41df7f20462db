"""One stack of the grid."""

from dataclasses import dataclass, field

from engine.model.diagnostic import Diagnostic
from engine.model.errors import PassphraseError
from engine.model.overview import StackOverview
from engine.model.plan import Plan
from engine.model.references import StackName
from tui.models.planner import Planner, PreviewFailure
from tui.models.tasks import Tasks


@dataclass(frozen=True, slots=True)
class ObjectsRead:
    """What the last read of a stack's real objects found."""

    failing: tuple[str, ...]
    """A line for each resource that fails."""
    problems: tuple[str, ...]
    drift: object = field(repr=False)


@dataclass(eq=False)
class Cell:
    name: StackName
    tasks: Tasks
    overview: StackOverview = field(default_factory=StackOverview)
    is_guarded: bool = False
    commits_behind: int | None = None
    planner: Planner | None = None
    """None until the user has opened the stack, or asked for its plan."""
    problem: Diagnostic | None = None
    """Why it has no planner although it was asked for."""
    objects: ObjectsRead | None = None
    objects_due: float = 0
    """When to read the real objects again, on the monotonic clock."""
    planned_reads: frozenset[StackName] | None = None
    """The references that its program made in the last preview."""
    offered: object = None
    """What its consumers were last planned with."""

    @property
    def failure(self) -> PreviewFailure | None:
        if problem := self.overview.problem or self.problem:
            return PreviewFailure((problem,))
        return self.planner.failure if self.planner else None

    @property
    def plan(self) -> Plan | None:
        """The plan that holds now. None after a failure, and during an update."""
        is_current = self.planner and not (self.failure or self.planner.is_suspended or self.planner.is_stale)
        return self.planner.plan if self.planner and is_current else None

    @property
    def lacks_passphrase(self) -> bool:
        return bool(self.failure and isinstance(self.failure.cause, PassphraseError))

    @property
    def reads(self) -> frozenset[StackName]:
        """The stacks that it reads. A program that failed may not have made all its references."""
        if self.planned_reads is None or self.failure:
            return self.overview.reads | (self.planned_reads or frozenset())
        return self.planned_reads
