"""Reads a YAML program for what its host doesn't report: the line of each resource, and the files that it reads."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from engine.model.diagnostic import Diagnostic, Severity
from engine.programs.errors import error_at
from engine.programs.located import Declaring, set_only_frame
from engine.programs.runner import ProgramRun
from engine.support.sources import current_digests, is_code
from engine.support.toolchains import YAML_FILES, entry_file

_READERS = ("fn::readfile", "fn::filebase64", "fn::filebase64sha256")
_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}")
_COMPILED = (".cue", ".jsonnet", ".libsonnet", ".dhall", ".pkl", ".ncl", ".nix", ".star", ".k")
_MAX_DEPTH = 20


class _NotConstantError(Exception):
    """The value is secret, or is known only while the program runs."""


class Template:
    """The digests are taken before the host reads the files, so that a save in between shows as a change."""

    def __init__(self, run: ProgramRun) -> None:
        self._run = run
        folder, compiler = run.program.folder, str(run.program.options.get("compiler", ""))
        self._file = entry_file("yaml", folder)
        self.warnings: list[Diagnostic] = []
        self.sources = current_digests((str(folder / name) for name in YAML_FILES), folder)
        self._top = {} if compiler else _fields(_compose(self._file))
        self._lines = {
            _identity(_text(_fields(node).get("type")), _text(_fields(node).get("name")) or key.value): (
                key.start_mark.line + 1
            )
            for key, node in _entries(self._top.get("resources"))
        }
        calls = list(_calls(list(self._top.values())))
        self.secrets = [text for name, node in calls if name == "fn::secret" and (text := _text(node))]
        """Those that are written out, and so may be in a line that an error quotes."""
        read = [path for name, node in calls if name in _READERS and (path := self._path(node))]
        self.sources |= current_digests([*read, *_found_files(folder, compiler)], folder)

    def locate(self, request: Declaring) -> None:
        """Replace the host's own stack trace. With one frame, a resource is known not to be inside a callback."""
        set_only_frame(request, self._file, self._lines.get(_identity(request.type, request.name), 0))

    def _path(self, node: yaml.Node) -> str:
        try:
            return os.path.normpath(self._run.program.folder / self._constant(node, 0))
        except _NotConstantError:
            warning = error_at(
                self._run.program,
                "a change to this file won't start a preview or end an approval: its path is secret or computed",
                [(str(self._file), node.start_mark.line + 1, "")],
                "Build the path from text, variables and config that is not secret.",
            )
            self.warnings.append(replace(warning, severity=Severity.WARNING, frames=()))
            return ""

    def _constant(self, node: yaml.Node | None, depth: int) -> str:
        if depth < _MAX_DEPTH and isinstance(node, yaml.ScalarNode):
            return _REFERENCE.sub(
                lambda found: self._named(found[1], depth + 1) if found[1] else "$", node.value
            )
        match getattr(_fields(node).get("fn::join"), "value", None):
            case [separator, yaml.SequenceNode(value=parts)] if depth < _MAX_DEPTH:
                between = self._constant(separator, depth + 1)
                return between.join(self._constant(part, depth + 1) for part in parts)
        raise _NotConstantError

    def _named(self, name: str, depth: int) -> str:
        run, program = self._run, self._run.program
        built_in = {
            "pulumi.cwd": str(program.folder),
            "pulumi.rootDirectory": str(program.root),
            "pulumi.project": program.project,
            "pulumi.stack": run.stack,
            "pulumi.organization": run.organization,
        }
        if name in built_in:
            return built_in[name]
        if variable := _child(self._top.get("variables"), name):
            return self._constant(variable, depth)
        key = name if ":" in name else f"{program.project}:{name}"
        declared = _fields(
            _child(self._top.get("configuration"), name) or _child(self._top.get("config"), name)
        )
        if key in run.secret_keys or _text(declared.get("secret")) == "true":
            raise _NotConstantError
        return run.config[key] if key in run.config else self._constant(declared.get("default"), depth)


def _identity(type_: str, name: str) -> tuple[str, str]:
    """Only a type's last part is compared, since a program may shorten the rest."""
    return type_.rpartition(":")[2].lower(), name


def _compose(file: Path) -> yaml.Node | None:
    """None for a file that can't be read, which the host reports."""
    with suppress(OSError, yaml.YAMLError):
        node: yaml.Node | None = next(yaml.compose_all(file.read_bytes(), yaml.CSafeLoader), None)
        return node
    return None


def _entries(node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
    entries = node.value if isinstance(node, yaml.MappingNode) else []
    return [(key, value) for key, value in entries if isinstance(key, yaml.ScalarNode)]


def _fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    """By lower-case key, since the host takes its own keywords in any case."""
    return {key.value.lower(): value for key, value in _entries(node)}


def _child(node: yaml.Node | None, name: str) -> yaml.Node | None:
    return next((value for key, value in _entries(node) if key.value == name), None)


def _text(node: yaml.Node | None) -> str:
    return str(node.value) if isinstance(node, yaml.ScalarNode) else ""


def _calls(nodes: list[yaml.Node]) -> Iterator[tuple[str, yaml.Node]]:
    """Yield the name and the argument of each built-in function."""
    seen: set[yaml.Node] = set()
    while nodes:
        if (node := nodes.pop()) not in seen:
            seen.add(node)
            nodes += (
                node.value if isinstance(node, yaml.SequenceNode) else [each for _, each in _entries(node)]
            )
            yield from (entry for entry in _fields(node).items() if entry[0].startswith("fn::"))


def _found_files(folder: Path, compiler: str) -> Iterator[str]:
    """Yield the package declarations, which the host looks for at any depth, and what a compiler may read."""
    yield f"{folder}/sdks/"
    with suppress(ValueError):
        named = (os.path.normpath(folder / word) for word in shlex.split(compiler))
        yield from filter(os.path.isfile, named)
    for parent, children, names in os.walk(folder):
        children[:] = [name for name in children if not name.startswith(".") and name != "node_modules"]
        for path in (Path(parent, name) for name in names):
            if compiler and path.suffix in _COMPILED:
                yield from (str(path), f"{parent}/*{path.suffix}")
            elif (compiler and is_code(path.name)) or _declares_package(path):
                yield str(path)


def _declares_package(path: Path) -> bool:
    try:
        return path.suffix == ".yaml" and path.is_file() and b"packageDeclarationVersion" in path.read_bytes()
    except OSError:
        return False
