"""The runtime option `typechecker`. It runs before an update's first write, and never for a preview."""

import hashlib
import json
import os
import re
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.programs.errors import compiler_errors
from engine.programs.runner import Program
from engine.support.home import stackdeck_home
from engine.support.processes import run_tool

_MYPY_ERROR = re.compile(r"^(.+?):(\d+)(?::\d+)*: error: (.*)$", re.MULTILINE)


async def check_types(program: Program, python: Path) -> None:
    """Run the checker that Pulumi.yaml names, from the program's own environment, and raise its errors."""
    checker = program.options.get("typechecker")
    if not checker:
        return
    environment = {**os.environ, "PATH": os.pathsep.join([str(python.parent), *os.get_exec_path()])}
    if checker == "mypy":
        # In the project, the cache would change a folder that the plan has hashed.
        environment.setdefault("MYPY_CACHE_DIR", str(_cache_folder(program)))
        own = re.escape(os.path.relpath(python.parent.parent, program.folder))
        arguments = ["--no-pretty", "--no-color-output", "--exclude", f"^{own}/", "."]
    else:
        arguments = ["--outputjson", "--pythonpath", str(python), "."]
    done = await run_tool([python, "-m", str(checker), *arguments], program.folder, environment)
    if not done.status:
        return
    found = _mypy_errors(done.output) if checker == "mypy" else _pyright_errors(done.output)
    errors = compiler_errors(
        program, ((str(program.folder / path), line, text) for path, line, text in found)
    )
    if errors:
        others = "".join(f"{each.headline}\n" for each in errors[1:])
        raise StackdeckError(
            errors[0].message,
            hint=f"{others}An update doesn't start on a type error. Nothing was changed.",
            location=errors[0].location,
        )
    if f"No module named {checker}" in done.errors:
        raise StackdeckError(
            f"Pulumi.yaml asks for the typechecker {checker}, which is not installed for {python}",
            hint="Add it to the project's requirements and install them. Nothing was changed.",
        )
    said = (done.errors.strip() or done.output.strip()).partition("\n")[0]
    raise StackdeckError(f"{checker} failed: {said or f'status {done.status}'}", hint="Nothing was changed.")


def _cache_folder(program: Program) -> Path:
    parent = stackdeck_home() / "cache/mypy"
    try:
        # Private, because the cache may hold any constant of the program.
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return Path(os.devnull)
    return parent / hashlib.sha256(os.fsencode(program.folder)).hexdigest()[:24]


def _mypy_errors(output: str) -> list[tuple[str, int, str]]:
    return [(path, int(line), text) for path, line, text in _MYPY_ERROR.findall(output)]


def _pyright_errors(output: str) -> list[tuple[str, int, str]]:
    try:
        # Its launcher may print a notice first.
        report, _ = json.JSONDecoder().raw_decode(output, output.index('{\n    "version"'))
    except ValueError:
        return []
    return [
        (each["file"], each["range"]["start"]["line"] + 1, each["message"].partition("\n")[0])
        for each in report["generalDiagnostics"]
        if each["severity"] == "error" and "range" in each
    ]
