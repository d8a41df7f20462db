"""`sandbox` and its subcommands."""

import click

from engine.api.project import Sandbox
from engine.model.errors import StackdeckError
from tui.cli.opening import start_sandbox
from tui.cli.options import general_options, json_option, yes_option
from tui.cli.terminal import confirm, say, show_json


@click.group()
def sandbox() -> None:
    """Manage the sandbox, a real Kubernetes control plane on this machine. Its node is simulated: no container runs."""


@sandbox.command()
@general_options
def start() -> None:
    """Start the sandbox, and leave it running. Its programs are fetched on first use."""
    local = Sandbox()
    started = start_sandbox(local, tied=False)
    say(
        f"The sandbox is {'running' if started else 'already running'} at {local.status().server} (pods simulated)."
    )
    say("Use it with --sandbox, or with KUBECONFIG=$(stackdeck sandbox kubeconfig).")


@sandbox.command()
@general_options
def stop() -> None:
    """Stop the sandbox. Its objects and stacks are kept for the next start."""
    say("Stopped the sandbox." if Sandbox().stop() else "The sandbox was not running.")


@sandbox.command()
@json_option
@general_options
def status(as_json: bool) -> None:
    """Show whether the sandbox is running, and its address."""
    found = Sandbox().status()
    if as_json:
        show_json(
            {
                "running": found.running,
                "server": found.server,
                "version": found.version,
                "pids": dict(found.pids),
            }
        )
    else:
        click.echo(
            f"running at {found.server} (Kubernetes {found.version}, pods simulated)"
            if found.running
            else "stopped"
        )


@sandbox.command()
@yes_option
@general_options
def reset(yes: bool) -> None:
    """Stop the sandbox, and delete its objects and the state of its stacks."""
    confirm("Delete everything in the sandbox?", yes=yes, stacks=())
    Sandbox().reset()
    say("The sandbox is empty and stopped.")


@sandbox.command()
@general_options
def kubeconfig() -> None:
    """Print the path of the sandbox's kubeconfig."""
    path = Sandbox().kubeconfig
    if not path.exists():
        raise StackdeckError("the sandbox has no kubeconfig yet", hint="Run `stackdeck sandbox start`.")
    click.echo(path)
