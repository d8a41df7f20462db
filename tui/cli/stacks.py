"""`stack` and its subcommands."""

import json
import shlex
import sys
from datetime import datetime
from pathlib import Path

import click
from rich.text import Text

from engine.api.local import write_atomically
from engine.api.stack import Stack
from engine.model.errors import LockedError, NeedsRecoveryError, StackdeckError
from engine.model.plan import Target
from engine.model.update import StackSummary
from engine.model.values import masked, reveal
from tui.cli.history import history, json_time
from tui.cli.opening import asynchronous, open_project, open_stack, working_stack
from tui.cli.options import common_options, invocation, json_option, secrets_option, yes_option
from tui.cli.progress import warn_of_removal
from tui.cli.secrets_provider import change_secrets_provider, secrets_provider_option
from tui.cli.stack_diff import stack_diff
from tui.cli.tags import tag
from tui.cli.terminal import as_plain_text, confirm, echo_value, say, show, show_json, show_table
from tui.views.text import ago, literal, plural
from tui.views.tree import TreeNode, in_source_order, lay_out
from tui.views.values import body_lines

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group(invoke_without_command=True)
@click.option("-u", "--show-urns", is_flag=True, help="Show each resource's URN.")
@click.option("-i", "--show-ids", is_flag=True, help="Show each resource's id.")
@click.option("--show-name", is_flag=True, help="Print only the stack's name.")
@common_options
@click.pass_context
def stack(context: click.Context, show_urns: bool, show_ids: bool, show_name: bool) -> None:
    """Show the stack's resources and outputs, or manage stacks."""
    if context.invoked_subcommand:
        return
    opened = open_stack()
    if show_name:
        click.echo(opened.name)
        return
    snapshot = opened.snapshot()
    facts = [f"state: {opened.backend_url}", *(f"pinned to: {target.label}" for target in opened.targets())]
    show(
        [
            literal(opened.label, "heading"),
            *(literal(fact, "muted") for fact in facts),
            *_blockers(opened),
            Text(),
        ]
    )
    records = sorted(
        (each for each in snapshot.records if show_urns or not each.urn.is_default_provider),
        key=in_source_order,
    )
    rows = lay_out(
        [
            TreeNode(f"{each.urn}#{each.id}" if each.pending_delete else each.urn, each.parent, each)
            for each in records
        ]
    )
    table = []
    for row in rows:
        urn = row.item.urn
        cells = [Text.assemble((row.guide, "guide"), literal(urn.name)), literal(urn.kind, "muted")]
        if show_ids:
            cells.append(literal(row.item.id))
        if show_urns:
            cells.append(literal(urn))
        table.append(cells)
    show_table(table or [[literal("No resources.")]])
    if snapshot.outputs:
        show(
            [
                Text(),
                literal("Outputs", "heading"),
                *(Text.assemble("  ", line) for line in body_lines(snapshot.outputs)),
            ]
        )


def _blockers(opened: Stack) -> list[Text]:
    """Return the lock or pending recovery that would block an update, as lines."""
    try:
        opened.require_writable()
    except (LockedError, NeedsRecoveryError) as error:
        return [literal(error.diagnostic.message, "warning"), literal(f"  {error.diagnostic.hint}")]
    return []


stack.add_command(change_secrets_provider)
stack.add_command(history)
stack.add_command(stack_diff)
stack.add_command(tag)


def _named(name: str | None) -> str:
    if chosen := name or invocation().stack:
        return chosen
    raise click.UsageError("Name the stack.")


@stack.command()
@click.argument("name", required=False)
@secrets_provider_option
@common_options
def init(name: str | None, secrets_provider: str) -> None:
    """Create an empty stack and select it."""
    open_project().create_stack(_named(name), secrets_provider)
    say(f'Created the stack "{_named(name)}".')


@stack.command()
@click.argument("name", required=False)
@click.option("-c", "--create", is_flag=True, help="Create it if it doesn't exist.")
@common_options
def select(name: str | None, create: bool) -> None:
    """Choose the stack that commands act on."""
    project = open_project()
    if create:
        project.ensure_stack(_named(name))
    project.select(_named(name))


@stack.command("ls")
@json_option
@common_options
def list_(as_json: bool) -> None:
    """List the project's stacks."""
    summaries = open_project().summaries()
    if as_json:
        show_json(
            [
                {
                    "name": each.name,
                    "current": each.selected,
                    "updateInProgress": each.locked,
                    "resourceCount": each.resources,
                }
                | ({"lastUpdate": json_time(datetime.fromisoformat(each.updated))} if each.updated else {})
                for each in summaries
            ]
        )
        return
    rows = [
        [
            literal(f"{each.name}*" if each.selected else each.name),
            _last_update(each),
            literal(str(each.resources)),
        ]
        for each in summaries
    ]
    show_table(rows, ["NAME", "LAST UPDATE", "RESOURCE COUNT"])


def _last_update(summary: StackSummary) -> Text:
    if summary.interrupted:
        return literal("interrupted", "warning")
    if summary.locked:
        return literal("in progress")
    return literal(ago(datetime.fromisoformat(summary.updated)) if summary.updated else "never")


