"""Finds a Go program's source files with `go list`."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from engine.support.processes import run_tool
from engine.support.sources import current_digests
from engine.support.toolchains import nearest

_FILES = ("GoFiles", "CgoFiles", "IgnoredGoFiles", "InvalidGoFiles", "CFiles", "CXXFiles", "HFiles", "SFiles")
_FIELDS = ("Dir", "Name", "DepOnly", "Standard", "Module", "EmbedPatterns", "EmbedFiles", *_FILES)
# A running binary doesn't report the files that it reads, so literal file names are taken from the source.
_READ = re.compile(r'\b(?:os|ioutil)\.(?:ReadFile|Open)\("([^"\\]+)"\)')
_LISTED = re.compile(r'\b(?:os|ioutil)\.ReadDir\("([^"\\]+)"\)')
_WRITTEN = re.compile(r'\b(?:os|ioutil)\.(?:WriteFile|Create)\("([^"\\]+)"')

Package = dict[str, Any]


async def own_packages(
    go: Path, flags: list[str], folder: Path, environment: Mapping[str, str]
) -> list[Package]:
    """List the packages of the main module, its workspace and its local replacements. The build reports errors."""
    command = [str(go), "list", *flags, "-e", "-deps", f"-json={','.join(_FIELDS)}", "."]
    listed = (await run_tool(command, folder, environment)).output
    packages = json.loads("[" + listed.replace("\n}\n{", "\n},{") + "]")
    return [each for each in packages if "Dir" in each and not each.get("Standard") and _is_own(each)]


def _is_own(package: Package) -> bool:
    module = package.get("Module", {})
    return "Version" not in module.get("Replace", module)


def sources_of(packages: list[Package], folder: Path) -> dict[str, str]:
    paths = [folder / "*.go", folder / "go.mod"]
    found = filter(None, (nearest(folder, name) for name in ("go.mod", "go.work", "vendor/modules.txt")))
    manifests = [*found, *(Path(path) for each in packages if (path := each.get("Module", {}).get("GoMod")))]
    paths += [*manifests, *(path.with_name("go.sum") for path in manifests if path.name == "go.mod")]
    names = [*map(str, paths), *(path for package in packages for path in _files(package, folder))]
    return current_digests(names, folder)


def _files(package: Package, working: Path) -> Iterator[str]:
    folder = Path(package["Dir"])
    code = [folder / name for kind in _FILES for name in package.get(kind, ())]
    embedded = [folder / name for name in package.get("EmbedFiles", ())]
    yield from map(str, [folder / "*.go", *code, *embedded])
    for pattern in (each.removeprefix("all:") for each in package.get("EmbedPatterns", ())):
        yield str(folder / pattern)
    for path in embedded:
        yield from (f"{parent}/" for parent in path.parents if folder in parent.parents)
    text = "".join(path.read_text(errors="replace") for path in code if path.is_file())
    yield from (str(working / name) for name in {*_READ.findall(text)} - {*_WRITTEN.findall(text)})
    yield from (f"{working / name}/" for name in _LISTED.findall(text))
