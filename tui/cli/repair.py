"""`recover`, `cancel` and `state`. A state edit is validated on a copy before the user is asked to confirm."""

from functools import partial

import click
from rich.text import Text

from engine.api.plans import snapshot_edits
from engine.api.project import DESTINATION_PASSPHRASE
from engine.model.errors import StackdeckError
from engine.model.recovery import Choice, Finding, Interrupted, Recovery
from tui.cli.opening import asynchronous, open_project, open_stack, working_stack
from tui.cli.options import common_options, invocation, yes_option
from tui.cli.terminal import (
    ask,
    ask_passphrase,
    confirm,
    is_interactive,
    require_terminal,
    say,
    show,
    show_table,
)
from tui.views.recovery import interrupted_line, recovery_preamble
from tui.views.state_move import move_lines
from tui.views.text import literal, plural


@click.command()
@yes_option
@click.option("--preview-only", is_flag=True, help="Show what was found, and stop.")
@click.option("--adopt", multiple=True, metavar="URN[=ID]", help="Take this object into the state.")
@click.option("--forget", multiple=True, metavar="URN", help="Leave this object out of the state.")
@common_options
@asynchronous
async def recover(yes: bool, preview_only: bool, adopt: tuple[str, ...], forget: tuple[str, ...]) -> None:
    """Recover from an interrupted update: replay its journal, and look up its unfinished operations.

    --yes adopts the objects that provably belong to this stack. Anything else needs --adopt or --forget, or an answer.
    """
    async with working_stack() as stack:
        recovery = await stack.examine()
        if not recovery.needed:
            return say("There is nothing to recover.")
        choices = _choices(recovery, adopt, forget)
        _show(recovery, choices)
        if preview_only:
            return None
        if not yes:
            require_terminal("a recovery")
            if unproven := [each for each in recovery.interrupted if _is_open(each, choices)]:
                choices |= {each.key: choice for each in unproven if (choice := _ask_about(each))}
                _show(recovery, choices)
        confirm("Write this to the state?", yes=yes, stacks=[stack])
        if undecided := await stack.recover(choices):
            raise StackdeckError(
                f"{plural(len(undecided), 'operation')} still undecided, so updates stay blocked",
                hint=f"Run it again with --adopt '{undecided[0].record.urn}[=ID]' or --forget for each.",
            )
        if recovery.move:
            return say("Finished the move." if recovery.move.can_finish else "Gave the move up.")
        return say("Recovered. `stackdeck up` continues the update.")


def _show(recovery: Recovery, choices: dict[str, Choice]) -> None:
    items = (
        Text.assemble("  ", interrupted_line(each, choices.get(each.key))) for each in recovery.interrupted
    )
    show([*recovery_preamble(recovery), *items])


def _choices(recovery: Recovery, adopt: tuple[str, ...], forget: tuple[str, ...]) -> dict[str, Choice]:
    choices: dict[str, Choice] = {}
    for text, adopting in [*((each, True) for each in adopt), *((each, False) for each in forget)]:
        named = [each for each in recovery.interrupted if f"{text}=".startswith(f"{each.record.urn}=")]
        if not named:
            raise StackdeckError(f"no interrupted operation matches {text}")
        choices |= {each.key: Choice(adopting, text[len(each.record.urn) + 1 :]) for each in named}
    return choices


def _is_open(item: Interrupted, choices: dict[str, Choice]) -> bool:
    return item.needs_choice and item.finding is not Finding.OURS and item.key not in choices


def _ask_about(item: Interrupted) -> Choice | None:
    """Ask whether to adopt or forget an object. None means that it stays undecided."""
    if item.problem and not item.needs_id:
        answer = ask(f"Adopt or forget {item.record.urn.label}, or decide later? [a/f/L]").lower()
        return Choice(answer.startswith("a")) if answer in ("a", "adopt", "f", "forget") else None
    if item.needs_id:
        id_ = ask(f"The id of {item.record.urn.label}, or nothing if it wasn't created:")
        return Choice(bool(id_), id_)
    return Choice(ask(f"Adopt {item.record.id} as {item.record.urn.label}? [y/N]").lower() in ("y", "yes"))


@click.command()
@yes_option
@common_options
def cancel(yes: bool) -> None:
    """Remove the stack's lock. If it is still held, Stackdeck stops at its next write, but Pulumi doesn't."""
    stack = open_stack()
    holders = stack.holders()
    if not holders:
        return say("The stack is not locked.")
    show(literal(f"Locked by {holder}") for holder in holders)
    confirm("Remove the lock?", yes=yes, stacks=[stack], typed=stack.name)
    stack.cancel()
    return say("Removed the lock. If an update was under way, run `stackdeck recover`.")