@stack.command("rm")
@click.argument("name", required=False)
@click.option("-f", "--force", is_flag=True, help="Remove it even if it has resources. They are not deleted.")
@click.option("--preserve-config", is_flag=True, help="Keep its Pulumi.STACK.yaml.")
@yes_option
@common_options
@asynchronous
async def remove(name: str | None, force: bool, preserve_config: bool, yes: bool) -> None:
    """Remove a stack, with its history and config."""
    project = open_project()
    opened = project.open(name or invocation().stack)
    name = opened.name
    warn_of_removal(opened.readers())
    file = project.project.stack_file(name)
    has_config = file.exists() and not (preserve_config or project.sandbox or project.shares_config(name))
    also = f", its history and {file.name}" if has_config else " and its history"
    confirm(f'Remove the stack "{name}"{also}?', yes=yes, stacks=[opened], typed=name)
    await project.remove_stack(name, force=force, keep_config=preserve_config)
    say(f'Removed the stack "{name}"{also}.')


@stack.command()
@click.argument("new_name")
@common_options
@asynchronous
async def rename(new_name: str) -> None:
    """Rename the stack. What a program derives from the stack's name changes at the next update."""
    project = open_project()
    opened = project.open(invocation().stack)
    confirm(f'Rename the stack to "{new_name}"?', yes=True, stacks=[opened])
    await project.rename_stack(opened.name, new_name)
    say(f'Renamed the stack to "{new_name}".')


@stack.command()
@yes_option
@common_options
@asynchronous
async def retarget(yes: bool) -> None:
    """Pin the stack to the clusters, default namespaces and accounts that its providers reach now."""
    async with working_stack() as opened:
        moves = await opened.retarget(write=False)
        if not moves:
            raise StackdeckError("the stack has no provider to pin", hint="Its first update pins it.")
        show(
            literal(f"{urn.label}: {_pin_words(old) if old else 'not pinned'} → {_pin_words(new)}")
            for urn, (old, new) in moves.items()
        )
        confirm("Pin the stack there?", yes=yes, stacks=[opened], typed=opened.name)
        await opened.retarget(write=True)
    say("Pinned. `stackdeck refresh` finds out which of its objects are there.")


def _pin_words(target: Target) -> str:
    return f'{target.label}, namespace "{target.namespace}"' if target.namespace else target.label


@stack.command()
@click.argument("name", required=False)
@json_option
@click.option("--shell", is_flag=True, help="Print NAME=VALUE lines for a shell.")
@secrets_option
@common_options
def output(name: str | None, as_json: bool, shell: bool, show_secrets: bool) -> None:
    """Print the stack's outputs, or one of them."""
    outputs = open_stack().snapshot(reveal=show_secrets).outputs
    outputs = reveal(outputs) if show_secrets else outputs
    if name is not None and name not in outputs:
        raise StackdeckError(
            f'the stack has no output "{name}"', hint=f"It has: {', '.join(outputs) or 'none'}."
        )
    chosen = masked(outputs if name is None else {name: outputs[name]})
    if as_json:
        show_json(chosen if name is None else chosen[name])
    elif shell:
        for key, value in chosen.items():
            if not key.isidentifier():
                raise StackdeckError(f'the output name "{key}" is not a shell variable')
            click.echo(f"{key}={shlex.quote(as_plain_text(value))}")
    elif name is not None:
        echo_value(chosen[name])
    elif outputs:
        show(body_lines(outputs))
    else:
        say("The stack has no outputs.")


@stack.command()
@click.option("--file", type=_FILE, help="Write here, not to stdout.")
@secrets_option
@common_options
def export(file: Path | None, show_secrets: bool) -> None:
    """Print the state in Pulumi's format."""
    data = open_stack().export_state(show_secrets=show_secrets)
    if file:
        write_atomically(file, data, mode=0o600)
    else:
        click.echo(data, nl=False)


@stack.command("import")
@click.option("--file", type=_FILE, help="Read this, not stdin.")
@common_options
@asynchronous
async def import_(file: Path | None) -> None:
    """Replace the state with an export. The old state is kept among the backend's backups."""
    opened = open_stack()
    if file is None and sys.stdin.isatty():
        raise click.UsageError("Give --file, or pipe an export in.")
    confirm("Replace the state?", yes=True, stacks=[opened])
    await opened.import_state(
        file.read_bytes() if file else sys.stdin.buffer.read(), str(file or "the input")
    )
    count = sum(not each.urn.is_default_provider for each in opened.snapshot().records)
    say(f"The state now has {plural(count, 'resource')}. The old one is in the backend's .pulumi/backups.")


@stack.command()
@click.argument("file", type=_FILE, required=False)
@common_options
def graph(file: Path | None) -> None:
    """Write the dependency graph in Graphviz's DOT language. Dashed edges lead to parents."""

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    lines = ["strict digraph {"]
    for record in open_stack().snapshot().records:
        lines.append(f"    {quoted(record.urn)} [label={quoted(record.urn.label)}];")
        for needed in dict.fromkeys(record.needs()):
            style = " [style=dashed]" if needed == record.parent else ""
            lines.append(f"    {quoted(record.urn)} -> {quoted(needed)}{style};")
    text = "\n".join([*lines, "}\n"])
    if file:
        write_atomically(file, text.encode())
    else:
        click.echo(text, nl=False)
