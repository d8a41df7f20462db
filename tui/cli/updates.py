"""`preview`, `up`, `refresh`, `destroy`, `rollback` and `import`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import click

from engine.api.local import write_atomically
from engine.api.stack import Stack
from engine.model.credentials import config_with_credentials_marked
from engine.model.errors import NoProjectError
from engine.model.plan import ImportSpec, Kind, Op, Request, TerraformImport
from tui.cli.applying import ApplyOptions, make_plan, preview_and_apply, require_no_changes, require_no_errors
from tui.cli.opening import asynchronous, open_project, working_stack
from tui.cli.options import (
    common_options,
    config_file_option,
    invocation,
    json_option,
    markdown_option,
    remembered_option,
    require_one_format,
    with_options,
    yes_option,
)
from tui.cli.plan_json import plan_json
from tui.cli.plan_output import show_markdown, show_plan, with_outputs_masked
from tui.cli.pulumi_flags import OperationCommand, operation_flags, without_effect
from tui.cli.scripting import scripted_stack
from tui.cli.terminal import require_terminal, say, show, show_json
from tui.views.text import paragraph

_diff = click.option("--diff", is_flag=True, help="Show each change in detail.")
_refresh = click.option(
    "-r",
    "--refresh/--no-refresh",
    default=None,
    help="Read every object first, and undo its drift. --refresh=false reads none.",
)
_preview_only = click.option("--preview-only", is_flag=True, help="Show the plan, and stop.")
_skip_preview = click.option("-f", "--skip-preview", is_flag=True, help="Apply without a plan.")
_no_changes = click.option("--expect-no-changes", is_flag=True, help="Fail if there is any change or drift.")
_renames = click.option(
    "--accept-renames", is_flag=True, help="Accept detected renames, as moves in the state."
)
_replace = click.option(
    "--replace",
    "replaces",
    multiple=True,
    metavar="URN",
    help="Replace this resource, even if that loses its data.",
)
_scope = with_options(
    click.option(
        "-t", "--target", "targets", multiple=True, metavar="URN", help="Change only this resource."
    ),
    click.option("--target-dependents", is_flag=True, help="Also change the targets' dependents."),
    click.option("--exclude", "excludes", multiple=True, metavar="URN", help="Don't change this resource."),
)
_all = click.option(
    "--all", "on_all", is_flag=True, help="Work on this stack of every project below the folder."
)
_for_scripts = with_options(
    _all,
    json_option,
    markdown_option,
    remembered_option(
        "-c", "--config", multiple=True, metavar="KEY=VALUE", help="Save this config value first."
    ),
    remembered_option("--config-path", is_flag=True, help="The keys of --config are paths."),
    config_file_option,
    remembered_option("--event-log", metavar="FILE", help="Write Pulumi's engine events, one on each line."),
    click.option("--suppress-outputs", is_flag=True, help="Don't print the values of the stack's outputs."),
    click.option("--suppress-progress", is_flag=True, help="Don't print what steps are waiting for."),
    operation_flags,
)
_applying = with_options(
    yes_option,
    _diff,
    click.option(
        "-p", "--parallel", type=click.IntRange(1), default=16, metavar="N", help="Concurrent writes (16)."
    ),
    click.option("-m", "--message", default="", help="A note for the history."),
)


def _request(kind: Kind, flags: dict[str, Any]) -> Request:
    """Build the request, removing the flags that it uses from `flags`."""
    names = ("targets", "target_dependents", "excludes", "replaces", "version")
    refresh = flags.pop("refresh", None)
    given = {name: flags.pop(name) for name in names if name in flags}
    return Request(kind, refresh=bool(refresh), read_objects=refresh is not False, **given)


async def _on_all(request: Request, flags: dict[str, Any], **unsupported: object) -> bool | None:
    """Carry out `--all`, and return whether there were changes. Without that flag, return None."""
    on_all, markdown = flags.pop("on_all"), flags.pop("markdown")
    require_one_format(flags["as_json"], markdown)
    if not on_all:
        if markdown:
            raise click.UsageError("Here --markdown needs --all.")
        return None
    as_json = flags.pop("as_json")
    unsupported |= {
        name: getattr(invocation(), name) for name in ("config", "config_file", "event_log", "client")
    }
    unsupported |= {
        "target": request.targets,
        "exclude": request.excludes,
        "skip_preview": flags.get("skip_preview"),
        "suppress_outputs": flags["suppress_outputs"],
    }
    if given := next((name for name, value in unsupported.items() if value), None):
        raise click.UsageError(
            f"--{given.replace('_', '-')} works on one stack, so it can't be used with --all."
        )
    from tui.cli.all_stacks import run_on_all

    return await run_on_all(request, ApplyOptions(**flags), as_json=as_json, markdown=markdown)


@asynccontextmanager
async def _on_one(request: Request, flags: dict[str, Any]) -> AsyncIterator[tuple[Stack, ApplyOptions]]:
    """Open the stack for an update. `--json` prints its events, or with `--preview-only` its plan."""
    as_json, preview_only = flags.pop("as_json"), flags.get("preview_only", False)
    if not flags["yes"] and not preview_only:
        # Before --config is saved.
        require_terminal("an update")
    opening = scripted_stack(request.kind, prints_events=as_json and not preview_only, prints_data=as_json)
    async with opening as (stack, events):
        yield stack, ApplyOptions(**flags, prints_plan_json=as_json and preview_only, events=events)


@click.command(cls=OperationCommand)
@_diff
@_for_scripts
@click.option(
    "--detailed-exitcode", is_flag=True, help="Exit with 2 if there are changes, and with 1 for any failure."
)
@click.option("--show-sames", is_flag=True, help="With --json, list unchanged resources too.")
@click.option(
    "--save-plan", type=click.Path(dir_okay=False, path_type=Path), help="Write the plan, for `up --plan`."
)
@click.option("--ref", metavar="REF", help="Plan this Git commit instead of the working tree.")
@without_effect("-m", "--message", takes_value=True)
@without_effect("-p", "--parallel", takes_value=True)
@with_options(_no_changes, _refresh, _scope, _replace, _renames, common_options)
@asynchronous
async def preview(detailed_exitcode: bool, **flags: Any) -> None:
    """Show what an update would do. The program runs, and nothing is changed."""
    request = _request(Kind.UPDATE, flags)
    if flags["on_all"]:
        of_one = {name: flags.pop(name) for name in ("show_sames", "save_plan", "ref")}
        has_changes = await _on_all(request, flags | {"preview_only": True}, **of_one)
    else:
        has_changes = await _preview_one(request, flags)
    if detailed_exitcode and has_changes:
        invocation().found_changes = True
        raise click.exceptions.Exit(2)


async def _preview_one(request: Request, flags: dict[str, Any]) -> bool:
    as_json, markdown, save_plan = flags["as_json"], flags["markdown"], flags["save_plan"]
    require_one_format(as_json, markdown)
    if flags["ref"] and (invocation().config or invocation().config_file or invocation().client):
        raise click.UsageError(
            "--ref plans a commit as it is, so it can't be used with --config, --config-file or --client."
        )
    async with scripted_stack(request.kind, prints_data=as_json or markdown, ref=flags["ref"]) as (
        stack,
        events,
    ):
        plan = await make_plan(stack, request, accept_renames=flags["accept_renames"], may_ask=False)
        if events:
            events.previewed(plan)
        shown = with_outputs_masked(plan) if flags["suppress_outputs"] else plan
        if as_json:
            show_json(
                plan_json(
                    shown,
                    config_with_credentials_marked(stack.config(), stack.project.name),
                    sames=flags["show_sames"],
                )
            )
        elif markdown:
            show_markdown([shown])
        require_no_errors(plan)
        if not as_json and not markdown:
            show_plan(shown, stack.label, stack.backend_url, diff=flags["diff"])
        if save_plan:
            write_atomically(save_plan, stack.dump_plan(plan))
            say(f"Saved the plan {plan.id[:12]} to {save_plan}.")
        if flags["expect_no_changes"]:
            require_no_changes(plan)
    return plan.has_work


@click.command(cls=OperationCommand)
@click.option(
    "--plan",
    "saved",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Apply exactly this saved plan.",
)
@with_options(
    _applying,
    _for_scripts,
    without_effect("--show-sames"),
    _skip_preview,
    _no_changes,
    _refresh,
    _scope,
    _replace,
    _renames,
    common_options,
)
@asynchronous
async def up(saved: Path | None, **flags: Any) -> None:
    """Preview, confirm and apply an update. Only the approved changes are made."""
    request = _request(Kind.UPDATE, flags)
    if saved and (request != Request() or flags["accept_renames"]):
        raise click.UsageError(
            "A saved plan has its own targets and options. Give them to `preview --save-plan`."
        )
    if await _on_all(request, flags, plan=saved) is not None:
        return
    async with _on_one(request, flags) as (stack, options):
        await preview_and_apply(
            stack, stack.load_plan(saved.read_bytes(), str(saved)) if saved else request, options
        )


@click.command(cls=OperationCommand)
@with_options(_applying, _for_scripts, _preview_only, _skip_preview, _no_changes, _scope, common_options)
@asynchronous
async def refresh(**flags: Any) -> None:
    """Update the state to match the real objects. No object is changed."""
    request = _request(Kind.REFRESH, flags)
    if await _on_all(request, flags) is None:
        async with _on_one(request, flags) as (stack, options):
            await preview_and_apply(stack, request, options)


@click.command(cls=OperationCommand)
@click.option("--remove", is_flag=True, help="Then remove the stack too, with its history and config.")
@with_options(_applying, _for_scripts, _preview_only, _skip_preview, _refresh, _scope, common_options)
@asynchronous
async def destroy(remove: bool, **flags: Any) -> None:
    """Delete every resource of the stack. Its history and config stay."""
    request = _request(Kind.DESTROY, flags)
    if remove and (request.targets or request.excludes or invocation().config_file):
        raise click.UsageError("--remove can't be used with --target, --exclude or --config-file.")
    if await _on_all(request, flags, remove=remove) is None:
        async with _on_one(request, flags) as (stack, options):
            await preview_and_apply(stack, request, options)
            if remove and not options.preview_only:
                await open_project().remove_stack(stack.name)
                say(f'Removed the stack "{stack.name}".')


@click.command(cls=OperationCommand)
@click.argument("version", type=click.IntRange(1))
@with_options(_applying, _preview_only, _refresh, _scope, _replace, _renames, common_options)
@asynchronous
async def rollback(**flags: Any) -> None:
    """Roll back to the inputs that update VERSION stored. The program doesn't run, and isn't changed."""
    request = _request(Kind.ROLLBACK, flags)
    flags["message"] = flags["message"] or f"Roll back to update {request.version}"
    async with working_stack() as stack:
        await preview_and_apply(stack, request, ApplyOptions(**flags))


@click.command("import")
@click.argument("what", nargs=-1, metavar="[TYPE NAME ID]")
@click.option(
    "--from-terraform",
    "state",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Import every resource of this Terraform state, and write a program for them.",
)
@click.option("-o", "--out", default="", metavar="NAME.py", help="The file for that program.")
@with_options(_applying, _preview_only, common_options)
@asynchronous
async def import_(what: tuple[str, ...], state: Path | None, out: str, **flags: Any) -> None:
    """Import an object as a protected resource, and print the code to add. Or import a whole Terraform state.

    \b
    stackdeck import kubernetes:apps/v1:Deployment web default/web
    stackdeck import --from-terraform terraform.tfstate
    """
    if len(what) != (0 if state else 3):
        raise click.UsageError("Give either TYPE NAME ID or --from-terraform FILE.")
    if out and not (state and out.endswith(".py") and Path(out).name == out):
        raise click.UsageError("--out needs --from-terraform, and takes a name like network.py.")
    if state:
        return await _import_state(TerraformImport(str(state.absolute()), out), ApplyOptions(**flags))
    async with working_stack() as stack:
        plan = await preview_and_apply(
            stack, Request(Kind.IMPORT, adopt=ImportSpec(*what)), ApplyOptions(**flags)
        )
        if plan is None:
            return None
        for step in plan.steps:
            if step.op is Op.IMPORT:
                say("Add this to the program. Until then, updates refuse to delete the resource:")
                show(paragraph(f"\n{stack.declaration(plan, step)}"))
    return None


async def _import_state(spec: TerraformImport, options: ApplyOptions) -> None:
    try:
        async with working_stack() as stack:
            await preview_and_apply(stack, Request(Kind.IMPORT, from_terraform=spec), options)
    except NoProjectError as error:
        hint = "The program needs a project. Make one with `stackdeck new python`."
        raise NoProjectError(error.diagnostic.message, hint=hint) from None
    if not options.preview_only:
        say("Terraform's state still lists these objects. From now on, change them with only one of the two.")
        say("`stackdeck refresh --preview-only` shows whether the providers' settings reach them.")
