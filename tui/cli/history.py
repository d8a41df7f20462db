"""`history`, also known as `stack history`."""

from datetime import datetime, timedelta
from typing import Any

import click
from rich.text import Text

from engine.model.plan import count_steps
from engine.model.update import Update
from engine.stack import Stack
from tui.cli.opening import open_stack
from tui.cli.options import common_options, json_option
from tui.cli.plan_output import show_steps, step_json
from tui.cli.terminal import as_plain_text, say, show, show_json, show_table
from tui.views.diff import props_diff, unified
from tui.views.summary import result_summary
from tui.views.text import duration, literal


@click.command()
@json_option
@click.option(
    "--diff", nargs=2, type=click.IntRange(1), metavar="A B", help="Compare the states that two updates left."
)
@common_options
def history(as_json: bool, diff: tuple[int, int] | None) -> None:
    """List the stack's updates, newest first."""
    stack = open_stack()
    if diff:
        return _compare(stack, *diff, as_json=as_json)
    updates = stack.history()
    if as_json:
        return show_json([_update_json(update) for update in updates])
    if not updates:
        return say("The stack has had no update yet.")
    headings = ["VERSION", "KIND", "RESULT", "STARTED", "TOOK", "BY", "COMMIT", "CHANGES", "MESSAGE"]
    return show_table([_cells(update) for update in updates], headings)


def _cells(update: Update) -> list[Text]:
    return [
        literal(str(update.version)),
        literal(update.kind),
        literal("succeeded", "success") if update.succeeded else literal("failed", "error"),
        literal(f"{update.started.astimezone():%Y-%m-%d %H:%M}"),
        literal(duration(update.seconds)),
        literal(update.user),
        literal(update.commit[:7] + "*" * update.dirty),
        result_summary(update.counts),
        literal(update.message),
    ]


def _compare(stack: Stack, earlier: int, later: int, *, as_json: bool) -> None:
    steps, before, after = stack.compare(earlier, later)
    if as_json:
        return show_json(
            {
                "steps": [step_json(step) for step in steps if not step.is_hidden],
                "changeSummary": count_steps(steps),
            }
        )
    show_steps(steps, diff=True)
    if outputs := unified(props_diff(before, after)):
        show([literal("Outputs", "heading"), *outputs, Text()])
    return show([result_summary({str(op): count for op, count in count_steps(steps).items()})])


def _update_json(update: Update) -> dict[str, Any]:
    """In the shape of `pulumi stack history --json`."""
    return {
        "version": update.version,
        "kind": update.kind,
        "startTime": _time(update.started),
        "message": update.message,
        "environment": dict(update.environment),
        "config": {key: _config_json(value) for key, value in update.config.items()},
        "result": "succeeded" if update.succeeded else "failed",
        "endTime": _time(update.started + timedelta(seconds=update.seconds)),
        "resourceChanges": dict(update.counts),
    }


def _config_json(stored: Any) -> dict[str, Any]:
    text = as_plain_text(stored)
    if not isinstance(stored, str) and '"secure":' in text:
        return {"secret": True}
    return {"value": text, "secret": False} | ({} if isinstance(stored, str) else {"objectValue": stored})


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
