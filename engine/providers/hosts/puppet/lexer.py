"""Splits Puppet code, interpolated text and EPP templates into the tokens of grammar.lark."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.providers.hosts.puppet.limits import MAX_NESTING, LimitError


class Token(NamedTuple):
    kind: str
    text: str
    line: int


_SYMBOLS = {
    **dict.fromkeys(("->", "~>", "<-", "<~"), "ARROW"),
    **dict.fromkeys(("==", "!=", "=~", "!~", "<<", "<=", ">=", "<", ">", "+", "/", "%"), "OPERATOR"),
    "=>": "_FAT_ARROW",
    ">>": "RSHIFT",
    "-": "MINUS",
    "*": "STAR",
    "!": "NOT",
    "=": "_ASSIGN",
    "{": "_LBRACE",
    "}": "_RBRACE",
    "[": "_INDEX",
    "]": "_RBRACKET",
    "(": "_CALL",
    ")": "_RPAREN",
    ",": "_COMMA",
    ";": "_SEMICOLON",
    ":": "_COLON",
    ".": "_DOT",
    "?": "_QUESTION",
    "|": "_PIPE",
    "@@": "_AT",
    "@": "_AT",
}
_NAME = r"(?:::)?\w+(?:::\w+)*"
_TOKEN = re.compile(
    rf"""(?P<VARIABLE>\${_NAME})
    |(?P<NUMBER>\d(?:[xX]\w+|\d*(?:\.\d+)?(?:[eE]-?\d+)?\w*))
    |(?P<NAME>(?:::)?[a-z_](?:[\w-]*\w)?(?:::[a-z_](?:[\w-]*\w)?)*)
    |(?P<TYPE>(?:::)?[A-Z]\w*(?:::[A-Z]\w*)*)
    |(?P<TEXT>'(?:[^'\\]++|\\.)*+')
    |(?P<COLLECTOR><<?\|[^|]*\|>>?)
    |(?P<symbol>{"|".join(map(re.escape, sorted(_SYMBOLS, key=len, reverse=True)))})""",
    re.X | re.S | re.A,
)
_SPACE = re.compile(r"(?:[^\S\n]+|#[^\n]*|/\*.*?\*/)*+", re.S)
_TAG_SPACE = re.compile(r"(?:[^\S\n]+|#(?:(?!-?%>)[^\n])*|/\*.*?\*/)*+", re.S)
_REGEX = re.compile(r"/((?:[^/\\]|\\.)*+)/", re.S)
_HEREDOC = re.compile(r'@\(\s*("?)([^:/)"\r\n]+)\1\s*(?::\s*[\w+.]+\s*)?(?:/([\w$]*)\s*)?\)')
_VARIABLE = re.compile(rf"\$({_NAME})", re.A)
_EMBEDDED_NAME = re.compile(rf"\s*({_NAME})(?=\s*}}|\[|\s*\.[a-z\s])", re.A)
_UNICODE = re.compile(r"\\u(?:([0-9a-fA-F]{4})|\{([0-9a-fA-F]{1,6})\})")
_PLAIN = re.compile(r'.[^$"\\]*', re.S)
_TAG = re.compile(r"<%%|%%>|<%#.*?(?:-%>[ \t]*(?:\r?\n)?|%>)|<%[-=]?", re.S)
_TAG_END = re.compile(r"-%>[ \t]*(?:\r?\n)?|%>")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "s": " ", "$": "$", "u": "", "\\": "\\"}
_QUOTED = _ESCAPES | {'"': '"', "'": "'", "\n": ""}
_CONSTANTS = ("true", "false", "undef", "default")
_KEYWORDS = dict.fromkeys(("and", "or", "in"), "OPERATOR") | {
    each: f"_{each.upper()}" for each in ("if", "elsif", "else", "unless", "case", "inherits")
}
_STATEMENTS = (
    *("break", "contain", "debug", "err", "fail", "include", "info"),
    *("next", "notice", "realize", "require", "return", "tag", "warning"),
)
# These are keywords only before what the pattern matches.
_OPENERS = {
    **{
        each: (f"_{each.upper()}", re.compile(r"\s+[a-z]"))
        for each in ("plan", "function", "class", "define")
    },
    "type": ("_ALIAS", re.compile(r"\s+[A-Z]")),
    "apply": ("_APPLY", re.compile(r"\s*\(")),
    **dict.fromkeys(
        _STATEMENTS,
        ("STATEMENT", re.compile(r"""\s+(?:[\w$'"\[{@!-]|::)|['"$]""")),
    ),
}
RESERVED = {*_CONSTANTS, *_KEYWORDS, *_OPENERS}
_KEY = re.compile(r"\s*=>")
_VALUE_ENDS = {
    "VARIABLE",
    "NUMBER",
    "NAME",
    "TYPE",
    "TEXT",
    "CONSTANT",
    "REGEX",
    "_UNQUOTE",
    "_RPAREN",
    "_RBRACKET",
}
_BEFORE_STATEMENT = {
    *_VALUE_ENDS,
    "",
    "_LBRACE",
    "_RBRACE",
    "_SEMICOLON",
    "RENDER_TEXT",
    "_RENDERED",
    "_PIPE",
}


