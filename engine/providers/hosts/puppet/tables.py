"""Runs Lark's LALR parser on the lexer's tokens."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark.lexer import Lexer

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.providers.hosts.puppet.lexer import Token
from engine.support.home import stackdeck_home

# No message quotes these, since they may hold a password.
_UNQUOTED = {"TEXT": "text", "_QUOTE": "text", "RENDER_TEXT": "text", "NUMBER": "number", "$END": "end"}


class _ReadyTokens(Lexer):
    def __init__(self, _: Any) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        return (lark.Token(each.kind, each.text, line=each.line) for each in tokens)


@cache
def _parser() -> lark.Lark:
    """Load the parser from Stackdeck's home, since making its tables takes longer than all the rest of a check."""
    grammar = Path(__file__).with_name("grammar.lark").read_text()
    key = hashlib.sha256(f"{grammar}{lark.__version__}{sys.version}".encode()).hexdigest()[:16]
    path = stackdeck_home() / "cache" / f"puppet-grammar-{key}"
    # A missing or damaged file is made again. So is one that another user could have written, since it is a pickle.
    with suppress(Exception), path.open("rb") as stored:
        about = os.fstat(stored.fileno())
        if about.st_uid == os.geteuid() and not about.st_mode & 0o022:
            return lark.Lark.load(stored)
    parser = lark.Lark(grammar, start="body", parser="lalr", lexer=_ReadyTokens, propagate_positions=True)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as made:
            parser.save(made)
        Path(made.name).replace(path)
    return parser


def parse_tree(tokens: list[Token], start: Location) -> Any:
    try:
        return _parser().parse(tokens)
    except lark.UnexpectedToken as error:
        token = error.token
        raise StackdeckError(
            f"syntax error: unexpected {_UNQUOTED.get(token.type) or f'`{token}`'}",
            hint="Close its brackets." if token.type == "$END" else "",
            location=Location(start.path, token.line or start.line),
        ) from None
