"""The stub of a member: its signature, and a TypedDict for each kind of object inside it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from engine.providers.terraform.schema import SchemaField, Type
from engine.providers.terraform.sdk.members import SdkMember, camel, holds_secret
from engine.providers.terraform.spelling import Names, docstring, is_name, quoted

# Imports get an underscore, because a provider may have a type called Input or Sequence.
IMPORTS = """\
import builtins as _builtins
from collections.abc import Mapping as _Mapping, Sequence as _Sequence
from typing import Any as _Any

import pulumi as _pulumi
from pulumi import Input as _Input, Output as _Output
from typing_extensions import Required as _Required, TypedDict as _TypedDict
"""
_INDENT = "    "
_PRIMITIVES = {"string": "str", "number": "float", "bool": "bool"}
_BUILTINS = ("str", "float", "bool", "list", "dict")
_BUILTIN = re.compile(rf"\b({'|'.join(_BUILTINS)})\b")


@dataclass(frozen=True, slots=True)
class _Line:
    """An attribute, a key or a parameter."""

    name: str
    annotation: str
    about: str
    required: bool = False


class Stub:
    def __init__(self, member: SdkMember, names: Names) -> None:
        self.blocks: list[str] = []
        """The names of the types that it defines beside the member."""
        self._member = member
        self._names = names
        self._stem = camel(member.name.split("_"))
        self._definitions: list[str] = []
        # Some types nest the same blocks thousands of times.
        self._known: dict[tuple[str, tuple[_Line, ...]], str] = {}
        text = self._functions() if member.kind == "data source" else self._class()
        self.text = "\n".join([*self._definitions, text])

    def _class(self) -> str:
        member = self._member
        is_resource = member.kind == "resource"
        fields = {
            name: field
            for name, field in member.block.fields.items()
            if not (is_resource and name == "id" and field.computed)
        }
        outputs = [
            _Line(member.spellings[name], f"_Output[{self._output(name, field)}]", _about(field))
            for name, field in (fields.items() if is_resource else ())
            if name != "id" and not field.write_only
        ]
        base = "CustomResource" if is_resource else "ProviderResource"
        about = f"The resource type `{member.type}`." if is_resource else f"Settings for `{member.type}`."
        first = ["self", "resource_name: str", "opts: _pulumi.ResourceOptions | None = None"]
        # A provider's required settings can come from the environment.
        parameters = self._parameters(fields, may_require=is_resource)
        scope = [line.name for line in outputs]
        text = f"class {member.name}(_pulumi.{base}):\n"
        text += docstring(f"{about}\n\n{member.block.description}", _INDENT) + "\n" + _attributes(outputs)
        text += _function("__init__", first, parameters, "None", "", _INDENT, scope)
        if is_resource:
            first = ["cls", first[1], "id: _Input[str]", first[2]]
            about = "Reads one that exists, and that this stack doesn't manage."
            text += f"{_INDENT}@classmethod\n" + _function(
                "get", first, [], member.name, about, _INDENT, scope
            )
        return text

    def _functions(self) -> str:
        member = self._member
        attributes = [
            _Line(
                member.spellings[name], f"_Output[{type_}]" if holds_secret(field) else type_, _about(field)
            )
            for name, field in member.block.fields.items()
            for type_ in [self._output(name, field)]
        ]
        self.blocks.append(result := self._names.take(f"{self._stem}Result"))
        parameters = self._parameters(member.block.fields, may_require=True)
        about = f"Reads the data source `{member.type}`{{}}.\n\n"
        plain = [*parameters, _Line("opts", "_pulumi.InvokeOptions | None", "")]
        lazy = [*parameters, _Line("opts", "_pulumi.InvokeOptions | _pulumi.InvokeOutputOptions | None", "")]
        now, later = (
            about.replace("{}", when) + member.block.description
            for when in (" at once", ", when its arguments are known")
        )
        return "\n".join(
            [
                f"class {result}:\n{docstring(f'What `{member.type}` has found.', _INDENT)}\n{_attributes(attributes)}",
                _function(member.name, [], plain, result, now),
                _function(member.output_name, [], lazy, f"_Output[{result}]", later),
            ]
        )

    def _parameters(self, fields: Mapping[str, SchemaField], *, may_require: bool) -> list[_Line]:
        return [
            _Line(
                self._member.spellings[name],
                self._input(name, field),
                _about(field),
                field.required and may_require,
            )
            for name, field in fields.items()
            if field.is_settable
        ]

    def _input(self, name: str, field: SchemaField) -> str:
        if field.inner is None:
            annotation = self._plain(name, field.type, is_input=True)
        else:
            settable = ((key, each) for key, each in field.inner.fields.items() if each.is_settable)
            lines = [
                _Line(key, self._input(key, each), _about(each), each.required) for key, each in settable
            ]
            one = self._typed_dict(name, "Args", lines)
            annotation = _holding(field.nesting, one, is_input=True)
            # Many providers don't say that a block may be there only once.
            if field.is_block and field.nesting in ("list", "set") and field.min_items < 2:
                annotation = f"{one} | {annotation}"
        return f"_Input[{annotation}{'' if field.required else ' | None'}]"

    def _output(self, name: str, field: SchemaField, *, is_key: bool = False) -> str:
        """Return an output's annotation. A dict key is never None, because null keys are omitted."""
        if field.inner is None:
            annotation = self._plain(name, field.type, is_input=False)
        else:
            stored = ((key, each) for key, each in field.inner.fields.items() if not each.write_only)
            lines = [_Line(key, self._output(key, each, is_key=True), _about(each)) for key, each in stored]
            annotation = _holding(field.nesting, self._typed_dict(name, "Value", lines), is_input=False)
        is_there = (
            is_key or field.required or field.computed or (field.is_block and field.nesting != "single")
        )
        return annotation if is_there else f"{annotation} | None"

    def _plain(self, name: str, type_: Type, *, is_input: bool) -> str:
        if isinstance(type_, str):
            return _PRIMITIVES.get(type_, "_Any")
        kind, inner = type_[:2]
        if kind != "object":
            item = "_Any" if kind == "tuple" else self._plain(name, inner, is_input=is_input)
            return _holding(kind, item, is_input=is_input)
        parts = ((key, self._plain(key, each, is_input=is_input)) for key, each in sorted(inner.items()))
        lines = [_Line(key, f"_Input[{each} | None]" if is_input else each, "") for key, each in parts]
        return self._typed_dict(name, "Args" if is_input else "Value", lines)

    def _typed_dict(self, name: str, ending: str, lines: list[_Line]) -> str:
        key = name + ending, tuple(lines)
        if key in self._known:
            return self._known[key]
        own = self._known[key] = self._names.take(self._stem + camel(re.split(r"[\W_]", name)) + ending)
        self.blocks.append(own)
        keys = [
            _Line(each.name, f"_Required[{each.annotation}]", each.about) if each.required else each
            for each in lines
        ]
        base, text = "_TypedDict", ""
        # Only this form can have a key such as `lambda`, and only a class can have docstrings.
        if odd := [f"{quoted(each.name)}: {each.annotation}" for each in keys if not is_name(each.name)]:
            base = f"_{own}"
            text = f'{base} = _TypedDict("{base}", {{{", ".join(odd)}}}, total=False)\n\n'
        body = _attributes([each for each in keys if is_name(each.name)]) or f"{_INDENT}...\n"
        self._definitions.append(f"{text}class {own}({base}, total=False):\n{body}")
        return own


