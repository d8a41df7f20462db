"""The `stackdeck` command. Each subcommand's module is imported only when it is run."""

import atexit
import gc
import importlib
import sys
from collections.abc import Callable
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from tui.cli.ahead import start_ahead, start_ahead_of_workbench
from tui.cli.options import Invocation, common_options
from tui.cli.output import protect_streams, stdout_failure
from tui.collector import pause_collector, resume_collector
from tui.signals import act_as_ctrl_c, on_hangup

# Each command's module, function and summary.
_COMMANDS = {
    "demo": ("workbench", "demo", "Open the workbench on a WordPress project in the sandbox."),
    "serve": ("serve", "serve", "Show the workbench in a browser."),
    "new": ("projects", "new", "Create a project from a template."),
    "install": ("install", "install", "Install the program's dependencies."),
    "preview": ("updates", "preview", "Show what an update would do."),
    "up": ("updates", "up", "Preview, confirm and apply an update."),
    "refresh": ("updates", "refresh", "Update the state to match the real objects."),
    "destroy": ("updates", "destroy", "Delete every resource of the stack."),
    "rollback": ("updates", "rollback", "Roll back to the inputs of an earlier update."),
    "import": ("updates", "import_", "Import an existing object."),
    "plan": ("plans", "plan", "Show a saved plan."),
    "recover": ("repair", "recover", "Recover from an interrupted update."),
    "cancel": ("repair", "cancel", "Remove the stack's lock."),
    "state": ("repair", "state", "Edit the state without changing any object."),
    "stack": ("stacks", "stack", "Show and manage stacks."),
    "history": ("history", "history", "List past updates, or compare two."),
    "config": ("config", "config", "Show and set the stack's config."),
    "plugin": ("plugins", "plugin", "Manage Pulumi's provider plugins."),
    "sdk": ("sdk", "sdk", "Write a typed package for hosts, Bicep or a provider."),
    "hosts": ("hosts", "hosts", "Run a command, a task or a plan on hosts."),
    "controller": ("controller", "controller", "GitOps: plan from Git, inside a cluster."),
    "sandbox": ("sandbox", "sandbox", "Manage the local cluster."),
    "tools": ("tools", "tools", "Download helm, kubectl and the sandbox's servers."),
    "shim": ("shim.command", "shim", "Write a `pulumi` program that runs Stackdeck."),
    "login": ("projects", "login", "Choose where state is kept."),
    "logout": ("projects", "logout", "Log out of the current backend."),
    "whoami": ("projects", "whoami", "Show the user and the backend."),
    "version": ("projects", "version", "Show Stackdeck's version."),
}


class LazyGroup(click.Group):
    """Its `commands` are only names, which is enough to suggest one for a misspelt name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, name, _ = _COMMANDS[cmd_name]
        command: click.Command = getattr(importlib.import_module(f"tui.cli.{module}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        start_ahead(ctx, args[0], args[1:])
        found = super().resolve_command(ctx, args)
        resume_collector()
        return found

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in _COMMANDS if name.startswith(incomplete))
        commands = [CompletionItem(name, help=_COMMANDS[name][2]) for name in names]
        return [*commands, *click.Command.shell_complete(self, ctx, incomplete)]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, _, summary) in _COMMANDS.items()])


@click.group(
    cls=LazyGroup,
    commands=[click.Command(name) for name in _COMMANDS],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@common_options
@click.version_option(package_name="stackdeck", message="%(version)s")
@click.pass_context
def stackdeck(context: click.Context) -> None:
    """A workbench for infrastructure as code. Without a command, it opens on the project in this folder."""
    if context.invoked_subcommand is None:
        start_ahead_of_workbench()
        from tui.cli.workbench import open_workbench

        open_workbench()


def main() -> None:
    run(stackdeck, Invocation())


def run(
    group: click.Group, invocation: Invocation, reword: Callable[[Exception], None] | None = None
) -> None:
    """Run the command line, and exit. `reword` may change a failure's message before it is shown."""
    pause_collector()
    # The collection at exit would take 0.2 s.
    atexit.register(gc.freeze)
    protect_streams()
    invocation.use_color = _use_color
    try:
        _run(group, invocation)
    except Exception as error:
        from tui.cli.terminal import report_failure

        if reword:
            reword(error)
        report_failure(error, debug=invocation.debug)
        sys.exit(1)
    finally:
        resume_collector()


def _use_color(when: str) -> None:
    from tui.cli.terminal import use_color

    use_color(when)


def _run(group: click.Group, invocation: Invocation) -> None:
    try:
        with on_hangup(act_as_ctrl_c):
            group.main(obj=invocation, prog_name=group.name)
    except SystemExit as end:
        if failure := stdout_failure():
            raise _error(f"the output is incomplete: {failure.strerror}") from failure
        # With --detailed-exitcode, even misspelt, status 2 means changes, and so never a usage error.
        if end.code == 2 and any(each.startswith(("-detailed", "--detailed")) for each in sys.argv):
            sys.exit(2 if invocation.found_changes else 1)
        raise
    except FileNotFoundError as error:
        try:
            Path.cwd()
        except FileNotFoundError:
            raise _error("the working folder has been deleted", "Change to one that exists.") from error
        raise


def _error(message: str, hint: str = "") -> Exception:
    from engine.model.errors import StackdeckError

    return StackdeckError(message, hint=hint)
