"""Parses Puppet code, interpolated text and EPP templates into syntax nodes."""

import math
import re
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import MissingExtraError, StackdeckError
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.lexer import RESERVED, Lexer
from engine.providers.hosts.puppet.limits import MAX_NESTING, MAX_SOURCE, LimitError
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.puppet.values import DEFAULT, located

_CONSTANTS = {"true": True, "false": False, "undef": None, "default": DEFAULT}
_SHORT = 150
_TYPE_WORD = re.compile(r"""[A-Z]\w*(?:::[A-Z]\w*)*\[?|\w+|'[\w ./-]*'|"[\w ./-]*"|, *|.""", re.A | re.S)
_LEVELS = ("or", "and", "?", "< <= > >=", "== !=", "<< >>", "+ -", "* / %", "=~ !~", "in")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}


def parse_code(source: str, start: Location) -> s.Body:
    # A YAML plan or a task often has nothing harder than these, and then the parser isn't loaded.
    if re.fullmatch(r"\$[a-z]\w*", source, re.A):
        return s.Body(start, (s.Variable(start, source[1:]),))
    if len(source) <= _SHORT and source[:1].isupper():
        words = _TYPE_WORD.findall(source)[::-1]
        if (found := _simple_type(words, start)) and not words:
            return s.Body(start, (found,))
    return _parse(source, start, "code")


def _simple_type(words: list[str], at: Location) -> s.Node | None:
    """Take a type such as `Optional[Enum[a, 'b']]` from the end of `words`. None leaves it to the parser."""
    word = words.pop() if words else ""
    if re.fullmatch(r"0|[1-9][0-9]{0,8}", word):
        return s.Literal(at, int(word))
    if re.fullmatch(r"'.*'|\".*\"", word):
        return s.Literal(at, word[1:-1])
    if re.fullmatch(r"[a-z]\w*", word, re.A) and word not in RESERVED:
        return s.Literal(at, word)
    if not re.fullmatch(r"[A-Z][\w:]*\[?", word, re.A):
        return None
    name, keys = s.TypeName(at, word.removesuffix("[")), []
    if not word.endswith("["):
        return name
    while (key := _simple_type(words, at)) and words:
        keys.append(key)
        if (after := words.pop().strip()) != ",":
            return s.Index(at, name, tuple(keys)) if after == "]" else None
    return None


def parse_text(source: str, start: Location) -> s.Node:
    """Parse text that interpolates, but has no quotes around it and no escapes."""
    return (
        _parse(source, start, "text").statements[0]
        if re.search(r"\$[\w{:]", source)
        else s.Literal(start, source)
    )


def parse_template(source: str, start: Location) -> s.Definition:
    body = _parse(source, start, "template")
    if body.statements and isinstance(header := body.statements[0], s.Definition) and not header.name:
        return replace(header, name=start.path, body=s.Body(start, body.statements[1:]))
    return s.Definition(start, "template", start.path, (), body, is_open=True)


@lru_cache(maxsize=512)
def _parse(source: str, start: Location, mode: str) -> s.Body:
    if len(source) > MAX_SOURCE:
        raise LimitError(f"this has more than {MAX_SOURCE >> 20} MiB of code", location=start)
    try:
        from engine.providers.hosts.puppet.tables import parse_tree
    except ModuleNotFoundError as error:
        raise MissingExtraError("hosts", error.name) from None
    lexer = Lexer(source, start)
    if mode == "text":
        lexer.text({})
    elif mode == "template":
        lexer.template()
    else:
        lexer.code()
    body: s.Body = _build(parse_tree(lexer.tokens, start), start, 0)
    return body


def _build(tree: Any, outer: Location, depth: int) -> Any:
    at = (
        outer
        if (line := getattr(tree.meta, "line", outer.line)) == outer.line
        else Location(outer.path, line)
    )
    if depth > MAX_NESTING:
        raise LimitError(f"this code is nested more than {MAX_NESTING} deep", location=at)
    parts = [each if isinstance(each, str) else _build(each, at, depth + 1) for each in tree.children]
    parts = _with_hashes(parts, [getattr(each, "data", "") == "entry" for each in tree.children], at)
    try:
        return _expression(str(tree.data), parts, at) or _declaration(str(tree.data), parts, at)
    except StackdeckError as error:
        raise located(error, at) from None


def _with_hashes(parts: list[Any], are_entries: list[bool], at: Location) -> list[Any]:
    """Join `key => value` items that follow each other, as in `run_task('a', $b, c => 1, d => 2)`."""
    if not any(are_entries):
        return parts
    joined: list[Any] = []
    for is_entry, group in groupby(zip(are_entries, parts, strict=True), lambda each: each[0]):
        items = [part for _, part in group]
        joined += [s.Hash(at, tuple(items))] if is_entry else items
    return joined


