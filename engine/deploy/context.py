"""What the steps of one running operation share."""

import hashlib
from dataclasses import dataclass

from engine.deploy.executor import Executor
from engine.deploy.hooks import Hooks
from engine.deploy.object_index import ObjectIndex
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs
from engine.deploy.step_log import StepLog
from engine.model.goal import Goal
from engine.model.plan import Op, Request, Step
from engine.model.record import Record
from engine.model.references import PlannedOutputs
from engine.model.urn import Urn
from engine.model.values import Props
from engine.planning.aliases import Claims
from engine.planning.scope import Scope
from engine.providers.base.provider import Provider
from engine.state.working_state import WorkingState
from engine.support.memo import Memo


@dataclass(frozen=True, slots=True)
class Unchanged:
    """A cached result: the provider found no difference between these inputs and this record."""

    urn: Urn
    declared: Props
    old: Record
    provider: Provider
    checked: Props
    settled: "Settled | None" = None

    def is_for(self, urn: Urn, declared: Props, old: Record, provider: Provider) -> bool:
        return urn == self.urn and declared is self.declared and old is self.old and provider is self.provider


@dataclass(frozen=True, slots=True)
class Settled:
    """What was decided for an unchanged resource, when no other resource or request had a bearing on it."""

    goal: Goal
    declared: Record
    step: Step
    kept: Record


@dataclass(frozen=True, slots=True)
class Context:
    """The operation's fixed inputs, and its collaborators. Each of those changes only through its own methods."""

    inputs: OperationInputs
    request: Request
    seed: str
    old: dict[int, Record]
    """The records that the program is compared with."""
    scope: Scope
    claims: Claims
    objects: ObjectIndex
    registry: ProviderRegistry
    executor: Executor
    log: StepLog
    reporter: Reporter
    unchanged: Memo[Unchanged]
    hooks: Hooks
    planned_outputs: PlannedOutputs | None = None

    @property
    def working_state(self) -> WorkingState:
        return self.executor.working_state

    def seed_for(self, urn: Urn) -> str:
        return hashlib.sha256(f"{self.seed} {urn}".encode()).hexdigest()

    def is_approved_to_replace(self, urn: Urn) -> bool:
        planned = self.executor.approval and self.executor.approval.planned(urn)
        return bool(planned and planned.op is Op.REPLACE)
