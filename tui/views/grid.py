"""The grid's rows and columns, and the few words that fit into each cell."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.text import Text

from engine.api.plans import stack_order
from engine.model.diagnostic import Diagnostic
from engine.model.plan import Kind, Op, Plan, count_changed_outputs
from engine.model.references import StackName
from tui.models.grid import GridModel
from tui.models.grid_cell import Cell
from tui.models.platform_run import PlatformRun
from tui.views.platform import OUTCOMES
from tui.views.step_rows import spinner
from tui.views.summary import OP_STYLES
from tui.views.text import ago, fitted, joined, literal, plural, printable, shortened

CELL_HEIGHT = 2
_MIN_CELL_WIDTH, _MAX_CELL_WIDTH = 20, 44
_MIN_NAME_WIDTH, _MAX_NAME_WIDTH = 12, 26
# The usual order of stages. Other names come before "prod".
_STAGES = ("dev", "test", "qa", "stag", "", "prod")


@dataclass(frozen=True, slots=True)
class GridRow:
    name: str
    """A project, or the folder of one that can't be opened."""
    reads: tuple[str, ...] = ()
    problem: Diagnostic | None = None


def grid_rows(model: GridModel) -> tuple[GridRow, ...]:
    """List the projects, each after those that it reads."""
    reads: dict[StackName, set[StackName]] = {StackName(each, ""): set() for each in model.platform.projects}
    for name, cell in model.cells.items():
        others = {StackName(each.project, "") for each in cell.reads if each.project != name.project}
        reads.setdefault(StackName(name.project, ""), set()).update(others)
    order = stack_order.in_order(reads, reads)
    return (
        *(GridRow(name.project, tuple(sorted(each.project for each in reads[name]))) for name in order),
        *(GridRow(folder, problem=why) for folder, why in model.platform.broken.items()),
    )


def stages_of(names: Iterable[StackName]) -> list[str]:
    def rank(stage: str) -> int:
        known = (at for at, prefix in enumerate(_STAGES) if prefix and stage.lower().startswith(prefix))
        return next(known, _STAGES.index(""))

    return sorted({name.stack for name in names}, key=lambda stage: (rank(stage), stage))


