"""Finds the files that a Go program is built from, with `go list`. The methods of `Listing` block."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.programs.go.settings import Settings, words
from engine.support.processes import run_tool
from engine.support.sources import current_digests, digest, file_stamp
from engine.support.toolchains import nearest

_COMPILED = (
    *("GoFiles", "CgoFiles", "IgnoredGoFiles", "InvalidGoFiles", "CFiles", "CXXFiles", "HFiles", "SFiles"),
    *("MFiles", "FFiles", "SwigFiles", "SwigCXXFiles", "SysoFiles"),
)
_FIELDS = ("Dir", "Name", "DepOnly", "Standard", "Module", "EmbedPatterns", "EmbedFiles", *_COMPILED)
_BUILD_FILE = re.compile(
    r"[^._].*(?<!_test(?=\.go$))\.(go|c|cc|cpp|cxx|m|h|hh|hpp|hxx|f|F|for|f90|s|S|sx|swig|swigcxx|syso|pgo)"
)
# All that comes before the first declaration: build constraints, the package clause and the imports.
_HEADER = re.compile(rb'(?://[^\n]*|/\*.*?\*/|"[^"\n]*"|`[^`]*`|(?!(?:func|type|var|const)\b)\w+|\W)*+', re.S)
_EMBED = re.compile(rb"//go:embed.*")
# Python's patterns differ from Go's in these.
_CLASS_OR_ESCAPE = re.compile(r"[\[\\][^/]*")
# A running binary doesn't report the files that it reads, so literal file names are taken from the source.
_READ = re.compile(r'\b(?:os|ioutil)\.(?:ReadFile|Open)\("([^"\\]+)"\)')
_LISTED = re.compile(r'\b(?:os|ioutil)\.ReadDir\("([^"\\]+)"\)')
_WRITTEN = re.compile(r'\b(?:os|ioutil)\.(?:WriteFile|Create)\("([^"\\]+)"')

Package = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Listing:
    own: list[Package]
    """The packages of the main module, its workspace and its local replacements."""
    manifests: list[str]
    dependencies: list[str]
    """The folders and files of the packages in the module cache or the vendor folder."""

    @property
    def is_command(self) -> bool:
        return all(each.get("Name") == "main" for each in self.own if not each.get("DepOnly"))

    def inputs(self, folder: Path) -> dict[str, str]:
        """Return the digests of the user's files that the build reads."""
        files = (path for package in self.own for path in _inputs_of(package))
        return current_digests([str(folder / "*.go"), *self.manifests, *files], folder)

    def read_when_run(self, folder: Path) -> dict[str, str]:
        """Return the digests of the files and folders that the program reads by a literal name."""
        names: list[str] = []
        for package in self.own:
            text = b"".join(map(_content, _files(package, _COMPILED))).decode(errors="replace")
            names += (str(folder / name) for name in {*_READ.findall(text)} - {*_WRITTEN.findall(text)})
            names += (f"{folder / name}/" for name in _LISTED.findall(text))
        return current_digests(names, folder)

    def layout(self) -> str:
        """Return a digest of all that decides what `go list` prints. Editing a declaration doesn't change it."""
        found = [
            *map(digest, self.manifests),
            *(each for package in self.own for each in _layout_of(package)),
        ]
        return hashlib.sha256(json.dumps([found, stamps(self.dependencies)]).encode()).hexdigest()


async def list_packages(settings: Settings) -> Listing:
    """List the program's packages, as far as they can be found. The build reports errors."""
    flags = [*settings.list_flags(), "-e", "-deps", f"-json={','.join(_FIELDS)}"]
    listed = (
        await run_tool([settings.go, "list", *flags, "."], settings.folder, settings.environment)
    ).output
    packages = json.loads("[" + listed.replace("\n}\n{", "\n},{") + "]")
    packages = [each for each in packages if "Dir" in each and not each.get("Standard")]
    own = [each for each in packages if _is_own(each)]
    dependencies = [
        path
        for each in packages
        if not _is_own(each)
        for path in (each["Dir"], *_files(each, (*_COMPILED, "EmbedFiles")))
    ]
    return Listing(own, _manifests(own, settings), dependencies)


def stamps(paths: Iterable[str]) -> list[str]:
    """Return, for each path, a text that changes with every write to it."""
    return [" ".join(map(str, file_stamp(path) or ())) for path in paths]


def _is_own(package: Package) -> bool:
    module = package.get("Module", {})
    return "Version" not in module.get("Replace", module)


def _manifests(own: list[Package], settings: Settings) -> list[str]:
    folder, workspace = settings.folder, settings.values.get("GOWORK", "")
    paths = [each for name in ("go.mod", "go.work", "vendor/modules.txt") if (each := nearest(folder, name))]
    paths += [Path(workspace)] if Path(workspace).is_absolute() else []
    paths += (Path(path) for each in own if (path := each.get("Module", {}).get("GoMod")))
    paths = list(dict.fromkeys(paths))
    # A local module takes part in selecting versions, even if none of its packages is imported.
    for path in paths:
        for word in words(os.fsdecode(_content(path))) if path.name != "modules.txt" else ():
            named = os.path.normpath(path.parent / word / "go.mod")
            if os.path.isfile(named) and Path(named) not in paths:  # noqa: PTH113
                paths.append(Path(named))
    paths += [path.with_name("go.sum") for path in paths if path.name == "go.mod"]
    return [str(path) for path in (folder / "go.mod", *paths)]


def _files(package: Package, kinds: Iterable[str]) -> list[str]:
    return [f"{package['Dir']}/{name}" for kind in kinds for name in package.get(kind, ())]


def _embed_patterns(package: Package) -> list[str]:
    return [each.removeprefix("all:") for each in package.get("EmbedPatterns", ())]


def _inputs_of(package: Package) -> Iterator[str]:
    folder, embedded = Path(package["Dir"]), _files(package, ["EmbedFiles"])
    yield from (str(folder / "*.go"), *_files(package, _COMPILED), *embedded)
    yield from (str(folder / pattern) for pattern in _embed_patterns(package))
    for path in embedded:
        yield from (f"{parent}/" for parent in Path(path).parents if folder in parent.parents)


def _layout_of(package: Package) -> Iterator[str]:
    folder = Path(package["Dir"])
    yield str(nearest(folder, "go.mod"))
    with suppress(OSError):
        for path in sorted(each for each in folder.iterdir() if _BUILD_FILE.fullmatch(each.name)):
            yield path.name
            yield _header(_content(path)) if path.suffix == ".go" else digest(str(path))
    for pattern in _embed_patterns(package):
        matches = glob.glob(_CLASS_OR_ESCAPE.sub("*", pattern), root_dir=folder, include_hidden=True)  # noqa: PTH207
        for name in sorted(matches):
            yield name
            yield from sorted(map(str, (folder / name).rglob("*")))


def _header(code: bytes) -> str:
    header = _HEADER.match(code)
    assert header
    return hashlib.sha256(b"\n".join([header[0], *_EMBED.findall(code)])).hexdigest()


def _content(path: str | Path) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes() if Path(path).is_file() else b""
    return b""
