"""`--all`: one stack of every project below the folder, with one review and one approval."""

import asyncio
import os
import threading
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import click
from rich.spinner import Spinner
from rich.text import Text

from engine.api.project import Sandbox
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from engine.model.events import Event
from engine.model.plan import Kind, Request
from engine.model.references import StackName
from engine.model.urn import Urn
from engine.platform.previews import PlatformPlan, preview_all
from engine.platform.projects import Platform
from engine.platform.updates import PlatformUpdate, StackResult
from tui.cli import terminal
from tui.cli.applying import (
    ApplyOptions,
    approve,
    guard_at_prompt,
    require_no_changes,
    step_question,
    update_origin,
)
from tui.cli.opening import running
from tui.cli.options import invocation
from tui.cli.plan_json import plan_json
from tui.cli.plan_output import show_markdown, show_plan
from tui.cli.progress import DownloadProgress, UpdateProgress, following_update
from tui.cli.terminal import (
    ask_passphrase,
    displaying,
    is_interactive,
    notices,
    require_terminal,
    say,
    show,
    show_json,
)
from tui.views.diagnostics import diagnostic_lines
from tui.views.markdown import code_block
from tui.views.platform import plans_table, platform_review, results_table
from tui.views.summary import TITLES
from tui.views.text import literal, plural, sections


async def run_on_all(request: Request, options: ApplyOptions, *, as_json: bool, markdown: bool) -> bool:
    """Preview, and unless that is all, approve and apply. Return whether there were changes."""
    if not options.yes and not options.preview_only:
        require_terminal("an update")
    async with _open_platform() as platform:
        planned = await _plan(platform, request, options)
        is_for_scripts, results = as_json or markdown, {}
        if not is_for_scripts:
            _show_plans(platform, planned, diff=options.diff)
        try:
            planned.require_no_cycle()
            for plan in planned.applicable.values() if options.expect_no_changes else ():
                require_no_changes(plan)
            if not options.preview_only:
                if is_for_scripts and is_interactive():
                    show(sections(platform_review(planned, 0).lines, plans_table(planned)), notices)
                with _text_on_stderr(is_for_scripts):
                    results = await _approve_and_apply(platform, planned, request.kind, options)
        finally:
            if as_json:
                show_json(_json(platform, planned, results))
            elif markdown:
                table = results_table(planned, results) or plans_table(planned)
                plans = [
                    plan
                    for plan in map(planned.plans.get, planned.names)
                    if plan and (plan.has_work or plan.errors)
                ]
                show_markdown(plans, code_block([*table, *_broken_lines(platform)]))
            elif results:
                show([Text(), *results_table(planned, results)])
    if (
        platform.broken
        or len(planned.applicable) < len(planned.names)
        or not all(each.is_done for each in results.values())
    ):
        raise click.exceptions.Exit(1)
    return any(plan.has_work for plan in planned.plans.values())


@contextmanager
def _text_on_stderr(is_for_scripts: bool) -> Iterator[None]:
    """What a question is about must reach the terminal, and stay out of the JSON or Markdown."""
    before, terminal.results.stderr = terminal.results.stderr, is_for_scripts
    try:
        yield
    finally:
        terminal.results.stderr = before


@asynccontextmanager
async def _open_platform() -> AsyncIterator[Platform]:
    lock, answers = threading.Lock(), {}

    def ask_once(new: bool) -> str:
        """Several stacks may need the passphrase at the same moment."""
        with lock:
            if new not in answers:
                answers[new] = ask_passphrase(new)
            return answers[new]

    platform = Platform(
        invocation().cwd, sandbox=invocation().sandbox, prompt=ask_once if is_interactive() else None
    )
    with running(Sandbox() if invocation().sandbox else None):
        try:
            yield platform
        finally:
            await platform.close()


async def _plan(platform: Platform, request: Request, options: ApplyOptions) -> PlatformPlan:
    names = _of_one_stage(platform, await asyncio.to_thread(platform.discover))
    overviews = await asyncio.to_thread(platform.overviews, dict.fromkeys(names))
    show(_broken_lines(platform), notices)
    obstacles = {name: why for name, each in overviews.items() if (why := each.obstacle)}
    # A running or interrupted update may have made references that only its journal has.
    for label, why in (*platform.broken.items(), *obstacles.items()) if request.kind is Kind.DESTROY else ():
        raise StackdeckError(
            f"it is not known which stacks {label} needs: {why.headline}", hint="Nothing was changed."
        )
    stored_reads = {
        name: {other for other in each.reads if platform.share_a_backend(name, other)}
        for name, each in overviews.items()
    }
    spinner, download = (
        Spinner("dots", literal(f"Previewing {plural(len(names), 'stack')}", "muted")),
        DownloadProgress(),
    )
    with displaying(lambda: download.line or spinner):
        planned = await preview_all(
            platform,
            _requests(request, names),
            stored_reads,
            download.on_event,
            accept_renames=options.accept_renames,
        )
    if not options.preview_only:
        planned = planned.without(obstacles)
    for name in planned.names:
        for diagnostic in (
            planned.errors(name) if name in planned.failures else planned.plans[name].diagnostics
        ):
            _show_diagnostic(name, diagnostic)
    return planned


