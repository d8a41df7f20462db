"""Reads the settings that are needed to start a project's Node.js program."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.programs.errors import check_options, no_program
from engine.programs.runner import Program
from engine.support.sources import current_digests
from engine.support.toolchains import (
    LOCK_FILES,
    entry_file,
    nearest,
    node_sdk,
    package_manager,
    package_manifest,
    require_tool,
)

CHILD = Path(__file__).resolve().with_name("child")

_OPTIONS = {"typescript": bool, "tsconfig": str, "nodeargs": str, "packagemanager": str, "production": bool}
_BUN_OPTIONS = {"packagemanager": str, "production": bool}
# Bun reads these by itself when it starts.
_BUN_FILES = (
    "bunfig.toml",
    ".env",
    ".env.local",
    *(f".env.{mode}{end}" for mode in ("development", "production", "test") for end in ("", ".local")),
)


@dataclass(frozen=True, slots=True)
class NodeProject:
    """A spare process or a type check can be reused only for an equal `NodeProject`."""

    program: Program
    node: Path
    arguments: tuple[str, ...]
    sdk: Path
    entry: Path
    manager: str
    is_module: bool
    typescript: bool
    tsconfig: str
    manifests: dict[str, str]
    """The digests of package.json, the tsconfig and the lock files, by absolute path."""
    installed: tuple[int, ...]
    """Changes when a package is installed."""


def read_project(program: Program) -> NodeProject:
    is_bun = program.runtime == "bun"
    check_options(program, _BUN_OPTIONS if is_bun else _OPTIONS)
    options, folder = program.options, program.folder
    if is_bun:
        if options.get("packagemanager", "bun") not in ("auto", "bun"):
            raise StackdeckError("with the runtime bun, `packagemanager` in Pulumi.yaml can only be bun")
        # Bun compiles TypeScript itself, and would otherwise download a package that is missing.
        options = {"packagemanager": "bun", "typescript": False, "nodeargs": "--no-install"}
    try:
        arguments = tuple(shlex.split(str(options.get("nodeargs", ""))))
    except ValueError as error:
        raise StackdeckError(f"`nodeargs` in Pulumi.yaml can't be read: {str(error).lower()}") from None
    if not (entry := entry_file("nodejs", program.main)).is_file():
        raise no_program(entry, program.root)
    tsconfig = str(options.get("tsconfig", ""))
    if tsconfig and not (folder / tsconfig).is_file():
        raise StackdeckError(f'the tsconfig "{tsconfig}" that Pulumi.yaml names doesn\'t exist')
    tsconfig = tsconfig or "tsconfig.json"

    manifest = nearest(folder, "package.json")
    found = filter(None, [manifest, *(nearest(folder, name) for name in LOCK_FILES)])
    settings = ["package.json", tsconfig, *(_BUN_FILES if is_bun else ())]
    manifests = map(str, [*(folder / name for name in settings), *found])
    # Each package manager rewrites one of these files in node_modules when it installs.
    marks = ("", ".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
    stores = (each / "node_modules" / name for each in (folder, *folder.parents) for name in marks)
    return NodeProject(
        program=program,
        manager=package_manager(folder, options),
        node=require_tool("bun" if is_bun else "node"),
        arguments=arguments,
        sdk=node_sdk(folder, options),
        entry=entry,
        is_module=manifest is not None and package_manifest(manifest.parent).get("type") == "module",
        typescript=bool(options.get("typescript", True)),
        tsconfig=tsconfig,
        manifests=current_digests(map(os.path.normpath, manifests), folder),
        installed=tuple(path.stat().st_mtime_ns for path in stores if path.exists()),
    )
