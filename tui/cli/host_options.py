"""Bolt's flags, which every `hosts` command takes."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from engine.api.hosts import HostSelection
from engine.model.errors import StackdeckError
from engine.model.values import Props
from tui.cli.options import common_options, invocation
from tui.cli.terminal import ask, is_interactive

F = TypeVar("F", bound=Callable[..., Any])

_TRANSPORT_FLAGS = (
    "user",
    "host-key-check",
    "run-as",
    "sudo-executable",
    "connect-timeout",
    "tmpdir",
    "cleanup",
)


def _refuse_password(context: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is not None:
        flag = option.opts[-1]
        raise click.UsageError(f"{flag} would show in the list of processes. Use {flag}-prompt.")


_PATH = click.Path(path_type=Path)
_REFUSED: dict[str, Any] = {"hidden": True, "expose_value": False, "callback": _refuse_password}
_OPTIONS = (
    click.option("-t", "--targets", multiple=True, help="Names, groups, patterns or addresses; @FILE or -."),
    click.option("-i", "--inventoryfile", type=_PATH, help="Use this instead of inventory.yaml."),
    click.option("--project", type=_PATH, help="The folder of the inventory and modules."),
    click.option(
        "-m", "--modulepath", default="", metavar="DIRS", help="Folders of modules, joined by colons."
    ),
    click.option("-c", "--concurrency", type=click.IntRange(1), help="Concurrent hosts. Default: 100."),
    click.option("--transport", type=click.Choice(["ssh", "local"]), help="The default transport."),
    click.option("-u", "--user", help="The user to log in as."),
    click.option("--private-key", type=_PATH, help="The key to log in with."),
    click.option("--password-prompt", is_flag=True, help="Ask for the password to log in with."),
    click.option("--host-key-check/--no-host-key-check", default=None, help="Verify host keys. Default: on."),
    click.option("--accept-new-host-keys", is_flag=True, help="Pin the key of a host that has none yet."),
    click.option("--connect-timeout", type=click.IntRange(1), metavar="SECONDS", help="Default: 10."),
    click.option("--run-as", metavar="USER", help="Become this user with sudo."),
    click.option("--sudo-password-prompt", is_flag=True, help="Ask for the sudo password."),
    click.option("--sudo-executable", metavar="PROGRAM", help="Use this program instead of sudo."),
    click.option("--tmpdir", metavar="DIR", help="Where a host keeps a script or a task while it runs."),
    click.option(
        "--cleanup/--no-cleanup", default=None, help="Remove temporary files afterwards. Default: on."
    ),
    click.option(
        "--format", "format_", type=click.Choice(["human", "json"]), default="human", help="Output format."
    ),
    click.option("--stream", is_flag=True, help="Show output as it comes."),
    click.option("-v", "--verbose", is_flag=True, help="Show every result and message of a plan."),
    click.option("-p", "--password", **_REFUSED),
    click.option("--sudo-password", **_REFUSED),
)

environment_option = click.option(
    "--env-var", "variables", multiple=True, metavar="NAME=VALUE", help="Set an environment variable."
)
parameters_option = click.option("--params", metavar="JSON", help="The parameters as an object; @FILE or -.")


def host_options(command: F) -> F:
    command = common_options(command)
    for decorate in reversed(_OPTIONS):
        command = decorate(command)
    return command


def host_selection(flags: dict[str, Any]) -> HostSelection:
    if invocation().sandbox:
        raise StackdeckError("--sandbox can't be used with `hosts`, which runs on real hosts")
    options = {name: flags[name.replace("-", "_")] for name in _TRANSPORT_FLAGS}
    if flags["accept_new_host_keys"]:
        options["host-key-check"] = "accept-new"
    if key := flags["private_key"]:
        options["private-key"] = str((invocation().cwd / key.expanduser()).absolute())
    for name, question in ("password", "Password to log in with:"), ("sudo-password", "Password for sudo:"):
        if flags[f"{name.replace('-', '_')}_prompt"]:
            if not is_interactive():
                raise StackdeckError(f"--{name}-prompt needs a terminal to ask on")
            options[name] = ask(question, hidden=True)
    return HostSelection(
        invocation().cwd,
        [word for each in flags["targets"] for word in read_argument(each).split()],
        flags["project"],
        flags["inventoryfile"],
        [Path(each) for each in flags["modulepath"].split(os.pathsep) if each],
        flags["concurrency"],
        flags["transport"],
        {name: value for name, value in options.items() if value is not None},
    )


def read_argument(argument: str) -> str:
    """Return the argument's text: a file's content for `@FILE`, and stdin for `-`."""
    try:
        if argument.startswith("@"):
            return (invocation().cwd / argument[1:]).read_text()
        return sys.stdin.read() if argument == "-" else argument
    except (OSError, UnicodeDecodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "it is not text"
        raise StackdeckError(f"can't read {argument.removeprefix('@')}: {why}") from None


def parse_pairs(words: Sequence[str]) -> dict[str, str]:
    """Parse NAME=VALUE arguments. The error doesn't quote one, since it may be a secret."""
    for position, word in enumerate(words, 1):
        if "=" not in word[1:]:
            raise click.UsageError(f"Argument {position} is not in the form NAME=VALUE.")
    return dict(word.split("=", 1) for word in words)


def parse_parameters(words: Sequence[str], params: str | None) -> tuple[dict[str, str], Props]:
    if params is None:
        return parse_pairs(words), {}
    if words:
        raise click.UsageError("Give the parameters either as NAME=VALUE or with --params.")
    try:
        given = json.loads(read_argument(params))
    except json.JSONDecodeError as error:
        raise click.UsageError(f"--params is not valid JSON: {error.msg}, on line {error.lineno}.") from None
    if not isinstance(given, dict):
        raise click.UsageError("--params must be a JSON object.")
    return {}, given
