"""A source file, highlighted in the theme's colours, with one line selected."""

import functools
from collections.abc import Sequence
from pathlib import Path

from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype
from rich.text import Text

from engine.model.diagnostic import Location
from engine.model.plan import Step
from engine.model.redaction import Redactor
from engine.model.values import MASK
from tui.views.text import literal, printable

_MAX_SIZE = 1 << 20
_STYLES = (
    (Comment, "comment"),
    (String, "string"),
    (Number, "number"),
    (Keyword.Constant, "number"),
    (Keyword, "keyword"),
    (Operator.Word, "keyword"),
    *((kind, "accent") for kind in (Name.Function, Name.Class, Name.Decorator, Name.Builtin, Name.Tag)),
)


def source_page(root: Path, location: Location, steps: Sequence[Step], revision: int = 0) -> list[Text]:
    """Read and highlight a file, masking any secret of `steps` that appears in it. This blocks.

    `revision` is only part of the page's cache key, so that a new plan reads the file again.
    """
    try:
        with (root / location.path).open("rb") as file:
            text = file.read(_MAX_SIZE).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    except OSError as error:
        return [literal(f"{location.path} can't be read: {error.strerror}", "muted")]
    redactor = Redactor()
    redactor.learn([[step.record.inputs, step.record.outputs] for step in steps])
    lines = _highlighted(location.path, "\n".join(map(redactor.mask, text.split("\n"))))
    width = len(str(len(lines)))
    return [
        Text.assemble((f"▶{number:>{width}} ", "shortcut"), line, style="selected")
        if number == location.line
        else Text.assemble((f" {number:>{width}} ", "muted"), line)
        for number, line in enumerate(lines, 1)
    ]


@functools.lru_cache(maxsize=4)
def _highlighted(name: str, text: str) -> list[Text]:
    from pygments.lexers import TextLexer, get_lexer_for_filename
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(name)
    except ClassNotFound:
        lexer = TextLexer()
    lines = [Text()]
    for _, kind, token in lexer.get_tokens_unprocessed(text.removesuffix("\n")):
        style = next((style for parent, style in _STYLES if is_token_subtype(kind, parent)), "")
        for position, part in enumerate(token.split("\n")):
            if position:
                lines.append(Text())
            lines[-1].append(printable(part), style)
    for line in lines:
        line.highlight_words([MASK], "secret")
    return lines
