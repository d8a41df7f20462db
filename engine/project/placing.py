"""Puts generated code into a project's Python program, without overwriting the user's code."""

import keyword
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.project.project import Project
from engine.support.files import write_atomically


@dataclass(frozen=True, slots=True)
class Placement:
    file: Path
    code: bytes
    entry: Path
    addition: bytes
    """What goes at the end of the entry file, so that it imports the code."""

    def write(self) -> None:
        if _content(self.file) != self.code:
            write_atomically(self.file, self.code)
        if self.addition:
            write_atomically(self.entry, _content(self.entry) + self.addition)


def python_entry(project: Project, purpose: str) -> Path:
    """The file that the program starts in, whether or not it exists."""
    if project.runtime != "python":
        raise StackdeckError(
            f"{purpose} writes Python, and this project's runtime is {project.runtime}",
            hint="`stackdeck new python` makes a project for it.",
        )
    return project.main if project.main.suffix == ".py" else project.main / "__main__.py"


def place(entry: Path, code: str, module: str, *, may_be_entry: bool) -> Placement:
    """Choose where the code goes: the entry file if that is blank, else a module beside it. It is idempotent."""
    data, own = code.encode(), _content(entry)
    file = entry.with_name(f"{module}.py")
    if (may_be_entry or file == entry) and (own == data or not own.strip()):
        return Placement(entry, data, entry, b"")
    another = "Choose another file with --out NAME.py."
    if not (module.isascii() and module.isidentifier()) or keyword.iskeyword(module):
        raise StackdeckError(f"Python can't import a file called {file.name}", hint=another)
    if module in ("pulumi", *sys.stdlib_module_names) or (entry.parent / module / "__init__.py").exists():
        raise StackdeckError(f"Python has a module called {module} already", hint=another)
    if (present := _content(file)).strip() and present != data:
        raise StackdeckError(f"{file.name} exists already, and is not overwritten", hint=another)
    if re.search(rf"^import {module}\b".encode(), own, re.MULTILINE):
        return Placement(file, data, entry, b"")
    newline = b"\r\n" if b"\r\n" in own else b"\n"
    gap = newline if own else b""
    if own and not own.endswith(b"\n"):
        gap += newline
    return Placement(file, data, entry, gap + f"import {module}".encode() + newline)


def _content(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise StackdeckError(f"{file.name} can't be read: {error.strerror}") from None
