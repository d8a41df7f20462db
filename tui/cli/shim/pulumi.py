"""Stackdeck's commands under the name `pulumi`. Light, since every client first asks for the version."""

import os
import re
from importlib import metadata

import click

from engine.model.errors import StackdeckError
from engine.model.pulumi_version import PULUMI_VERSION
from tui.cli.main import LazyGroup, run, stackdeck
from tui.cli.options import Invocation, common_options, general_options
from tui.cli.pulumi_flags import logging_flags

_ALIASES = {"update": "up", "pre": "preview", "down": "destroy", "dn": "destroy"}
_ONLY_DISPLAY = (
    "COLOR",
    "DIFF",
    "EMOJI",
    "LOGFLOW",
    "LOGTOSTDERR",
    "SUPPRESS_PERMALINK",
    "SUPPRESS_PROGRESS",
    "VERBOSE",
)
_SHORT_WITH_VALUE = re.compile(r"(-[sCcmptv])=(.*)", re.DOTALL)


@click.command()
@general_options
def version() -> None:
    """Show the release of Pulumi that the shim stands in for, and Stackdeck's own."""
    click.echo(f"v{PULUMI_VERSION}+stackdeck.{metadata.version('stackdeck').partition('+')[0]}")


class _PulumiGroup(LazyGroup):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name == "version":
            return version
        return super().get_command(ctx, _ALIASES.get(cmd_name, cmd_name))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Accept `-s=dev`, in which click would take the equals sign as part of the value."""
        end = args.index("--") if "--" in args else len(args)
        split = (
            found.groups() if (found := _SHORT_WITH_VALUE.fullmatch(each)) else [each] for each in args[:end]
        )
        return super().parse_args(ctx, [*(part for parts in split for part in parts), *args[end:]])


@click.group(cls=_PulumiGroup, commands=stackdeck.commands, context_settings=stackdeck.context_settings)
@common_options
@logging_flags
def pulumi() -> None:
    """Stackdeck, under Pulumi's name. `stackdeck shim` wrote this program."""
    if click.get_current_context().invoked_subcommand != "version":
        _refuse_flags_in_variables()


def _refuse_flags_in_variables() -> None:
    """Pulumi takes any flag from a variable. Ignoring one such as PULUMI_OPTION_TARGET would change the result."""
    for name, value in sorted(os.environ.items()):
        flag = name.removeprefix("PULUMI_OPTION_")
        if value and (name == "PULUMI_RUN_PROGRAM" or (flag != name and flag not in _ONLY_DISPLAY)):
            raise StackdeckError(
                f"the variable {name} is not supported",
                hint="Unset it, and give its flag on the command line.",
            )


def _reword(error: Exception) -> None:
    from tui.cli.shim.wording import add_client_words

    add_client_words(error)


def main() -> None:
    run(pulumi, Invocation(as_pulumi=True), _reword)