def _expression(rule: str, parts: list[Any], at: Location) -> s.Node | None:
    nothing = s.Literal(at, None)
    match rule, parts:
        case "body", _:
            return s.Body(at, tuple(parts))
        case "literal", [token]:
            if token.type == "CONSTANT":
                return s.Literal(at, _CONSTANTS[str(token)])
            return s.Literal(at, _number(str(token)) if token.type == "NUMBER" else str(token))
        case "regex", [token]:
            return s.Literal(at, Regexp.of(str(token)))
        case "variable", [name]:
            return s.Variable(at, str(name))
        case "type_name", [name]:
            return s.TypeName(at, name.removeprefix("::"))
        case "interpolation", _:
            if all(isinstance(each, str) for each in parts):
                return s.Literal(at, "".join(map(str, parts)))
            return s.Interpolation(at, tuple(_text_or_node(each, at) for each in parts))
        case "array", _:
            return s.Array(at, tuple(parts))
        case "hash", _:
            return s.Hash(at, tuple(zip(parts[::2], parts[1::2], strict=True)))
        case "unary", [operator, operand]:
            return s.Unary(at, str(operator), operand)
        case "operation", _:
            return _operation(parts, at)
        case "assignment", [target, value]:
            for each in s.walk(target):
                is_local = isinstance(each, s.Variable) and re.fullmatch(r"[a-z_]\w*", each.name)
                if not (is_local or isinstance(each, s.Array)):
                    raise StackdeckError("only a local variable, or an array of them, can be assigned")
            return s.Assignment(at, target, value)
        case "index", [subject, *keys]:
            return s.Index(at, subject, tuple(keys))
        case "if_", [condition, then, *rest]:
            return s.If(at, condition, then, rest[0] if rest else nothing)
        case "unless", [condition, otherwise, *rest]:
            return s.If(at, condition, rest[0] if rest else nothing, otherwise)
        case "case", [subject, *options]:
            return s.Case(at, subject, tuple((each[:-1], each[-1]) for each in options), False)
        case "call", [name, arguments, *block]:
            return s.Call(at, name.removeprefix("::"), arguments, *block)
        case "statement_call", [name, *arguments]:
            return s.Call(at, str(name), tuple(arguments))
        case "new", [name, arguments]:
            return s.Call(at, "new", (s.TypeName(at, name.removeprefix("::")), *arguments))
        case "method", [subject, name, *rest]:
            lambda_ = rest.pop() if rest and isinstance(rest[-1], s.Definition) else None
            place = Location(at.path, name.line)
            return s.Call(place, str(name), (subject, *(rest[0] if rest else ())), lambda_, is_method=True)
        case "lambda_", [*parameters, body]:
            return s.Definition(at, "lambda", "", tuple(parameters), body)
        case "apply", [arguments, body]:
            return s.Apply(at, arguments, body)
        case "render", [value]:
            return s.Render(at, _text_or_node(value, at))
    return None


def _operation(parts: list[Any], at: Location) -> s.Node:
    """Group operands, operators and the options of selectors. Every operator groups to the left."""
    operands: list[s.Node] = []
    waiting: list[Any] = []

    def reduce(level: int) -> None:
        while waiting and _PRECEDENCE[str(waiting[-1])] >= level:
            symbol, right = waiting.pop(), operands.pop()
            operands.append(s.Binary(Location(at.path, symbol.line), str(symbol), operands.pop(), right))

    for part in parts:
        if isinstance(part, s.Node):
            operands.append(part)
        elif isinstance(part, str):
            reduce(_PRECEDENCE[str(part)])
            waiting.append(part)
        else:
            reduce(_PRECEDENCE["?"])
            options = tuple(((key,), value) for key, value in zip(part[::2], part[1::2], strict=True))
            operands.append(s.Case(at, operands.pop(), options, is_selector=True))
    reduce(0)
    return operands[0]


def _declaration(rule: str, parts: list[Any], at: Location) -> Any:
    match rule, parts:
        case "parameter", _:
            place = next(n for n, each in enumerate(parts) if getattr(each, "type", "") == "VARIABLE")
            type_ = parts[0] if isinstance(parts[0], s.Node) else None
            default = parts[-1] if place < len(parts) - 1 else None
            return s.Parameter(at, str(parts[place]), type_, default, "*" in parts[:place])
        case "function", [name, parameters, returns, body]:
            return s.Definition(at, rule, str(name), parameters, body, *returns[1:])
        case "plan" | "class_" | "define", [name, parameters, body]:
            return s.Definition(at, rule.rstrip("_"), str(name), parameters, body)
        case "class_", [name, parameters, _, _]:
            return s.Definition(at, "class", str(name), parameters, s.Unsupported(at, "`inherits`"))
        case "alias", [name, type_]:
            return s.Definition(at, "type", name.lower(), (), type_)
        case "header", _:
            return s.Definition(at, "template", "", tuple(parts), s.Body(at, ()))
        case "attribute", [name, value]:
            return s.Attribute(at, str(name), value)
        case "resource", [name, *bodies]:
            return s.Resource(at, name.removeprefix("::"), tuple(bodies))
        case "defaults", [name, attributes]:
            return s.Defaults(at, name.removeprefix("::").lower(), attributes)
        case "relation", [left, arrow, right]:
            return s.Relation(at, str(arrow), left, right)
        case "virtual", _:
            return s.Unsupported(at, "a virtual or exported resource")
        case "collector", _:
            return s.Unsupported(at, "a resource collector")
    return tuple(parts)


def _text_or_node(part: Any, at: Location) -> s.Node:
    return part if isinstance(part, s.Node) else s.Literal(at, str(part))


def _number(text: str) -> int | float:
    number = math.inf
    if re.fullmatch(r"0[xX][\da-fA-F]{1,16}|0[0-7]{0,22}|[1-9]\d{0,18}", text):
        number = int(text, 16 if text[1:2] in ("x", "X") else 8 if text[0] == "0" else 10)
    elif re.fullmatch(r"\d+(\.\d+|(\.\d+)?[eE]-?\d+)", text):
        number = float(text)
    if number == math.inf or (isinstance(number, int) and number >= 1 << 63):
        raise StackdeckError("syntax error: this number is not valid", hint="Quote it if it is text.")
    return number
