"""Finds the files and environment variables that a Bicep file is compiled from.

The compiler lists them only over JSON-RPC, which conda-forge's build lacks, so they are searched for in the text.
A match in a comment only adds a source that isn't needed.
"""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from engine.support.sources import digest

_GAP = r"(?:\s|/\*(?s:.*?)\*/|//.*\n)*+"
_STRING = r"'((?:\\.|\$(?!\{)|[^'\\$\n])*)'"
_DECLARED = re.compile(rf"\b(?:module\b{_GAP}\w+|from|using|extends|extension){_GAP}{_STRING}")
_CALLED = re.compile(
    r"\b(load(?:TextContent|FileAsBase64|JsonContent|YamlContent|DirectoryFileInfo)|readEnvironmentVariable)"
    rf"{_GAP}\({_GAP}(?:{_STRING})?"
)
_CONFIG = "bicepconfig.json"


@dataclass(slots=True)
class Sources:
    files: dict[str, str] = field(default_factory=dict)
    """Digests by absolute path. A file that is not there has an empty one."""
    variables: dict[str, str | None] = field(default_factory=dict)
    is_complete: bool = True
    """False if a path or a variable's name is computed."""


def sources_of(entry: Path) -> Sources:
    """Each digest is taken before the file is read, so a save in between shows as a change. It blocks."""
    found, todo, seen = Sources(), [entry], set()

    def add(path: Path, ending: str = "") -> str:
        name = os.path.normpath(path) + ending
        if name not in found.files:
            found.files[name] = digest(name)
        return found.files[name]

    while todo:
        path = Path(os.path.normpath(todo.pop()))
        if not add(path) or path.suffix not in (".bicep", ".bicepparam") or path in seen:
            continue
        seen.add(path)
        for folder in path.parents:
            if add(folder / _CONFIG):
                break
        text = _text_of(path)
        # A colon marks a module in a registry.
        todo += [path.parent / _unescaped(each) for each in _DECLARED.findall(text) if ":" not in each]
        for function, argument in _CALLED.findall(text):
            if not argument:
                found.is_complete = False
                for each in re.findall(_STRING, text):
                    if os.path.isfile(named := path.parent / _unescaped(each)):  # noqa: PTH113
                        add(named)
            elif function == "readEnvironmentVariable":
                found.variables[argument] = os.environ.get(argument)
            else:
                add(path.parent / _unescaped(argument), "/" if function == "loadDirectoryFileInfo" else "")
    return found


def _text_of(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError:
        return ""
    return data.decode(json.detect_encoding(data), errors="replace")


def _unescaped(text: str) -> str:
    return re.sub(r"\\(['$\\])", r"\1", text)
