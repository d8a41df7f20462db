"""Compiles the supported subset of Puppet expressions: variables, indexes, accessors and interpolation."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret, has_unknown
from engine.providers.hosts.bolt import accessors
from engine.providers.hosts.bolt.document import Text, located, suggestion

Scope: TypeAlias = Mapping[str, Any]
Expression: TypeAlias = Callable[[Scope], Any]

_UNSUPPORTED_HINT = (
    'A YAML plan here takes variables, [indexes], accessors such as .first.value, and "${interpolation}". '
    "Do anything else in a task, or in a Python component: a pulumi.ComponentResource that declares hosts.Task "
    "and hosts.Command with Python's own loops and conditions."
)
_WORDS = {"true": True, "false": False, "undef": None}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "s": " ", "$": "$", '"': '"', "'": "'", "\\": "\\"}
_VARIABLE = r"(?:::)?\w+(?:::\w+)*"


def compiled(value: Any, names: Collection[str]) -> Expression:
    """Compile any value of a plan file. `names` are the variables in scope."""
    if isinstance(value, dict):
        fields = {key: compiled(each, names) for key, each in value.items()}
        return lambda scope: {key: each(scope) for key, each in fields.items()}
    if isinstance(value, list):
        items = [compiled(each, names) for each in value]
        return lambda scope: [each(scope) for each in items]
    if not isinstance(value, Text):
        return _constant(value)
    is_code = value.style == "|" or (not value.style and value.startswith("$"))
    if not is_code and value.style != '"':
        return _constant(str(value))
    parser = _Parser(value, names)
    expression = parser.code() if is_code else parser.interpolation(is_quoted=False)

    def evaluate(scope: Scope) -> Any:
        try:
            return expression(scope)
        except StackdeckError as error:
            raise located(error, value.location) from None

    return evaluate


def _constant(value: Any) -> Expression:
    return lambda _: value


def _joined(parts: list[Any]) -> Any:
    if has_unknown(parts):
        return UNKNOWN
    text = "".join(map(accessors.as_text, parts))
    return Secret(text) if accessors.holds_secret(parts) else text


class _Parser:
    def __init__(self, text: Text, names: Collection[str]) -> None:
        self._text, self._names, self._at = text, names, 0

    def code(self) -> Expression:
        expression = self._expression()
        self._expect(r"\s*\Z")
        return expression

    def interpolation(self, *, is_quoted: bool) -> Expression:
        """Parse an interpolated string. Backslashes are handled only in Puppet's quotes; YAML handles its own."""
        parts = []
        while not self._take('"' if is_quoted else r"\Z"):
            if self._take(r"\$\{"):
                name = self._take(rf"\s*({_VARIABLE})(?=\s*[\[.}}])")
                parts.append(self._accessed(self._variable(name[1])) if name else self._expression())
                self._expect(r"\s*\}")
            elif name := self._take(rf"\$({_VARIABLE})"):
                parts.append(self._variable(name[1]))
            elif is_quoted and (escape := self._take(r"\\(.)")):
                parts.append(_constant(_ESCAPES.get(escape[1], escape[0])))
            else:
                parts.append(_constant(self._expect(r'.[^$"\\]*')[0]))
        return lambda scope: _joined([each(scope) for each in parts])

    def _expression(self) -> Expression:
        self._take(r"\s*")
        if found := self._take(rf"\$({_VARIABLE})"):
            return self._accessed(self._variable(found[1]))
        if found := self._take(r"'((?:[^'\\]|\\.)*)'"):
            return self._accessed(_constant(re.sub(r"\\([\\'])", r"\1", found[1])))
        if self._take('"'):
            return self._accessed(self.interpolation(is_quoted=True))
        if found := self._take(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?(?!\w)"):
            return _constant(float(found[0]) if found[1] else int(found[0]))
        word = self._expect(r"[a-z]\w*(?=\s*(?:[\]),]|\Z))")[0]
        return _constant(_WORDS.get(word, word))

    def _accessed(self, subject: Expression) -> Expression:
        if self._take(r"\["):
            key = self._expression()
            self._expect(r"\s*\]")
            return self._accessed(lambda scope: accessors.index(subject(scope), key(scope)))
        if not (found := self._take(r"\s*\.\s*(\w+)")):
            return subject
        name, arguments = found[1], []
        if name not in accessors.NAMES:
            raise self._unsupported(f"the Puppet function `{name}`")
        if self._take(r"\(") and not self._take(r"\s*\)"):
            arguments.append(self._expression())
            self._expect(r"\s*\)")
        return self._accessed(
            lambda scope: accessors.access(subject(scope), name, [each(scope) for each in arguments])
        )

    def _variable(self, name: str) -> Expression:
        if name in self._names:
            return lambda scope: scope[name]
        if re.match(r"\s*=[^=~]", self._text[self._at :]):
            raise self._unsupported("a Puppet assignment")
        raise StackdeckError(
            f"${name} is neither a parameter nor the name of an earlier step",
            hint=f"{suggestion(name, self._names)} For the shell's own variable, use single quotes.".strip(),
            location=self._text.location,
        )

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := re.compile(pattern, re.S | re.A).match(self._text, self._at):
            self._at = found.end()
        return found

    def _expect(self, pattern: str) -> re.Match[str]:
        if found := self._take(pattern):
            return found
        rest = self._text[self._at :].strip()
        if call := re.match(r"([\w:]+)\(", rest):
            raise self._unsupported(f"the Puppet function `{call[1]}`")
        if word := re.match(r"\w+|[^\w\s'\"]+|.", rest):
            raise self._unsupported(f"the Puppet expression at `{word[0]}`")
        raise StackdeckError(
            "the expression is incomplete",
            hint="Close its brackets and quotes.",
            location=self._text.location,
        )

    def _unsupported(self, what: str) -> StackdeckError:
        block = " A `|` block is Puppet code; for text, use `>` or quotes." if self._text.style == "|" else ""
        return StackdeckError(
            f"{what} is not supported", hint=_UNSUPPORTED_HINT + block, location=self._text.location
        )