class Lexer:
    def __init__(self, source: str, start: Location, depth: int = 0) -> None:
        self.tokens: list[Token] = []
        self._source, self._path, self._depth = source, start.path, depth
        self._at, self._counted, self._line = 0, 0, start.line or 1
        self._after_heredoc = 0
        """Where the code goes on after this line, if a heredoc began on it."""

    def code(self, until: str = "") -> None:
        """Read code to the end of the source, or to the `}` or `%>` that is given."""
        braces = 0
        while True:
            began = self._at
            self._skip(_TAG_SPACE if until == "%>" else _SPACE)
            if until == "%>" and self._take(_TAG_END):
                return
            if not (char := self._source[self._at : self._at + 1]):
                if until:
                    raise self._error(f"a closing `{until}` is missing")
                return
            if char == "}" == until and not braces:
                self._at += 1
                return
            braces += (char == "{") - (char == "}")
            self._token(char, self._source[began : self._at])

    def text(self, escapes: Mapping[str, str], *, is_quoted: bool = False, interpolates: bool = True) -> None:
        self._add("_QUOTE")
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise LimitError("this text is nested too deep", location=self._place())
        opened = self._place()
        while (two := self._source[self._at : self._at + 2]) and not (is_quoted and two[0] == '"'):
            if two == "\\u" and "u" in escapes and (found := self._take(_UNICODE)):
                if (code := int(found[1] or found[2], 16)) > 0x10FFFF or 0xD800 <= code < 0xE000:
                    raise self._error("this is not a Unicode character")
                self._add("TEXT", chr(code))
            elif "\n" in escapes and self._source.startswith("\\\r\n", self._at):
                self._at += 3
            elif two[0] == "\\" and two[1:] in escapes and two != "\\u":
                self._add("TEXT", escapes[two[1]])
                self._at += 2
            elif interpolates and two == "${":
                self._embedded()
            elif interpolates and (found := self._take(_VARIABLE)):
                for kind in "_EMBED", "VARIABLE", "_EMBEDDED":
                    self._add(kind, found[1])
            elif found := self._take(_PLAIN):
                self._add("TEXT", found[0])
        if is_quoted and not two:
            raise StackdeckError('a closing `"` is missing', location=opened)
        self._at += is_quoted
        self._depth -= 1
        self._add("_UNQUOTE")

    def template(self) -> None:
        text = ""
        while found := _TAG.search(self._source, self._at):
            text += self._source[self._at : found.start()]
            self._at, tag = found.end(), found[0]
            if tag in ("<%%", "%%>") or tag.startswith("<%#"):
                text += {"<%%": "<%", "%%>": "%>"}.get(tag, "")
                continue
            if text := text.rstrip(" \t") if tag == "<%-" else text:
                self._add("RENDER_TEXT", text)
            text = ""
            if tag == "<%=":
                self._add("_RENDER", tag)
            self.code("%>")
            if tag == "<%=":
                self._add("_RENDERED", "%>")
        if text := text + self._source[self._at :]:
            self._add("RENDER_TEXT", text)
        if self.tokens and self.tokens[0].kind == "_PIPE":
            self.tokens[0] = self.tokens[0]._replace(kind="_HEADER")

    def _embedded(self) -> None:
        self._at += 2
        self._add("_EMBED", "${")
        name = _EMBEDDED_NAME.match(self._source, self._at)
        if name and name[1] not in _CONSTANTS and not name[1][0].isupper():
            self._at = name.end()
            self._add("VARIABLE", name[1])
        self.code("}")
        self._add("_EMBEDDED", "}")

    def _token(self, char: str, space: str) -> None:
        previous = self.tokens[-1].kind if self.tokens else ""
        if char == '"':
            self._at += 1
            self.text(_QUOTED, is_quoted=True)
        elif char == "@" and (found := self._take(_HEREDOC)):
            self._heredoc(found)
        elif char == "/" and previous not in _VALUE_ENDS and (found := self._take(_REGEX)):
            self._add("REGEX", found[1].replace("\\/", "/"))
        elif not (found := self._take(_TOKEN)):
            raise self._error("a closing `'` is missing" if char == "'" else f"unexpected character {char!r}")
        elif found.lastgroup == "NAME":
            self._add(self._word_kind(found[0], previous), found[0])
        elif found.lastgroup == "TEXT":
            self._add("TEXT", re.sub(r"\\([\\'])", r"\1", found[0][1:-1]))
        elif found.lastgroup != "symbol":
            self._add(str(found.lastgroup), found[0].removeprefix("$"))
        elif char == "[" and space:
            self._add("_LBRACKET", char)
        else:
            self._add("_LPAREN" if char == "(" and "\n" in space else _SYMBOLS[found[0]], found[0])

    def _word_kind(self, word: str, previous: str) -> str:
        if word in _CONSTANTS:
            return "CONSTANT"
        if previous == "_DOT" or _KEY.match(self._source, self._at):
            return "NAME"
        if word in _OPENERS and _OPENERS[word][1].match(self._source, self._at):
            return _OPENERS[word][0] if word == "apply" or previous in _BEFORE_STATEMENT else "NAME"
        return _KEYWORDS.get(word, "NAME")

    def _heredoc(self, opening: re.Match[str]) -> None:
        start = self._after_heredoc or self._source.find("\n", self._at) + 1
        pattern = rf"^([ \t]*+)(\|)?[ \t]*+(-)?[ \t]*+{re.escape(opening[2].strip())}[ \t]*\r?$\n?"
        if not (start and (end := re.compile(pattern, re.M).search(self._source, start))):
            raise self._error("this heredoc has no end")
        body = self._source[start : end.start()]
        if end[2]:
            body = re.sub(rf"(?m)^{end[1]}", "", body)
        if end[3]:
            body = re.sub(r"\r?\n\Z", "", body)
        flags = "" if opening[3] is None else (opening[3] or "nrts$uL") + "\\"
        if set(flags) - {*_ESCAPES, "L"}:
            raise self._error("a heredoc's escapes are n, r, t, s, u, L and $")
        escapes = {key: each for key, each in _ESCAPES.items() if key in flags}
        line = (self._place().line or 1) + self._source.count("\n", self._at, start)
        inner = Lexer(body, Location(self._path, line), self._depth + 1)
        inner.text(escapes | ({"\n": ""} if "L" in flags else {}), interpolates=bool(opening[1]))
        self.tokens += inner.tokens
        self._after_heredoc = end.end()

    def _skip(self, space: re.Pattern[str]) -> None:
        while self._take(space) and self._source.startswith("\n", self._at):
            self._at, self._after_heredoc = max(self._at + 1, self._after_heredoc), 0

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._source, self._at):
            self._at = found.end()
        return found

    def _add(self, kind: str, text: str = '"') -> None:
        self.tokens.append(Token(kind, text, self._place().line or 1))

    def _place(self) -> Location:
        self._line += self._source.count("\n", self._counted, self._at)
        self._counted = self._at
        return Location(self._path, self._line)

    def _error(self, message: str) -> StackdeckError:
        return StackdeckError(f"syntax error: {message}", location=self._place())
