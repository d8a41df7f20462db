"""Finds the Python interpreter for a project's program."""

import functools
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from engine.model.errors import StackdeckError

if TYPE_CHECKING:
    from engine.programs.runner import Program

_INSTALL = {
    "pip": "python3 -m venv {0} && {0}/bin/pip install -r requirements.txt",
    "uv": "uv sync",
    "poetry": "poetry install",
}


def find_interpreter(program: "Program") -> Path:
    return interpreter_of(program.root, program.options)


def interpreter_of(root: Path, options: Mapping[str, object]) -> Path:
    """Use the environment that Pulumi.yaml names, else the project's `venv` or `.venv`, else Stackdeck's own."""
    if unknown := options.keys() - {"virtualenv", "toolchain", "typechecker"}:
        raise StackdeckError(f'the runtime option "{min(unknown)}" in Pulumi.yaml is not supported')
    if (checker := options.get("typechecker")) and checker not in ("mypy", "pyright"):
        raise StackdeckError(f'the typechecker "{checker}" is not supported', hint="Use mypy or pyright.")
    toolchain = str(options.get("toolchain") or "pip")
    if toolchain not in _INSTALL:
        raise StackdeckError(f'the toolchain "{toolchain}" is not supported', hint="Use pip, uv or poetry.")
    if toolchain == "poetry":
        if not _poetry_interpreter(root).is_file():
            _poetry_interpreter.cache_clear()
        return _poetry_interpreter(root)

    named = str(options.get("virtualenv") or "")
    if named:
        folders = [root / named]
    elif toolchain == "uv":
        folders = [folder / ".venv" for folder in (root, *root.parents) if (folder / "uv.lock").exists()]
    else:
        folders = [root / "venv", root / ".venv"]
    for folder in folders:
        if (folder / "bin/python").exists():
            return folder / "bin/python"
        if (folder / "pyvenv.cfg").exists():
            raise StackdeckError(
                f"the virtual environment {folder} has no working bin/python",
                hint=f"Remove it, and recreate it with `{_INSTALL[toolchain].format(named or folder.name)}`.",
            )
    if named or toolchain == "uv":
        raise StackdeckError(
            f'the virtual environment "{named or ".venv"}" that Pulumi.yaml asks for doesn\'t exist',
            hint=f"Create it with `{_INSTALL[toolchain].format(named)}`.",
        )
    return Path(sys.executable)


@functools.cache
def _poetry_interpreter(root: Path) -> Path:
    """Ask Poetry for its interpreter. Cached, because that takes half a second."""
    from engine.support.attached import run_attached

    poetry = shutil.which("poetry")
    if poetry is None:
        raise StackdeckError("Pulumi.yaml asks for poetry, which is not on PATH")
    answer = run_attached([poetry, "env", "info", "--executable"], os.environ, root)
    path = Path(answer.output.strip())
    if answer.status or not path.is_file():
        raise StackdeckError("poetry has no environment for this project", hint="Run `poetry install`.")
    return path
