"""The lines above and below the grid."""

from collections import Counter

from rich.text import Text

from tui.models.grid import GridModel
from tui.models.platform_run import PlatformRun
from tui.views.git import checkout_label
from tui.views.platform import OUTCOMES
from tui.views.text import bar, joined, literal, plural, spread


def grid_header(model: GridModel, width: int) -> Text:
    platform, cells = model.platform, model.cells.values()
    counts = (
        f"{plural(len(platform.projects) + len(platform.broken), 'project')} · {plural(len(cells), 'stack')}"
    )
    parts = [
        literal(platform.folder.name, "heading"),
        checkout_label(model.checkout),
        literal(counts if model.is_loaded else "", "muted"),
        literal("sandbox" if platform.is_sandbox else ""),
    ]
    planned = [cell.planner for cell in cells if cell.planner]
    if model.updating:
        state = literal("updating", "accent")
    elif slow := sum(each.is_slow for each in planned):
        state = literal(f"planning {slow:,}", "accent")
    else:
        state = literal(f"watching {len(planned):,}" if planned else "", "muted")
    return spread(Text("  ").join(filter(None, parts)), state, width)


def grid_status(model: GridModel) -> Text:
    if model.run:
        return _run_status(model.run)
    plans = [cell.plan for cell in model.cells.values() if cell.plan]
    pending = sum(plan.has_work for plan in plans)
    return literal(
        f"{pending:,} of {plural(len(plans), 'planned stack')} to update" if plans else "", "muted"
    )


def _run_status(run: PlatformRun) -> Text:
    names = run.approved.names
    if run.running:
        doing = literal("Stopping" if run.stop.is_set() else "Updating", "heading")
        count = f"  {len(run.results):,} of {plural(len(names), 'stack')}"
        return Text.assemble(doing, "  ", bar(len(run.results), len(names), 12), (count, "muted"))
    counts = Counter(result.outcome for result in run.results.values())
    parts = (
        literal(f"{counts[each]:,} {words}", style)
        for each, (words, style) in OUTCOMES.items()
        if counts[each]
    )
    return Text.assemble(literal(f"Stacks of {names[0].stack}: ", "heading"), joined(parts))