def _of_one_stage(platform: Platform, names: Sequence[StackName]) -> list[StackName]:
    if not platform.projects and not platform.broken:
        raise StackdeckError(f"there is no Pulumi.yaml in or below {platform.folder}")
    stage = invocation().stack or os.environ.get("PULUMI_STACK")
    known = f"The stacks: {', '.join(sorted({name.stack for name in names})) or 'none'}."
    if not stage:
        selected = {project.selected() for project in platform.projects.values()}
        if len(selected) != 1 or not (stage := selected.pop()):
            raise StackdeckError(
                "the projects don't all have the same stack selected", hint=f"Add -s NAME. {known}"
            )
    chosen = [name for name in names if name.stack == platform.projects[name.project].listed_name(stage)]
    if not chosen:
        show(_broken_lines(platform), notices)
        raise StackdeckError(f'no project has a stack "{stage}"', hint=known)
    if without := sorted(platform.projects.keys() - {name.project for name in chosen}):
        say(f'Left out, since they have no stack "{stage}": {", ".join(without)}.')
    return chosen


def _requests(request: Request, names: Sequence[StackName]) -> dict[StackName, Request]:
    """Give each `--replace` to the stack that its URN names."""
    replaces: dict[StackName, list[str]] = {name: [] for name in names}
    by_urn = {(name.project, name.short): name for name in names}
    for urn in map(Urn, request.replaces):
        if not urn.well_formed or not (name := by_urn.get((urn.project, urn.stack))):
            raise click.UsageError(f"With --all, --replace needs a URN of one of the stacks, not {urn}.")
        replaces[name].append(str(urn))
    return {name: replace(request, replaces=tuple(urns)) for name, urns in replaces.items()}


def _broken_lines(platform: Platform) -> list[Text]:
    return [line for folder, why in platform.broken.items() for line in _labelled(folder, why)]


def _labelled(label: object, diagnostic: Diagnostic) -> list[Text]:
    return [Text.assemble(literal(f"{label} ", "accent"), line) for line in diagnostic_lines(diagnostic)]


def _show_diagnostic(name: StackName, diagnostic: Diagnostic) -> None:
    show(_labelled(name, diagnostic), notices)


def _show_plans(platform: Platform, planned: PlatformPlan, *, diff: bool) -> None:
    for name, plan in planned.applicable.items():
        if plan.has_work or plan.drift:
            show_plan(
                plan, str(name), platform.projects[name.project].backend_url, diff=diff, with_rows=False
            )
            show([Text()])
    show(plans_table(planned))


async def _approve_and_apply(
    platform: Platform, planned: PlatformPlan, kind: Kind, options: ApplyOptions
) -> dict[StackName, StackResult]:
    stacks = {name: await platform.stack(name) for name in planned.applicable}
    changing = {stacks[name]: plan for name, plan in planned.changing.items()}
    stage = planned.names[0].short
    question = f"{TITLES[kind]} {plural(len(changing), 'stack')} of {stage}?"
    details = partial(_show_plans, platform, planned, diff=True)
    was_asked = bool(changing) and approve(question, stage, changing, details, yes=options.yes)
    progress = UpdateProgress(names_stacks=True, shows_waits=not options.suppress_progress)
    guards = {name: guard_at_prompt(stacks[name], plan) for name, plan in planned.applicable.items()}

    def listener(name: StackName, event: Event) -> None:
        if isinstance(event, Diagnostic):
            _show_diagnostic(name, event)
        else:
            progress(event)

    update = PlatformUpdate(
        platform,
        planned,
        listener,
        lambda name: step_question(guards[name], yes=options.yes),
        accepts_losses=was_asked,
        message=options.message,
        parallel=options.parallel,
        origin=update_origin(),
    )
    say("")
    applying = asyncio.ensure_future(update.run())
    with following_update(progress, update.stop, applying.cancel):
        await asyncio.wait([applying])
    if not applying.cancelled():
        applying.result()
    return update.results


def _json(
    platform: Platform, planned: PlatformPlan, results: Mapping[StackName, StackResult]
) -> dict[str, Any]:
    def stack_json(name: StackName) -> dict[str, Any]:
        found: dict[str, Any] = {"project": name.project, "stack": name.stack}
        found["waitsFor"] = sorted(map(str, planned.waits_for[name]))
        if name in planned.plans:
            found |= plan_json(planned.plans[name], {}, sames=False)
        else:
            found["diagnostics"] = [{"severity": "error", "message": planned.failures[name].headline}]
        if result := results.get(name):
            found |= {"result": result.outcome, "reason": result.reason}
            found |= {"version": result.report.update.version} if result.report else {}
        return found

    return {
        "stacks": list(map(stack_json, planned.names)),
        "broken": [{"folder": folder, "message": why.headline} for folder, why in platform.broken.items()],
        "changeSummary": sum((Counter(plan.counts) for plan in planned.applicable.values()), Counter()),
    }
