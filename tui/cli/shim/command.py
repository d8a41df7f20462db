"""`shim`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import click

from engine.api.local import write_atomically
from engine.model.errors import StackdeckError
from tui.cli.options import general_options
from tui.cli.terminal import say

_HEADER = b"#!/bin/sh\n# Written by `stackdeck shim`. It runs Stackdeck in the place of Pulumi.\n"


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), metavar="DIR")
@general_options
def shim(folder: Path) -> None:
    """Write a `pulumi` program into DIR that runs Stackdeck.

    With DIR first on PATH, scripts, the Automation API and pulumi/actions use it. To undo that, delete the file.
    """
    file = folder.resolve() / "pulumi"
    if os.path.lexists(file) and not _is_ours(file):
        raise StackdeckError(
            f"{file} exists, and is not Stackdeck's shim", hint="Choose another folder. Nothing was written."
        )
    start = f'exec {shlex.quote(sys.executable)} -P -m tui.cli.shim "$@"\n'
    write_atomically(file, _HEADER + os.fsencode(start), mode=0o777)
    say(f"Wrote {file}.")
    found = shutil.which("pulumi")
    if not found or not file.samefile(found):
        say(f'To use it: export PATH={shlex.quote(str(file.parent))}:"$PATH"')


def _is_ours(file: Path) -> bool:
    if file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(len(_HEADER)) == _HEADER
