"""The sequence that every command that changes a stack follows: preview, ask, apply, report."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import click
from rich.spinner import Spinner
from rich.text import Text

from engine.api.plans import consent, describe_renames
from engine.api.renames import preview_accepting_renames
from engine.api.stack import Controls, Stack
from engine.model.credentials import config_with_credentials_marked
from engine.model.errors import StackdeckError
from engine.model.events import Event
from engine.model.plan import Kind, Plan, Rename, Request, Step
from engine.model.update import UpdateReport
from tui.cli.engine_events import EngineEvents
from tui.cli.options import invocation
from tui.cli.plan_json import plan_json
from tui.cli.plan_output import show_plan, show_steps, with_outputs_masked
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
    show_json,
    show_reasons,
)
from tui.views.history import update_title
from tui.views.summary import TITLES
from tui.views.text import literal
from tui.views.values import body_lines

_UNPLANNED = "The preview couldn't show this step. Do it?"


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
    suppress_outputs: bool = False
    suppress_progress: bool = False
    prints_plan_json: bool = False
    events: EngineEvents | None = None


async def make_plan(stack: Stack, request: Request, *, accept_renames: bool, may_ask: bool) -> Plan:
    """Preview until no more renames are accepted. A preview that has other errors finds only some of them."""
    spinner = Spinner("dots", literal(f"Previewing {stack.label}", "muted"))
    download = DownloadProgress()

    async def preview(request: Request) -> Plan:
        with displaying(lambda: download.line or spinner):
            return await stack.preview(request, download.on_event)

    plan = await preview_accepting_renames(
        preview, request, lambda offered: accept_renames or (may_ask and _accepts(offered))
    )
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
    # Only a preview can refuse a change before it is made, and the Automation API always passes --skip-preview.
    needs_preview = options.expect_no_changes or options.preview_only
    if isinstance(wanted, Request) and options.skip_preview and not needs_preview:
        if options.accept_renames:
            raise click.UsageError("--skip-preview can't be used with --accept-renames.")
        if wanted.kind is Kind.DESTROY and not wanted.targets and not wanted.excludes:
            warn_of_removal(await asyncio.to_thread(stack.readers))
        question = f"{TITLES[wanted.kind]} {stack.name} without a preview?"
        confirm(question, yes=options.yes, stacks=[stack], typed=stack.name)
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
    if options.events:
        options.events.previewed(plan)
    shown = with_outputs_masked(plan) if options.suppress_outputs else plan
    if options.prints_plan_json:
        show_json(
            plan_json(shown, config_with_credentials_marked(stack.config(), stack.project.name), sames=False)
        )
    require_no_errors(plan)
    show_plan(shown, stack.label, stack.backend_url, diff=options.diff)
    if options.expect_no_changes:
        require_no_changes(plan)
    if not options.preview_only:
        details = partial(show_plan, shown, stack.label, stack.backend_url, diff=True)
        question = f"{TITLES[plan.request.kind]} {stack.label}?"
        was_asked = approve(question, stack.name, {stack: plan}, details, yes=options.yes)
        losses = consent.accepted_losses(plan) if was_asked else ()
        await _apply(stack, plan, options, saved=plan is wanted, losses=losses)
    return plan


def update_origin() -> dict[str, str]:
    """What `--exec-kind` and `--exec-agent` add to the history."""
    origin = {"exec.kind": invocation().exec_kind, "exec.agent": invocation().exec_agent}
    return {name: text for name, text in origin.items() if text}


def guard_at_prompt(stack: Stack, approved: Plan | Request) -> str:
    """Say why the guard takes the stack's name, if it does. Without a terminal it never does."""
    if not is_interactive():
        return ""
    was_guarded = isinstance(approved, Plan) and approved.is_guarded
    return stack.guard_reason() or (consent.GUARDED if was_guarded else "")


def approve(
    question: str, name: str, plans: Mapping[Stack, Plan], show_details: Callable[[], None], *, yes: bool
) -> bool:
    """Ask for approval of the plans of stacks called `name`, and raise if it is declined.

    Return whether the user was asked. Only then are the plans' losses of data accepted.
    """
    guards = [reason for stack, plan in plans.items() if (reason := guard_at_prompt(stack, plan))]
    if yes and not guards:
        return False
    show_reasons(*guards, *dict.fromkeys(map(consent.danger_of, plans.values())))
    typed = bool(guards) or any(map(consent.needs_typed_name, plans.values()))
    choices = f'Type "{name}" to confirm, or "details":' if typed else "[yes/No/details]"
    while (answer := ask(f"{question} {choices}")) != name and answer.lower() in ("d", "details"):
        show_details()
    if answer != name if typed else not is_yes(answer):
        raise declined()
    return True


def step_question(guard: str, *, yes: bool) -> Callable[[Step], Awaitable[bool]]:
    """Return the function that asks about a step which no preview could show. `guard` is `guard_at_prompt`'s."""

    async def ask_about(step: Step, offer_all: bool) -> str:
        if yes and not guard:
            return "yes"
        with displays_paused():
            show_steps([step], diff=True)
            if not guard:
                return await asyncio.to_thread(_ask_about_step, offer_all)
            show_reasons(guard, consent.danger_of_step(step))
            return await asyncio.to_thread(_ask_about_guarded_step, step.urn.stack, offer_all)

    return consent.with_answer_all(ask_about)


def _ask_about_step(offer_all: bool) -> str:
    answer = read_answer(f"{_UNPLANNED} {'[y/N/all]' if offer_all else '[y/N]'}")
    if (answer or "").lower() in ("a", "all"):
        return consent.ALL
    return "yes" if is_yes(answer) else "no"


def _ask_about_guarded_step(name: str, offer_all: bool) -> str:
    for_all = f"{name} {consent.ALL}"
    also = f', or "{for_all}"' if offer_all else ""
    answer = read_answer(f'{_UNPLANNED} Type "{name}" to confirm{also}:')
    return {name: "yes", for_all: consent.ALL}.get((answer or "").strip(), "no")


async def _apply(
    stack: Stack,
    approved: Plan | Request,
    options: ApplyOptions,
    *,
    saved: bool,
    losses: tuple[str, ...] = (),
) -> None:
    stop = asyncio.Event()
    progress = UpdateProgress(shows_waits=not options.suppress_progress)

    def listener(event: Event) -> None:
        progress(event)
        if options.events:
            options.events.on_event(event)

    ask_about = None if saved else step_question(guard_at_prompt(stack, approved), yes=options.yes)
    controls = Controls(
        stop,
        ask_about,
        options.parallel,
        losses,
        origin=update_origin(),
        exports_on_error=invocation().continue_on_error,
    )
    say("")
    applying = asyncio.ensure_future(stack.apply(approved, listener, controls, options.message))
    with following_update(progress, stop, applying.cancel):
        await asyncio.wait([applying])
    if applying.cancelled():
        raise StackdeckError(
            "the update was abandoned", hint="Run `stackdeck recover` to resolve the interrupted operations."
        )
    report = applying.result()
    if options.events:
        options.events.updated(report)
    _report(replace(report, outputs={}) if options.suppress_outputs else report)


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
