"""Finds a module's plans, functions, classes, defined types, type aliases and templates, and parses each once."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.providers.hosts.puppet import datatypes
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.datatypes import DataType, Test, make_type, simple_type
from engine.providers.hosts.puppet.limits import MAX_CALLS, LimitError
from engine.providers.hosts.puppet.parser import parse_code, parse_template
from engine.providers.hosts.puppet.stdlib_types import STDLIB_TYPES
from engine.providers.hosts.puppet.values import is_number, located, suggestion

QUALIFIED_NAME = re.compile(r"[a-z][a-z0-9_]*(::[a-z][a-z0-9_]*)*")
_FOLDERS = {
    "plan": "plans",
    "function": "functions",
    "type": "types",
    "class": "manifests",
    "define": "manifests",
}
_HIERA = "Hiera is not supported"


class Sources(Protocol):
    def folder(self, name: str) -> Path | None:
        """The folder of a module."""

    def source(self, path: Path) -> tuple[bytes, str] | None:
        """A file's content and its name in messages, or None if there is no such file."""

    def has(self, path: Path) -> bool: ...


class Loader:
    def __init__(self, sources: Sources, project: Path, object_types: Mapping[str, Test]) -> None:
        self._sources, self._project, self._object_types = sources, project, object_types
        self._definitions: dict[tuple[str, str], s.Definition | None] = {}
        self._texts: dict[Path, tuple[str, Location] | None] = {}
        self._aliases: dict[str, DataType] = {}

    def find(self, kind: str, name: str) -> s.Definition | None:
        if (kind, name) not in self._definitions:
            self._definitions[kind, name] = self._load(kind, name)
        return self._definitions[kind, name]

    def _load(self, kind: str, name: str) -> s.Definition | None:
        module, *rest = name.split("::")
        if not (folder := self._sources.folder(module) if QUALIFIED_NAME.fullmatch(name) else None):
            return None
        if not (text := self._text(folder / _FOLDERS[kind] / f"{'/'.join(rest) or 'init'}.pp")):
            return None
        found = None
        for each in parse_code(*_as_code(*text)).statements:
            if not isinstance(each, s.Definition):
                raise StackdeckError("this file may hold only definitions", location=each.location)
            found = each if each.name == name else found
        if not found or _FOLDERS.get(found.kind) != _FOLDERS[kind]:
            raise StackdeckError(f"this file must define the {kind} {name}", location=text[1])
        takes_data = kind == found.kind == "class" and found.parameters
        if takes_data and any(self._sources.has(each / "hiera.yaml") for each in (folder, self._project)):
            raise StackdeckError(
                f"the class {name} may get its parameters from hiera.yaml, and {_HIERA}",
                hint="Give them as defaults or in the declaration, and remove hiera.yaml.",
                location=found.location,
            )
        return found if found.kind == kind else None

    def missing_function(self, name: str) -> StackdeckError | None:
        """Explain why a function can't be used, if there is more to say than that it is unknown."""
        module, *rest = name.split("::")
        folder = self._sources.folder(module) if rest else None
        if name == "lookup" or name.startswith("hiera"):
            return StackdeckError(
                f"`{name}` needs Hiera, and {_HIERA}", hint="Use parameters or inventory vars."
            )
        if name.startswith("puppetdb_"):
            return StackdeckError(f"`{name}` needs PuppetDB, which is not supported")
        if name in ("template", "inline_template"):
            return StackdeckError(
                f"`{name}` renders ERB, which is Ruby and is not supported", hint="Use epp."
            )
        if folder and self._sources.has(folder / "lib/puppet/functions" / f"{name.replace('::', '/')}.rb"):
            return StackdeckError(
                f"the function {name} is written in Ruby, which is not supported",
                hint="Write it in the Puppet language, or as a task.",
            )
        return None

    def file(self, reference: str, below: str) -> tuple[str, Location] | None:
        """Read an absolute path, or MODULE/PATH from the folder `below` of the module."""
        module, _, rest = reference.partition("/")
        if "\0" in reference or not rest:
            return None
        if not module:
            return self._text(Path(reference))
        folder = self._sources.folder(module)
        return (self._text(folder / below / rest) or self._text(folder / rest)) if folder else None

    def exists(self, reference: str) -> bool:
        module, _, rest = reference.partition("/")
        folder = self._sources.folder(module) if module else None
        return self._sources.has(folder / "files" / rest if folder else self._project / reference)

    def template(self, reference: str) -> s.Definition:
        if not (text := self.file(reference, "templates") or self.file(f"{reference}.epp", "templates")):
            raise StackdeckError(
                f"there is no template {reference}", hint="MODULE/NAME.epp is in MODULE/templates/."
            )
        return parse_template(*_as_code(*text))

    def _text(self, path: Path) -> tuple[str, Location] | None:
        if path not in self._texts:
            found = self._sources.source(path)
            self._texts[path] = found and (_decoded(*found), Location(found[1], 1))
        return self._texts[path]

    def named_type(
        self, name: str, given: tuple[Any, ...] = (), above: tuple[str, ...] = ()
    ) -> DataType | None:
        """Return None if there is no data type of this name, as for a type of resources."""
        if name in datatypes.NAMES:
            return make_type(name, given)
        if test := self._object_types.get(short := name.removeprefix("Boltlib::")):
            if short == "Error" and given:
                kinds = make_type("Pattern" if hasattr(given[0], "search") else "Variant", given[:1])
                return simple_type(short, lambda value: test(value) and kinds.fits(value.kind), given)
            found = simple_type(short, test)
        elif name in STDLIB_TYPES:
            found = simple_type(name, STDLIB_TYPES[name])
        elif name in self._aliases:
            found = self._aliases[name]
        elif alias := self.find("type", name.lower()):
            if name in above:
                return DataType(name, name, (), partial(self._fits_alias, name))
            if len(above) > MAX_CALLS:
                raise LimitError(f"type aliases are nested more than {MAX_CALLS} deep")
            found = self._aliases[name] = replace(self.type(alias.body, (*above, name)), text=name)
        else:
            return None
        if given:
            raise StackdeckError(f"the type {name} takes no parameters")
        return found

    def _fits_alias(self, name: str, value: Any, is_strict: bool) -> bool:
        try:
            return self._aliases[name].fits(value, is_strict)
        except (RecursionError, KeyError):
            raise LimitError(f"the type {name} refers to itself without end") from None

    def type(self, node: s.Node, above: tuple[str, ...] = ()) -> DataType:
        """Build a type that is written with constants only."""
        if not isinstance(found := self._constant(node, above), DataType):
            raise StackdeckError("the type can't be parsed", location=node.location)
        return found

    def _constant(self, node: s.Node, above: tuple[str, ...]) -> Any:
        try:
            match node:
                case s.Body(statements=[only]):
                    return self._constant(only, above)
                case s.Literal():
                    return node.value
                case s.Unary(operator="-", operand=s.Literal(value=number)) if is_number(number):
                    return -number
                case s.Hash() if not any(isinstance(key, s.Hash) for key, _ in node.pairs):
                    return {
                        self._constant(key, above): self._constant(each, above) for key, each in node.pairs
                    }
                case s.TypeName(name=name) | s.Index(subject=s.TypeName(name=name)):
                    given = tuple(self._constant(each, above) for each in getattr(node, "keys", ()))
                    if not (found := self.named_type(name, given, above)):
                        raise self.missing_type(name)
                    return found
            raise StackdeckError("the type must be written with constants")
        except StackdeckError as error:
            raise located(error, node.location) from None

    def missing_type(self, name: str) -> StackdeckError:
        known = [*datatypes.NAMES, *self._object_types, *STDLIB_TYPES]
        hint = "An alias is in MODULE/types/." if "::" in name else suggestion(name, known)
        return StackdeckError(f"the type {name} is unknown or not supported", hint=hint)


def _as_code(text: str, start: Location) -> tuple[str, Location]:
    if "\r" in (lines := text.rstrip()) and "\n" not in lines:
        raise StackdeckError(
            "this file's lines end in CR alone", hint="Save it with LF or CRLF line ends.", location=start
        )
    return text, start


def _decoded(content: bytes, label: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place = Location(label, content.count(b"\n", 0, error.start) + 1)
        raise StackdeckError("this is not UTF-8 text", hint="Save it as UTF-8.", location=place) from None
