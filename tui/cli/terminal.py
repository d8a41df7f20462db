"""The two output streams, and the questions that a command may ask."""

import getpass
import json
import signal
import sys
import traceback
from collections.abc import Iterable, Sequence

import click
import orjson
from rich.console import Console
from rich.text import Text
from rich.theme import Theme

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import PassphraseError, StackdeckError
from engine.model.values import Value
from tui.cli.options import invocation
from tui.views.diagnostics import diagnostic_lines
from tui.views.text import literal, printable

# The terminal's own colours, which suit its background whatever that is.
_THEME = Theme(
    {
        "create": "green",
        "update": "yellow",
        "replace": "magenta",
        "delete": "red",
        "added": "bold underline",
        "removed": "bold underline",
        "secret": "magenta italic",
        "unknown": "cyan italic",
        "key": "none",
        "muted": "dim",
        "guide": "dim",
        "hint": "none",
        "heading": "bold",
        "accent": "cyan",
        "success": "green",
        "warning": "yellow",
        "error": "bold red",
    }
)

results = Console(theme=_THEME, soft_wrap=True, markup=False, highlight=False, emoji=False)
notices = Console(theme=_THEME, soft_wrap=True, markup=False, highlight=False, emoji=False, stderr=True)


def show(lines: Iterable[Text], console: Console = results) -> None:
    lines = list(lines)
    for line in lines:
        line.rstrip()
    if lines:
        console.print(Text("\n").join(lines))


def say(text: str) -> None:
    notices.print(literal(text))


def show_table(rows: Sequence[Sequence[Text]], headings: Sequence[str] = (), indent: str = "") -> None:
    """Columns as wide as their content, never cut or wrapped, so that the output can be searched."""
    rows = [[literal(heading, "muted") for heading in headings], *rows] if headings else rows
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    show(
        Text.assemble(
            indent,
            *(
                Text.assemble(cell, " " * (width - cell.cell_len + 2))
                for cell, width in zip(row, widths, strict=True)
            ),
        )
        for row in rows
    )


def show_json(document: object) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS
    click.echo(orjson.dumps(document, option=options))


def as_plain_text(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def echo_value(value: Value) -> None:
    """Exactly as it is for a script. On a terminal, control characters are spelled out."""
    text = as_plain_text(value)
    click.echo("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text, color=True)


def report_failure(error: Exception, *, debug: bool) -> None:
    if debug:
        traceback.print_exception(error)
    if isinstance(error, StackdeckError):
        diagnostic = error.diagnostic
    elif isinstance(error, OSError) and error.filename:
        diagnostic = Diagnostic(Severity.ERROR, f"{error.filename}: {error.strerror}")
    else:
        hint = "This is a bug in Stackdeck. --debug shows the traceback."
        diagnostic = Diagnostic(Severity.ERROR, f"{type(error).__name__}: {error}", hint)
    show(diagnostic_lines(diagnostic), notices)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty() and not invocation().non_interactive


def require_terminal(what: str) -> None:
    if not is_interactive():
        raise StackdeckError(
            f"{what} needs a yes, and there is no terminal to ask on", hint="Add --yes. Nothing was changed."
        )


def read_answer(question: str) -> str:
    notices.print(literal(question, "heading"), end=" ")
    return sys.stdin.readline().strip()


def ask(question: str) -> str:
    """On the main thread, where asyncio's own handler would let the read go on after Ctrl+C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return read_answer(question)
    except KeyboardInterrupt:
        raise click.Abort from None
    finally:
        signal.signal(signal.SIGINT, previous)


def declined() -> StackdeckError:
    return StackdeckError("not approved, so nothing was changed")


def confirm(question: str, *, yes: bool, typed: str = "") -> None:
    """Raises unless approved. With `typed`, that word is the only yes."""
    if yes:
        return
    require_terminal("this")
    if typed and ask(f'{question} Type "{typed}" to go on:') != typed:
        raise declined()
    if not typed and ask(f"{question} [y/N]").lower() not in ("y", "yes"):
        raise declined()


def ask_passphrase(new: bool) -> str:
    passphrase = getpass.getpass(f"{'New passphrase' if new else 'Passphrase'} for this stack's secrets: ")
    if new and getpass.getpass("The same again: ") != passphrase:
        raise PassphraseError("the two passphrases differ")
    return passphrase
