"""`preview`, `up`, `refresh`, `destroy`, `rollback` and `import`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from engine.api.local import write_atomically
from engine.model.errors import NoProjectError
from engine.model.plan import ImportSpec, Kind, Op, Request, TerraformImport
from tui.cli.applying import ApplyOptions, make_plan, preview_and_apply, require_no_changes, require_no_errors
from tui.cli.opening import asynchronous, working_stack
from tui.cli.options import (
    F,
    common_options,
    invocation,
    json_option,
    markdown_option,
    require_one_format,
    yes_option,
)
from tui.cli.plan_json import plan_json
from tui.cli.plan_output import show_markdown, show_plan
from tui.cli.terminal import say, show, show_json
from tui.views.text import paragraph


class _WithRefresh(click.Command):
    """Accepts Pulumi's `--refresh=true` and `--refresh=false`. In click a flag can't have a value."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {"--refresh=true": "--refresh", "--refresh=false": "--no-refresh"}
        return super().parse_args(ctx, [flags.get(each.lower(), each) for each in args])


def _options(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for each in reversed(decorators):
            command = each(command)
        return command

    return decorate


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
_scope = _options(
    click.option(
        "-t", "--target", "targets", multiple=True, metavar="URN", help="Change only this resource."
    ),
    click.option("--target-dependents", is_flag=True, help="Also change the targets' dependents."),
    click.option("--exclude", "excludes", multiple=True, metavar="URN", help="Don't change this resource."),
)
_all = click.option(
    "--all", "on_all", is_flag=True, help="Work on this stack of every project below the folder."
)
_all_and_formats = _options(_all, json_option, markdown_option)
_applying = _options(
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
    on_all, as_json, markdown = (flags.pop(name) for name in ("on_all", "as_json", "markdown"))
    require_one_format(as_json, markdown)
    if not on_all:
        if as_json or markdown:
            raise click.UsageError("Here --json and --markdown need --all.")
        return None
    unsupported |= {
        "target": request.targets,
        "exclude": request.excludes,
        "skip_preview": flags.get("skip_preview"),
    }
    if given := next((name for name, value in unsupported.items() if value), None):
        raise click.UsageError(
            f"--{given.replace('_', '-')} works on one stack, so it can't be used with --all."
        )
    from tui.cli.all_stacks import run_on_all

    return await run_on_all(request, ApplyOptions(**flags), as_json=as_json, markdown=markdown)


@click.command(cls=_WithRefresh)
@_diff
@_all_and_formats
@click.option(
    "--detailed-exitcode", is_flag=True, help="Exit with 2 if there are changes, and with 1 for any failure."
)
@click.option("--show-sames", is_flag=True, help="With --json, list unchanged resources too.")
@click.option(
    "--save-plan", type=click.Path(dir_okay=False, path_type=Path), help="Write the plan, for `up --plan`."
)
@click.option("--ref", metavar="REF", help="Plan this Git commit instead of the working tree.")
@_options(_no_changes, _refresh, _scope, _replace, _renames, common_options)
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
    async with working_stack(warm=True, ref=flags["ref"]) as stack:
        plan = await make_plan(stack, request, accept_renames=flags["accept_renames"], may_ask=False)
        if as_json:
            show_json(plan_json(plan, stack.config(), sames=flags["show_sames"]))
        elif markdown:
            show_markdown([plan])
        require_no_errors(plan)
        if not as_json and not markdown:
            show_plan(plan, stack.label, stack.backend_url, diff=flags["diff"])
        if save_plan:
            write_atomically(save_plan, stack.dump_plan(plan))
            say(f"Saved the plan {plan.id[:12]} to {save_plan}.")
        if flags["expect_no_changes"]:
            require_no_changes(plan)
    return plan.has_work


@click.command(cls=_WithRefresh)
@click.option(
    "--plan",
    "saved",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Apply exactly this saved plan.",
)
@_options(
    _applying,
    _all_and_formats,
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
    async with working_stack(warm=True) as stack:
        await preview_and_apply(
            stack,
            stack.load_plan(saved.read_bytes(), str(saved)) if saved else request,
            ApplyOptions(**flags),
        )


@click.command()
@_options(_applying, _all_and_formats, _preview_only, _skip_preview, _no_changes, _scope, common_options)
@asynchronous
async def refresh(**flags: Any) -> None:
    """Update the state to match the real objects. No object is changed."""
    await _without_program(_request(Kind.REFRESH, flags), flags)


@click.command(cls=_WithRefresh)
@_options(_applying, _all_and_formats, _preview_only, _skip_preview, _refresh, _scope, common_options)
@asynchronous
async def destroy(**flags: Any) -> None:
    """Delete every resource of the stack. Its history and config stay."""
    await _without_program(_request(Kind.DESTROY, flags), flags)


async def _without_program(request: Request, flags: dict[str, Any]) -> None:
    if await _on_all(request, flags) is None:
        async with working_stack() as stack:
            await preview_and_apply(stack, request, ApplyOptions(**flags))


@click.command(cls=_WithRefresh)
@click.argument("version", type=click.IntRange(1))
@_options(_applying, _preview_only, _refresh, _scope, _replace, _renames, common_options)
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
@_options(_applying, _preview_only, common_options)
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
