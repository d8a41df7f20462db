"""A plan's steps as a tree, and what is derived from it. Each part is computed when it is first needed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rich.text import Text

from engine.api.plans import review_plan
from engine.model.parts import is_part
from engine.model.plan import Plan, Step
from engine.model.review import Edit, Occurrence, Review, Subject
from engine.model.urn import Urn
from tui.models.ticks import is_tickable
from tui.views.edits import short_path, value_pair
from tui.views.search import searchable
from tui.views.step_rows import Group, sign_of_step
from tui.views.text import first_few, literal, plural
from tui.views.tree import TreeNode, step_nodes

_MAX_PATHS = 4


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

    @cached_property
    def _edits(self) -> dict[str, list[tuple[Edit, Occurrence]]]:
        found = defaultdict(list)
        for edit in self.review.edits:
            for each in edit.occurrences if edit.subject in (Subject.PROPERTY, Subject.TEXT) else ():
                found[each.key].append((edit, each))
        return found

    def summary(self, step: Step) -> list[Text]:
        """Say what changes in a resource, in ever shorter forms: `replicas 1 → 2`, `replicas`, `1 edit`."""
        if not (edits := self._edits.get(step.key)):
            return []
        paths = dict.fromkeys(short_path(edit.type, each.named) for edit, each in edits[: _MAX_PATHS + 1])
        forms = [
            literal(first_few(list(paths), _MAX_PATHS), "muted"),
            literal(plural(len(edits), "edit"), "muted"),
        ]
        values = value_pair(edits[0][1].old, edits[0][1].new) if len(edits) == 1 else None
        return [Text.assemble(forms[0], " ", values), *forms] if values else forms

    def content(self, step: Step) -> str:
        if step.key not in self._contents:
            self._contents[step.key] = step_content(step)
        return self._contents[step.key]


def step_content(step: Step) -> str:
    return searchable(*(record.inputs for record in (step.old, step.new) if record), list(step.notes))


def tickable(steps: Sequence[Step]) -> list[Urn]:
    return [step.urn for step in steps if is_tickable(step) and not is_part(step.record)]
