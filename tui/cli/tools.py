"""`tools install`."""

from pathlib import Path

import click

from engine.api.local import TOOLS, install_tools
from tui.cli.options import general_options
from tui.cli.terminal import say


@click.group()
def tools() -> None:
    """Manage the programs that Stackdeck downloads, such as helm and the sandbox's servers."""


@tools.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, type=click.Choice(list(TOOLS)))
@general_options
def install(folder: Path, names: tuple[str, ...]) -> None:
    """Put the named programs, or all of them, into FOLDER, for use as STACKDECK_TOOLS."""

    def announce(label: str, done: int, total: int | None) -> None:
        if total is None:
            say(label)

    install_tools(folder, announce, names)
