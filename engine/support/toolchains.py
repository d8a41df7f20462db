"""The tools and files of each language: what runs a project, what installs its packages, and where it starts."""

import json
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.model.errors import StackdeckError

# The tool's name, and the commands that install it on macOS and on Debian or Ubuntu.
_NODE = "Node.js", "brew install node", "sudo apt install nodejs npm"
_TOOLS = {
    "node": _NODE,
    "npm": _NODE,
    "pnpm": ("pnpm", *["npm install --global pnpm"] * 2),
    "yarn": ("Yarn", *["npm install --global yarn"] * 2),
    "go": ("Go", "brew install go", "sudo apt install golang-go"),
    "dotnet": ("the .NET SDK", "brew install dotnet", "sudo apt install dotnet-sdk-8.0"),
    "bun": ("Bun", "brew install oven-sh/bun/bun", "npm install --global bun"),
    "java": ("Java", "brew install openjdk", "sudo apt install default-jdk"),
    "mvn": ("Maven", "brew install maven", "sudo apt install maven"),
    "gradle": ("Gradle", "brew install gradle", "sdk install gradle"),
    "git": ("Git", "brew install git", "sudo apt install git"),
    "uv": ("uv", *["pipx install uv"] * 2),
    "poetry": ("Poetry", *["pipx install poetry"] * 2),
}

QUIET_DOTNET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
    "DOTNET_NOLOGO": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
}
LOCK_FILES = {
    "yarn.lock": "yarn",
    "pnpm-lock.yaml": "pnpm",
    "package-lock.json": "npm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
JAVASCRIPT_RUNTIMES = ("nodejs", "bun")
YAML_FILES = ("Main.json", "Main.yaml", "Pulumi.yaml")
"""A YAML program is the first of these that exists."""


def require_tool(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found).absolute()
    title, on_macos, on_linux = _TOOLS[name]
    raise StackdeckError(
        f"this needs {title}, and `{name}` is not on PATH",
        hint=f"Install it, for example with `{on_macos if sys.platform == 'darwin' else on_linux}`.",
    )


def nearest(folder: Path, name: str) -> Path | None:
    """Find `name` in `folder` or its nearest ancestor."""
    return next((each / name for each in (folder, *folder.parents) if (each / name).exists()), None)


def package_manifest(folder: Path) -> dict[str, Any]:
    """Read package.json. A missing or malformed one is empty, since Node.js reports that better."""
    try:
        found = json.loads((folder / "package.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def package_manager(folder: Path, options: Mapping[str, object]) -> str:
    """Return the package manager from Pulumi.yaml, else from the nearest lock file or `packageManager` field."""
    named = options.get("packagemanager", "auto")
    if named not in ("auto", *LOCK_FILES.values()):
        raise StackdeckError(
            f'the package manager "{named}" is not supported', hint="Use npm, pnpm, yarn or bun."
        )
    if named != "auto":
        return str(named)
    for each in folder, *folder.parents:
        declared = str(package_manifest(each).get("packageManager")).partition("@")[0]
        for lock, manager in LOCK_FILES.items():
            if declared == manager or (declared not in LOCK_FILES.values() and (each / lock).exists()):
                return manager
    return "npm"


def node_sdk(folder: Path, options: Mapping[str, object]) -> Path:
    """The @pulumi/pulumi that a program in `folder` gets, which a workspace may have hoisted."""
    if found := nearest(folder.resolve(), "node_modules/@pulumi/pulumi/package.json"):
        return found.parent.resolve()
    if nearest(folder, ".pnp.cjs"):
        raise StackdeckError(
            "Yarn's Plug'n'Play is not supported",
            hint="Run `yarn config set nodeLinker node-modules`, and then `yarn install`.",
        )
    manifest = nearest(folder, "package.json")
    is_listed = manifest and "@pulumi/pulumi" in json.dumps(package_manifest(manifest.parent))
    action = "install" if is_listed else "add @pulumi/pulumi"
    raise StackdeckError(
        "the Pulumi SDK, @pulumi/pulumi, is not installed for this project",
        hint=f"Install it with `{package_manager(folder, options)} {action}`.",
    )


def entry_file(runtime: str, main: Path) -> Path:
    """The file in which the program starts, or the one to create."""
    if runtime == "yaml":
        files = [(main.parent if main.is_file() else main) / name for name in YAML_FILES]
        return next(filter(Path.is_file, files), files[1])
    if main.is_file() or (main.suffix and not main.is_dir()):
        return main if not main.suffix.endswith("proj") else entry_file(runtime, main.parent)
    if runtime in JAVASCRIPT_RUNTIMES:
        manifest = nearest(main, "package.json")
        named = [manifest.parent / name for name in _named_entries(manifest.parent)] if manifest else []
        named = [each for path in named for each in (path, path / "index.js", path / "index.ts")]
        indexes = [main / f"index.{ending}" for ending in ("js", "mjs", "ts", "mts")]
        return next(filter(Path.is_file, [*named, *indexes]), main / "index.ts")
    usual, patterns = {
        "go": ("main.go", ["*.go"]),
        "dotnet": ("Program.cs", ["*.cs", "*.fs", "*.vb"]),
        "java": ("src/main/java/App.java", [f"src/main/**/{name}.java" for name in ("App", "Main", "*")]),
    }.get(runtime, ("__main__.py", []))
    others = (
        path for each in patterns for path in sorted(main.glob(each)) if not path.stem.endswith("_test")
    )
    return main / usual if (main / usual).exists() else next(others, main / usual)


def _named_entries(folder: Path) -> list[str]:
    manifest = package_manifest(folder)
    named = manifest.get("exports", manifest.get("main"))
    named = named.get(".") if isinstance(named, dict) else named
    found = (
        [named.get(key) for key in ("default", "require", "import")] if isinstance(named, dict) else [named]
    )
    return [each for each in found if isinstance(each, str)]
