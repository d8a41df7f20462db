"""Plugins that are a folder: one that holds the executable, or Python code with a PulumiPlugin.yaml."""

import os
from collections.abc import Iterator
from pathlib import Path

import yaml

from engine.model.errors import StackdeckError
from engine.providers.plugins.cache import MANIFEST, program_name


def in_folder(name: str, folder: Path) -> Path:
    """Return the executable or the manifest of a plugin that Pulumi.yaml places in `folder`."""
    for program in folder / program_name(name), folder / MANIFEST:
        if program.is_file():
            return program
    raise StackdeckError(
        f"the plugin {name} has neither {program_name(name)} nor {MANIFEST} in {folder}",
        hint="Build it, or correct its path in Pulumi.yaml.",
    )


def source_command(name: str, manifest: Path) -> list[str | Path]:
    """Return the command that runs a plugin's source in the plugin's own virtual environment."""
    folder, (runtime, options) = manifest.parent, _runtime(manifest)
    if runtime != "python" or not (folder / "__main__.py").is_file():
        what = (
            "a Python package without __main__.py" if runtime == "python" else f'source code for "{runtime}"'
        )
        raise StackdeckError(
            f"the plugin {name} is {what}, which is not supported",
            hint=f"Put a {program_name(name)} that runs it into {folder}.",
        )
    names = [str(options["virtualenv"])] if options.get("virtualenv") else ["venv", ".venv"]
    for python in (folder / each / "bin/python" for each in names):
        if python.exists():
            return [python, "-u", "-B", folder]
    raise StackdeckError(
        f"the plugin {name} has no virtual environment",
        hint=f"In {folder}, run `python3 -m venv {names[0]} && {names[0]}/bin/pip install -r requirements.txt`.",
    )


def source_files(manifest: Path) -> Iterator[Path]:
    """List the plugin's own Python files, so that an edit of one restarts it."""
    for folder, inner, files in os.walk(manifest.parent):
        is_environment = "pyvenv.cfg" in files
        inner[:] = [] if is_environment else [each for each in inner if not each.startswith(".")]
        yield from (Path(folder, each) for each in files if each.endswith(".py"))


def _runtime(manifest: Path) -> tuple[str, dict[str, object]]:
    try:
        runtime = yaml.safe_load(manifest.read_bytes())["runtime"]
        if isinstance(runtime, str):
            return runtime, {}
        return str(runtime["name"]), dict(runtime.get("options") or {})
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        raise StackdeckError(
            f"{manifest} names no runtime", hint="Add a line like `runtime: python`."
        ) from None
