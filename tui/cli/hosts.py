"""`hosts` and its subcommands, which follow Bolt's."""

import asyncio
import signal
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

import click

from engine.api.hosts import AdHocResult, AdHocRunner
from engine.model.errors import StackdeckError
from tui.cli.host_options import (
    environment_option,
    host_options,
    host_selection,
    parameters_option,
    parse_pairs,
    parse_parameters,
    read_argument,
)
from tui.cli.host_output import HostOutput
from tui.cli.terminal import show_json
from tui.signals import run_loop


@click.group()
def hosts() -> None:
    """Run something on hosts once, with no stack and no preview."""


@hosts.group()
def command() -> None:
    """Run shell commands."""


@hosts.group()
def script() -> None:
    """Run local scripts on hosts."""


@hosts.group()
def file() -> None:
    """Copy files and folders."""


@hosts.group()
def task() -> None:
    """Run Bolt tasks."""


@hosts.group()
def plan() -> None:
    """Run Bolt plans, in YAML or the Puppet language."""


@command.command("run")
@click.argument("text", metavar="COMMAND")
@environment_option
@host_options
def run_command(text: str, variables: tuple[str, ...], **flags: Any) -> None:
    """Run COMMAND in each host's shell. It may be @FILE, or - for the standard input."""
    _run(flags, lambda ad_hoc: ad_hoc.command(read_argument(text), parse_pairs(variables)))


@script.command("run")
@click.argument("path", metavar="SCRIPT")
@click.argument("arguments", nargs=-1)
@environment_option
@host_options
def run_script(path: str, arguments: tuple[str, ...], variables: tuple[str, ...], **flags: Any) -> None:
    """Copy SCRIPT to each host and run it. Put -- before arguments that start with a hyphen."""
    _run(flags, lambda ad_hoc: ad_hoc.script(path, arguments, parse_pairs(variables)))


@file.command()
@click.argument("source")
@click.argument("destination")
@host_options
def upload(source: str, destination: str, **flags: Any) -> None:
    """Copy a file or a folder to each host."""
    _run(flags, lambda ad_hoc: ad_hoc.upload(source, destination))


@task.command("run")
@click.argument("name", metavar="TASK")
@click.argument("words", metavar="[NAME=VALUE]...", nargs=-1)
@parameters_option
@click.option("--noop", is_flag=True, help="Tell the task to change nothing. It must support that.")
@host_options
def run_task(name: str, words: tuple[str, ...], params: str | None, noop: bool, **flags: Any) -> None:
    """Run a task on each host."""
    _run(flags, lambda ad_hoc: ad_hoc.task(name, *parse_parameters(words, params), noop=noop))


@plan.command("run")
@click.argument("name", metavar="PLAN")
@click.argument("words", metavar="[NAME=VALUE]...", nargs=-1)
@parameters_option
@click.option("--noop", is_flag=True, help="Show what `apply` blocks would change. Run no command or script.")
@host_options
def run_plan(name: str, words: tuple[str, ...], params: str | None, noop: bool, **flags: Any) -> None:
    """Run a plan. It is checked, with the plans that it calls, before its first step."""
    _run(flags, lambda ad_hoc: ad_hoc.plan(name, *parse_parameters(words, params), noop=noop), is_plan=True)


def _run(
    flags: dict[str, Any], work: Callable[[AdHocRunner], Awaitable[AdHocResult]], *, is_plan: bool = False
) -> None:
    if not (flags["targets"] or is_plan):
        raise click.UsageError("Name the hosts with --targets.")
    output = HostOutput(is_plan, flags["format_"] == "json", flags["stream"], flags["verbose"])
    try:
        ad_hoc, began = AdHocRunner(host_selection(flags), output), time.monotonic()
        outcome = run_loop(_until_stopped(work(ad_hoc)))
    except StackdeckError as error:
        if output.as_json:
            failure = {"kind": "stackdeck/error", "msg": error.diagnostic.headline, "details": {}}
            show_json(failure if is_plan else {"items": [], "_error": failure})
        raise
    output.ended(outcome, time.monotonic() - began)
    if not outcome.ok:
        sys.exit(1)


async def _until_stopped(work: Awaitable[AdHocResult]) -> AdHocResult:
    running = asyncio.ensure_future(work)
    for number in signal.SIGINT, signal.SIGTERM:
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    try:
        return await running
    except asyncio.CancelledError:
        raise StackdeckError(
            "the command was interrupted",
            hint="Running commands were told to stop, and may have partly completed.",
        ) from None
