"""`history`, also known as `stack history`."""

from datetime import UTC, datetime, timedelta
from typing import Any

import click
from rich.text import Text

from engine.api.stack import Stack
from engine.model.plan import Step, count_steps
from engine.model.update import Update, UpdateReport
from engine.model.values import Props, is_secure
from tui.cli.config import value_json
from tui.cli.opening import open_stack
from tui.cli.options import common_options, json_option
from tui.cli.plan_json import step_json
from tui.cli.plan_output import changed_fields, show_steps
from tui.cli.pulumi_flags import without_effect
from tui.cli.terminal import as_plain_text, say, show, show_json, show_table
from tui.views.diagnostics import diagnostic_lines
from tui.views.diff import props_diff, unified
from tui.views.history import kind_words, report_review, short_commit, update_summary
from tui.views.review import ReviewLayout
from tui.views.summary import comparison_summary
from tui.views.text import duration, literal

_PAGE_SIZE = 10
_HEADINGS = ["VERSION", "KIND", "RESULT", "STARTED", "TOOK", "BY", "COMMIT", "CHANGES", "MESSAGE"]


@click.command()
@click.argument("version", type=click.IntRange(1), required=False)
@json_option
@click.option(
    "--diff", nargs=2, type=click.IntRange(1), metavar="A B", help="Compare the states after two updates."
)
@click.option("--page-size", type=click.IntRange(0), metavar="N", help="List only this many updates.")
@click.option("--page", type=click.IntRange(1), metavar="N", help="List this page, of 10 by default.")
@click.option("--show-secrets", is_flag=True, help="With --json, give the config's secrets as plain text.")
@without_effect("--full-dates")
@common_options
def history(
    version: int | None,
    as_json: bool,
    diff: tuple[int, int] | None,
    page_size: int | None,
    page: int | None,
    show_secrets: bool,
) -> None:
    """List the stack's updates, newest first. With VERSION, show that one's steps and messages."""
    if version and diff:
        raise click.UsageError("Give VERSION or --diff, not both.")
    stack = open_stack()

    def secrets(update: Update) -> Props:
        return stack.past_secrets(update) if show_secrets else {}

    if version:
        report = stack.report(version)
        return show_json(_report_json(report, secrets(report.update))) if as_json else _show_report(report)
    if diff:
        return _compare(stack, *diff, as_json=as_json)
    size = _PAGE_SIZE if page and page_size is None else page_size
    updates = stack.history_page(size, page or 1) if size else stack.history()
    if as_json:
        return show_json([_update_json(update, secrets(update)) for update in updates])
    if not updates:
        return say("That page has no updates." if page and page > 1 else "The stack has no updates yet.")
    return show_table([_cells(update) for update in updates], _HEADINGS)


def _cells(update: Update) -> list[Text]:
    return [
        literal(str(update.version)),
        literal(kind_words(update) if update.restored_version else update.kind),
        literal("succeeded", "success") if update.succeeded else literal("failed", "error"),
        literal(f"{update.started.astimezone():%Y-%m-%d %H:%M}"),
        literal(duration(update.seconds)),
        literal(update.user),
        literal(short_commit(update)),
        update_summary(update),
        literal(update.message.partition("\n")[0]),
    ]


def _show_report(report: UpdateReport) -> None:
    show_table([_cells(report.update)], _HEADINGS)
    rows = [
        [
            literal(ended.step.op),
            literal(ended.step.urn.label),
            literal(ended.outcome),
            literal(duration(ended.seconds) if ended.seconds else ""),
            literal(ended.detail.partition("\n")[0] or _what_changed(ended.step), "muted"),
        ]
        for ended in report.steps
        if not ended.step.is_hidden
    ]
    if rows:
        show([Text()])
        show_table(rows)
    if review := report_review(report, ReviewLayout()):
        show([Text(), *review])
    for diagnostic in report.diagnostics:
        show([Text(), *diagnostic_lines(diagnostic)])


def _what_changed(step: Step) -> str:
    return changed_fields(step) or "; ".join(step.notes)


def _report_json(report: UpdateReport, secrets: Props) -> dict[str, Any]:
    steps = [
        step_json(ended.step) | {"outcome": ended.outcome, "seconds": ended.seconds, "detail": ended.detail}
        for ended in report.steps
        if not ended.step.is_hidden
    ]
    diagnostics = [
        {"severity": each.severity, "message": each.headline} | ({"urn": each.urn} if each.urn else {})
        for each in report.diagnostics
    ]
    return _update_json(report.update, secrets) | {"steps": steps, "diagnostics": diagnostics}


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
    return show([comparison_summary(steps, before, after)])


def _update_json(update: Update, secrets: Props) -> dict[str, Any]:
    """Return the update as `pulumi stack history --json` does."""
    return {
        "version": update.version,
        "kind": update.kind,
        "startTime": json_time(update.started),
        "message": update.message,
        "environment": dict(update.environment),
        "config": {
            key: value_json(secrets[key], shown=True) if key in secrets else _config_json(value)
            for key, value in update.config.items()
        },
        "result": "succeeded" if update.succeeded else "failed",
        "endTime": json_time(update.started + timedelta(seconds=round(update.seconds))),
        "resourceChanges": dict(update.counts),
    }


def _config_json(stored: Any) -> dict[str, Any]:
    text = as_plain_text(stored)
    if _has_ciphertext(stored):
        return {"secret": True}
    return {"value": text, "secret": False} | ({} if isinstance(stored, str) else {"objectValue": stored})


def _has_ciphertext(stored: Any) -> bool:
    if isinstance(stored, dict):
        return is_secure(stored) or _has_ciphertext(list(stored.values()))
    return isinstance(stored, list) and any(map(_has_ciphertext, stored))


def json_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
