"""A plan's steps as a tree, and what is derived from it. Each part is computed when it is first needed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.text import Text

from engine.api.plans import review_plan, step_changes
from engine.model.parts import is_part
from engine.model.plan import Op, Plan, Step
from engine.model.review import Review
from engine.model.urn import Urn
from tui.models.ticks import is_tickable
from tui.views.edits import short_path, value_pair
from tui.views.search import searchable
from tui.views.step_rows import Group, sign_of_step
from tui.views.text import literal
from tui.views.tree import TreeNode, step_nodes


@dataclass(frozen=True, slots=True)
class Unchanged:
    """The row that stands for the unchanged resources while they are hidden."""

    count: int


class PlanTree:
    def __init__(self, plan: Plan | None, unplanned: Sequence[Step] = ()) -> None:
        self.plan = plan
        self.unplanned = unplanned
        self.nodes: list[TreeNode[Step]] = step_nodes([*(plan.steps if plan else ()), *unplanned])
        self._children: dict[str | None, list[Step]] = defaultdict(list)
        for node in self.nodes:
            self._children[node.parent].append(node.item)
        self._groups: dict[str, Group | None] = {}
        self._summaries: dict[str, Text] = {}
        self._contents: dict[str, str] = {}

    @cached_property
    def review(self) -> Review:
        return review_plan(self.plan) if self.plan else Review()

    def is_group(self, step: Step) -> bool:
        return step.urn.is_root or step.key in self._children

    def below(self, step: Step) -> list[Step]:
        """Return `step` and everything inside it. The root holds every resource, whatever its parent."""
        if step.urn.is_root:
            return [node.item for node in self.nodes]
        found = [step]
        for each in found:
            found += self._children.get(each.key, ())
        return found

    def group(self, step: Step) -> Group | None:
        """Count the changes inside a root, a component or a release. None if there are none."""
        if step.key not in self._groups:
            inside = [each for each in self.below(step) if each is not step and each.is_notable]
            # The root counts what the plan's summary counts.
            counted = (each for each in inside if not (step.urn.is_root and is_part(each.record)))
            signs = Counter((sign.plain, str(sign.spans[0].style)) for sign in map(sign_of_step, counted))
            counts = Text(" ").join(
                literal(f"{sign}{count:,}", style) for (sign, style), count in signs.items()
            )
            self._groups[step.key] = Group(counts, tickable([step, *inside])) if inside else None
        return self._groups[step.key]

    def summary(self, step: Step) -> Text:
        """Say what an update changes: `replicas 1 → 2`, or `3 properties`."""
        if step.key not in self._summaries:
            changes = step_changes(step) if step.op in (Op.UPDATE, Op.REPLACE) else []
            summary = literal(f"{len(changes):,} properties" if changes else "", "muted")
            if len(changes) == 1:
                summary = literal(short_path(step.urn.type, changes[0].named) + " ", "muted")
                summary += value_pair(changes[0].old, changes[0].new)
            self._summaries[step.key] = summary
        return self._summaries[step.key]

    def content(self, step: Step) -> str:
        if step.key not in self._contents:
            self._contents[step.key] = step_content(step)
        return self._contents[step.key]


def step_content(step: Step) -> str:
    return searchable(*(record.inputs for record in (step.old, step.new) if record), list(step.notes))


def tickable(steps: Sequence[Step]) -> list[Urn]:
    return [step.urn for step in steps if is_tickable(step) and not is_part(step.record)]