@click.group()
@common_options
def state() -> None:
    """Edit the state without changing any object. The old state is kept in the backend's backups."""


@state.command()
@click.argument("urn")
@click.option("--force", is_flag=True, help="Remove it even if it is protected.")
@click.option("--target-dependents", is_flag=True, help="Also remove its dependents.")
@yes_option
@common_options
@asynchronous
async def delete(urn: str, force: bool, target_dependents: bool, yes: bool) -> None:
    """Remove a resource from the state. Its object is not deleted."""
    stack = open_stack()
    before = stack.snapshot()
    staying = {
        each.urn
        for each in snapshot_edits.forgotten(
            before, urn, force=force, with_dependents=target_dependents
        ).records
    }
    going = [each for each in before.records if each.urn not in staying]
    show_table([[literal(each.urn.label), literal(each.id, "muted")] for each in going])
    confirm(f"Forget {plural(len(going), 'resource')}?", yes=yes, stacks=[stack])
    await stack.forget(urn, force=force, with_dependents=target_dependents)
    say("Removed from the state. No object was deleted.")


@state.command()
@click.argument("urn")
@click.argument("name")
@yes_option
@common_options
@asynchronous
async def rename(urn: str, name: str, yes: bool) -> None:
    """Give a resource another name in the state."""
    stack = open_stack()
    snapshot_edits.renamed(stack.snapshot(), urn, name)
    confirm(f'Rename {urn} to "{name}"?', yes=yes, stacks=[stack])
    await stack.rename(urn, name)
    say("Renamed in the state. Give it that name in the program too.")


@state.command()
@click.argument("urns", nargs=-1, required=True, metavar="URN...")
@click.option("--source", metavar="STACK", help="The stack that has the resources.")
@click.option("--dest", metavar="STACK", help="The stack that gets them.")
@click.option("--include-parents", is_flag=True, help="Also move their parents, with all of their children.")
@yes_option
@common_options
@asynchronous
async def move(
    urns: tuple[str, ...], source: str | None, dest: str | None, include_parents: bool, yes: bool
) -> None:
    """Move resources and their children to another stack. No object is changed.

    A stack of another project is PROJECT/STACK. If --source or --dest is left out, it is the selected stack.
    """
    if not source and not dest:
        raise click.UsageError("Give --source, --dest or both.")
    project = open_project()
    planned = project.plan_move(
        source or invocation().stack,
        dest or invocation().stack,
        urns,
        include_parents=include_parents,
        destination_prompt=partial(ask_passphrase, stack="the destination") if is_interactive() else None,
    )
    plan = planned.plan
    show(move_lines(plan))
    if planned.creates_key:
        note = (
            f"{plan.destination.name} has no encryption key yet, and gets one. Its passphrase is "
            f"{DESTINATION_PASSPHRASE}, or else the source's, and must be that of its config."
        )
        show([Text(), literal(note, "warning")])
    guards = [project.guard_of(each.name) for each in (plan.source, plan.destination)]
    confirm(f"Move {plural(len(plan.moved), 'resource')}?", yes=yes, stacks=guards)
    await planned.apply()
    say(
        f"Moved in the state. Move the code too before the next update: until then, {plan.source.name} "
        f"would create the resources again, and {plan.destination.name} would delete them."
    )


def _protection_command(name: str, summary: str) -> None:
    @state.command(name, help=summary)
    @click.argument("urns", nargs=-1, metavar="[URN]...")
    @click.option("--all", "everything", is_flag=True, help="Every resource.")
    @yes_option
    @common_options
    @asynchronous
    async def command(urns: tuple[str, ...], everything: bool, yes: bool) -> None:
        if bool(urns) == everything:
            raise click.UsageError("Give URNs, or --all.")
        stack = open_stack()
        snapshot_edits.protected(stack.snapshot(), urns or None, name == "protect")
        confirm(
            f"{name.title()} {plural(len(urns), 'resource') if urns else 'every resource'}?",
            yes=yes,
            stacks=[stack],
        )
        await stack.protect(urns or None, name == "protect")
        say(f"{name.title()}ed. The next update resets this to the program's `protect` option.")


_protection_command("protect", "Refuse to delete or replace these resources.")
_protection_command("unprotect", "Allow these resources to be deleted or replaced.")
