"""The sequence that every command that changes a stack follows: preview, ask, apply, report."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

import click
from rich.spinner import Spinner
from rich.text import Text

from engine.api.plans import consent, describe_renames
from engine.api.stack import Controls, Stack
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Plan, Rename, Request, Step
from engine.model.update import UpdateReport
from tui.cli.plan_output import show_plan, show_steps
from tui.cli.progress import (
    DownloadProgress,
    UpdateProgress,
    following_update,
    show_diagnostics,
    warn_of_removal,
)
from tui.cli.terminal import (
    ask,
    confirm,
    declined,
    displaying,
    displays_paused,
    is_interactive,
    is_yes,
    read_answer,
    require_terminal,
    say,
    show,
)
from tui.views.history import update_title
from tui.views.summary import TITLES
from tui.views.text import literal
from tui.views.values import body_lines


@dataclass(frozen=True, slots=True)
class ApplyOptions:
    """The flags that say how a request is carried out."""

    yes: bool = False
    diff: bool = False
    preview_only: bool = False
    skip_preview: bool = False
    accept_renames: bool = False
    expect_no_changes: bool = False
    parallel: int = 16
    message: str = ""


async def make_plan(stack: Stack, request: Request, *, accept_renames: bool, may_ask: bool) -> Plan:
    """Preview until no more renames are accepted. A preview that has other errors finds only some of them."""
    spinner = Spinner("dots", literal(f"Previewing {stack.label}", "muted"))
    download = DownloadProgress()
    while True:
        with displaying(lambda: download.line or spinner):
            plan = await stack.preview(request, download.on_event)
        known = set(request.renames)
        offered = tuple(rename for rename in plan.renames if rename not in known)
        if not offered or not (accept_renames or (may_ask and _accepts(offered))):
            break
        request = replace(request, renames=request.renames + offered)
    for diagnostic in plan.diagnostics:
        show_diagnostics(diagnostic)
    return plan


def _accepts(renames: Sequence[Rename]) -> bool:
    """Ask one question for all the renames."""
    question = f"It looks as if {describe_renames(renames)}. Move {'it' if len(renames) == 1 else 'them'} in the state?"
    while (answer := ask(f"{question} [yes/No/details]")).lower() in ("d", "details"):
        show([literal(line) for each in renames for line in (each.old, f"  → {each.new}")])
    return is_yes(answer)


def require_no_errors(plan: Plan) -> None:
    if plan.errors:
        say("The preview failed. Nothing was changed.")
        raise click.exceptions.Exit(1)


def require_no_changes(plan: Plan) -> None:
    if plan.has_changes:
        raise StackdeckError("no changes were expected, but the plan has some")
    if plan.drift:
        raise StackdeckError(
            "no changes were expected, but objects have drifted", hint="`up --refresh` undoes drift."
        )


async def preview_and_apply(stack: Stack, wanted: Request | Plan, options: ApplyOptions) -> Plan | None:
    """Preview a request, or take a saved plan, then confirm and apply it. Return the plan that was shown."""
    if not options.yes and not options.preview_only:
        require_terminal("an update")
    if isinstance(wanted, Request) and options.skip_preview:
        if options.expect_no_changes or options.accept_renames:
            raise click.UsageError(
                "--skip-preview can't be used with --expect-no-changes or --accept-renames."
            )
        if wanted.kind is Kind.DESTROY and not wanted.targets and not wanted.excludes:
            warn_of_removal(await asyncio.to_thread(stack.readers))
        confirm(f"{TITLES[wanted.kind]} {stack.name} without a preview?", yes=options.yes, typed=stack.name)
        await _apply(stack, wanted, options, saved=False)
        return None

    if isinstance(wanted, Plan):
        plan = wanted
    else:
        if not options.preview_only:
            await asyncio.to_thread(stack.require_writable)
        may_ask = is_interactive() and not options.yes
        plan = await make_plan(stack, wanted, accept_renames=options.accept_renames, may_ask=may_ask)
        if plan.errors and not options.preview_only:
            # An update that began during the preview is the likelier cause, and the clearer message.
            await asyncio.to_thread(stack.require_writable)
        require_no_errors(plan)
    show_plan(plan, stack.label, stack.backend_url, diff=options.diff)
    if options.expect_no_changes:
        require_no_changes(plan)
    if not options.preview_only:
        if not options.yes:
            _approve(stack, plan)
        await _apply(stack, plan, options, saved=plan is wanted)
    return plan


def _approve(stack: Stack, plan: Plan) -> None:
    question = f"{TITLES[plan.request.kind]} {stack.label}?"
    typed = consent.needs_typed_name(plan)
    choices = f'Type "{stack.name}" to confirm, or "details":' if typed else "[yes/No/details]"
    while (answer := ask(f"{question} {choices}")) != stack.name and answer.lower() in ("d", "details"):
        show_plan(plan, stack.label, stack.backend_url, diff=True)
    if answer != stack.name if typed else not is_yes(answer):
        raise declined()


async def _apply(stack: Stack, approved: Plan | Request, options: ApplyOptions, *, saved: bool) -> None:
    stop = asyncio.Event()
    progress = UpdateProgress()

    async def ask_about(step: Step, offer_all: bool) -> str:
        if options.yes:
            return "yes"
        with displays_paused():
            show_steps([step], diff=True)
            choices = "[y/N/all]" if offer_all else "[y/N]"
            answer = await asyncio.to_thread(
                read_answer, f"The preview couldn't show this step. Do it? {choices}"
            )
        if (answer or "").lower() in ("a", "all"):
            return consent.ALL
        return "yes" if is_yes(answer) else "no"

    losses = consent.accepted_losses(approved) if isinstance(approved, Plan) and not options.yes else ()
    controls = Controls(stop, None if saved else consent.with_answer_all(ask_about), options.parallel, losses)
    say("")
    applying = asyncio.ensure_future(stack.apply(approved, progress, controls, options.message))
    with following_update(progress, stop, applying.cancel):
        await asyncio.wait([applying])
    if applying.cancelled():
        raise StackdeckError(
            "the update was abandoned", hint="Run `stackdeck recover` to resolve the interrupted operations."
        )
    _report(applying.result())


def _report(report: UpdateReport) -> None:
    update = report.update
    if update.succeeded and report.outputs and update.kind != Kind.REFRESH:
        show(
            [
                Text(),
                literal("Outputs", "heading"),
                *(Text.assemble("  ", line) for line in body_lines(report.outputs)),
            ]
        )
    show([Text(), update_title(update)])
    if not update.succeeded:
        raise click.exceptions.Exit(1)
