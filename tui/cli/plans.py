"""`plan show`."""

from pathlib import Path

import click

from engine.api.saved_plans import read_masked_plan
from tui.cli.options import general_options, json_option, markdown_option, require_one_format
from tui.cli.plan_json import plan_json
from tui.cli.plan_output import show_markdown, show_plan
from tui.cli.progress import show_diagnostics
from tui.cli.terminal import show_json
from tui.cli.workbench import has_screen, open_workbench
from tui.views.summary import stack_of


@click.group()
def plan() -> None:
    """Work with saved plans."""


@plan.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--diff", is_flag=True, help="Print each change in detail.")
@json_option
@markdown_option
@general_options
def show(file: Path, diff: bool, as_json: bool, markdown: bool) -> None:
    """Show a plan that `preview --save-plan` wrote. It needs no project, cluster or passphrase.

    On a terminal it opens read-only in the workbench, unless a flag asks for it to be printed.
    """
    require_one_format(as_json, markdown)
    saved = read_masked_plan(file)
    if as_json:
        show_json(plan_json(saved, {}, sames=False))
    elif markdown:
        show_markdown([saved])
    elif has_screen() and not diff:
        open_workbench(saved_plan=(saved, file))
    else:
        for diagnostic in saved.diagnostics:
            show_diagnostics(diagnostic)
        show_plan(saved, stack_of(saved), "", diff=diff)