def _holding(nesting: str, item: str, *, is_input: bool) -> str:
    if nesting in ("single", "group"):
        return item
    if nesting == "map":
        return f"_Mapping[str, _Input[{item}]]" if is_input else f"dict[str, {item}]"
    return f"_Sequence[_Input[{item}]]" if is_input else f"list[{item}]"


def _about(field: SchemaField) -> str:
    marks = {"Deprecated.": field.deprecated, "Secret.": field.sensitive, "Never stored.": field.write_only}
    return " ".join([*(mark for mark, holds in marks.items() if holds), field.description]).strip()


def _attributes(lines: list[_Line]) -> str:
    scope = [each.name for each in lines]
    return "".join(
        f"{_INDENT}{each.name}: {_within(scope, each.annotation)}\n{docstring(each.about, _INDENT)}"
        for each in lines
    )


def _function(
    name: str,
    first: list[str],
    named: list[_Line],
    result: str,
    about: str,
    indent: str = "",
    scope: Iterable[str] = (),
) -> str:
    parameters = [_within(scope, each) for each in first]
    if named:
        parameters.append("*")
    parameters += (
        f"{each.name}: {_within(scope, each.annotation)}{'' if each.required else ' = ...'}" for each in named
    )
    notes = "\n".join(f":param {each.name}: {' '.join(each.about.split())}" for each in named if each.about)
    body = docstring(f"{about.strip()}\n\n{notes}", indent + _INDENT)
    listed = "".join(f"{indent}{_INDENT}{each},\n" for each in parameters)
    return f"{indent}def {name}(\n{listed}{indent}) -> {result}:" + (f"\n{body}" if body else " ...\n")


def _within(scope: Iterable[str], annotation: str) -> str:
    """Qualify builtins in an annotation if an attribute of the class, such as `list`, shadows one."""
    is_hidden = any(each in scope for each in _BUILTINS)
    return _BUILTIN.sub(r"_builtins.\1", annotation) if is_hidden else annotation