@dataclass(frozen=True, slots=True)
class GridLayout:
    name_width: int
    cell_width: int
    """With the column of the cursor."""
    shown: range
    """The indexes of the stages that fit."""

    @classmethod
    def fit(cls, rows: Sequence[GridRow], stages: int, width: int, first: int, cursor: int) -> "GridLayout":
        """Keep `first` as the first column, as far as the cursor's column stays in view."""
        names = max((cell_len(row.name) for row in rows), default=0) + 2
        spare = width - stages * (_MIN_CELL_WIDTH + 4)
        reads = min(spare, max((cell_len(_reads(row)) for row in rows), default=0) + 2)
        name_width = min(
            max(names, reads, _MIN_NAME_WIDTH), _MAX_NAME_WIDTH, max(_MIN_NAME_WIDTH, width // 3)
        )
        count = max(1, min(stages, (width - name_width) // _MIN_CELL_WIDTH))
        first = max(0, min(max(first, cursor + 1 - count), cursor, stages - count))
        return cls(
            name_width, min(_MAX_CELL_WIDTH, (width - name_width) // count), range(first, first + count)
        )

    def column_at(self, x: int) -> int | None:
        index = self.shown.start + (x - self.name_width) // max(1, self.cell_width)
        return index if x >= self.name_width and index in self.shown else None


def column_titles(stages: Sequence[str], layout: GridLayout, cursor: int) -> Text:
    """The border's title, which starts two columns in. Each stage stands above its cells."""
    title = Text.assemble((f"‹ {layout.shown.start} more" if layout.shown.start else "projects", "muted"))
    for position, index in enumerate(layout.shown):
        start = layout.name_width + position * layout.cell_width - 2
        title.append(f" {'─' * (start - title.cell_len - 1)}", "guide")
        style = "shortcut" if index == cursor else "heading"
        title.append(" ").append(shortened(stages[index], layout.cell_width - 10), style)
    rest = len(stages) - layout.shown.stop
    return title.append(f"  {rest} more ›" if rest > 0 else "", "muted")


def name_lines(row: GridRow, width: int) -> list[Text]:
    name = literal(shortened(row.name, width - 2, head_share=2 / 3), "heading")
    return [
        fitted(Text.assemble(" ", fitted(line, width - 2)), width)
        for line in (name, literal(_reads(row), "muted"))
    ]


def _reads(row: GridRow) -> str:
    return printable(f"← {', '.join(row.reads)}") if row.reads else ""


def packed(facts: Iterable[Text], width: int) -> list[Text]:
    """Fill a cell's lines with whole facts. The last line ends with "…" if some are left out."""
    lines: list[Text] = []
    for fact in facts:
        if len(lines) == CELL_HEIGHT and (both := joined([lines[-1], fact])).cell_len <= width:
            lines[-1] = both
        elif len(lines) < CELL_HEIGHT:
            lines.append(fact)
        else:
            lines[-1] = lines[-1] + literal(" …", "muted")
            break
    return [fitted(line, width) for line in (*lines, *[Text()] * (CELL_HEIGHT - len(lines)))]


def cell_facts(cell: Cell, run: PlatformRun | None) -> list[Text]:
    """What there is to say about a stack, the most important first."""
    if run and run.running and cell.name in run.approved.names:
        return _progress(cell.name, run)
    overview, plan = cell.overview, cell.plan
    failing = len(cell.objects.failing) if cell.objects and not cell.objects.problems else overview.unready
    drifted = len(plan.remaining_drift) if plan else 0
    holder, last = overview.active_holder, overview.last_update
    has_failed = last is not None and not last.succeeded
    facts = [
        _plan_fact(cell),
        literal(f"locked by {holder.user}", "warning") if holder else None,
        literal("✗ interrupted", "error") if overview.needs_recovery else None,
        literal(f"✗ {failing:,} failing", "error") if failing else None,
        literal(f"{drifted:,} drifted", "warning") if drifted else None,
        literal(f"✗ failed {ago(last.started)}", "error") if last and has_failed else None,
        literal(f"{plural(cell.commits_behind, 'commit')} behind", "update") if cell.commits_behind else None,
        None if has_failed or overview.problem else _deployment_fact(cell),
        literal("guarded", "muted") if cell.is_guarded else None,
    ]
    return [fact for fact in facts if fact]


def _deployment_fact(cell: Cell) -> Text:
    last = cell.overview.last_update
    if not cell.overview.resources:
        return literal("destroyed" if last and last.kind == Kind.DESTROY else "not deployed", "muted")
    if last is None:
        return literal(plural(cell.overview.resources, "resource"), "muted")
    return (
        literal(ago(last.started), "muted")
        if cell.planner
        else Text.assemble(("✓ ", "success"), ago(last.started))
    )


def _plan_fact(cell: Cell) -> Text | None:
    planner, plan = cell.planner, cell.plan
    if planner and planner.is_slow:
        return literal(f"{spinner()} planning", "accent")
    if cell.lacks_passphrase:
        return literal("needs a passphrase", "warning")
    if cell.failure:
        return literal(
            "✗ can't be read" if cell.overview.problem or cell.problem else "✗ preview failed", "error"
        )
    if plan is None:
        return literal("out of date", "warning") if planner else None
    if not (signs := change_signs(plan)):
        return Text.assemble(("✓ ", "success"), "no changes")
    after = ", ".join(each.project for each in plan.conditional_on)
    return signs + literal(f" after {after}" if after else " pending", "warning" if after else "")


def change_signs(plan: Plan) -> Text:
    """`+2 ~10`. Empty if the plan has nothing to do."""
    steps = [step for step in plan.steps if not step.is_hidden]
    counts = Counter(
        step.op if step.is_change else Op.UPDATE for step in steps if step.is_change or step.edits_state
    )
    parts = [
        (f"{OP_STYLES[op].sign}{counts[op]:,}", OP_STYLES[op].style)
        for op in Op
        if counts[op] and op is not Op.DELETE_REPLACED
    ]
    if undetermined := sum(step.is_undetermined for step in steps):
        parts.append((f"?{undetermined:,}", "unknown"))
    if not parts and plan.has_work:
        outputs = count_changed_outputs(plan.old_outputs, plan.new_outputs)
        parts.append((f"~{plural(outputs, 'output')}" if outputs else "clean-up", "update"))
    return Text(" ").join(Text.assemble(part) for part in parts)


def _progress(name: StackName, run: PlatformRun) -> list[Text]:
    if result := run.results.get(name):
        return [literal(*OUTCOMES[result.outcome])]
    if name not in run.stacks:
        waited = sorted(each.project for each in run.approved.waits_for[name] if each not in run.results)
        return [
            literal(f"waits for {', '.join(waited)}", "muted")
            if waited
            else literal(f"{spinner()} starting", "accent")
        ]
    own = run.stacks[name]
    count = literal(
        f"{spinner()} {len(own.ended):,} of {len(own.planned):,}", "error" if own.errors else "accent"
    )
    return [count, *([literal(own.focus.step.urn.name, "muted")] if own.focus else [])]
