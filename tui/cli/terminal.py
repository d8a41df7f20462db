"""The two output streams, and the questions that a command may ask."""

import json
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click
import orjson
from rich.console import Console, RenderableType
from rich.live import Live
from rich.text import Text
from rich.theme import Theme

from engine.model import deep_json
from engine.model.errors import PassphraseError, StackdeckError
from engine.model.values import Value
from tui.cli.keyboard import read_line
from tui.cli.options import invocation
from tui.models.failure import describe_failure
from tui.views.diagnostics import diagnostic_lines
from tui.views.text import literal, printable

if TYPE_CHECKING:
    from engine.api.project import Guard
    from engine.api.stack import Stack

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
        "odd": "bold yellow",
        "error": "bold red",
    }
)

_SETTINGS: dict[str, Any] = {
    "theme": _THEME,
    "soft_wrap": True,
    "markup": False,
    "highlight": False,
    "emoji": False,
}
_COLOR_SETTINGS: dict[str, dict[str, Any]] = {
    "auto": {},
    "always": {"color_system": "standard", "no_color": False},
}

results = Console(**_SETTINGS)
notices = Console(**_SETTINGS, stderr=True)

_displays: list[Live] = []


def use_color(when: str) -> None:
    """Apply `--color`. Rich takes the colour system only in a console's constructor, so that is called again."""
    for console in results, notices:
        color = _COLOR_SETTINGS.get(when, {"color_system": None})
        Console.__init__(console, **_SETTINGS, **color, stderr=console.stderr)


def show(lines: Iterable[Text], console: Console = results) -> None:
    lines = list(lines)
    for line in lines:
        line.rstrip()
    if lines and console.color_system is None and not _displays:
        # Rich takes 0.3 ms for a line, which shows in an update of thousands.
        print(*(line.plain for line in lines), sep="\n", file=console.file, flush=True)
    elif lines:
        console.print(Text("\n").join(lines))


def say(text: str) -> None:
    notices.print(literal(text))


@contextmanager
def displaying(draw: Callable[[], RenderableType]) -> Iterator[None]:
    """On a terminal, keep redrawing below the notices. The display pauses for questions and is erased at the end."""
    display = Live(console=notices, transient=True, get_renderable=draw, redirect_stdout=False)
    if not notices.is_interactive:
        yield
        return
    _displays.append(display)
    try:
        with display:
            yield
    finally:
        _displays.remove(display)


@contextmanager
def displays_paused() -> Iterator[None]:
    running = [display for display in _displays if display.is_started]
    for display in running:
        display.stop()
    try:
        yield
    finally:
        for display in running:
            if display in _displays:
                display.start()


def show_table(rows: Sequence[Sequence[Text]], headings: Sequence[str] = ()) -> None:
    """Print a table. Columns are never cut or wrapped, so that the output can be searched."""
    rows = [[literal(heading, "muted") for heading in headings], *rows] if headings else rows
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    show(
        Text.assemble(
            *(
                Text.assemble(cell, " " * (width - cell.cell_len + 2))
                for cell, width in zip(row, widths, strict=True)
            ),
        )
        for row in rows
    )


def show_json(document: object) -> None:
    options = orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS
    try:
        click.echo(deep_json.dumps(document, option=options))
    except orjson.JSONEncodeError:
        click.echo(deep_json.dumps(_encodable(document), option=options))


def _encodable(document: object) -> object:
    """Escape the lone surrogates that stand for bytes that were not UTF-8."""
    if isinstance(document, dict):
        return {_encodable(key): _encodable(value) for key, value in document.items()}
    if isinstance(document, list | tuple):
        return list(map(_encodable, document))
    return document.encode(errors="backslashreplace").decode() if isinstance(document, str) else document


def as_plain_text(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def echo_value(value: Value) -> None:
    """Print a value unchanged for a script, or with control characters escaped on a terminal."""
    text = as_plain_text(value)
    if sys.stdout.isatty():
        click.echo("\n".join(map(printable, text.split("\n"))))
    else:
        click.echo(text.encode(errors="surrogateescape"))


def report_failure(error: Exception, *, debug: bool) -> None:
    if debug:
        traceback.print_exception(error)
    show(diagnostic_lines(describe_failure(error)), notices)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty() and not invocation().non_interactive


def require_terminal(what: str) -> None:
    if not is_interactive():
        raise StackdeckError(
            f"{what} needs confirmation, but there is no terminal to ask on",
            hint="Add --yes. Nothing was changed.",
        )


def read_answer(question: str, *, hidden: bool = False) -> str | None:
    """Read an answer. Return None if the input ended or the read was cancelled."""
    with displays_paused():
        answer = read_line(lambda: notices.print(literal(question, "heading"), end=" "), hidden=hidden)
        if answer is None:
            notices.line()
        return answer


def is_yes(answer: str | None) -> bool:
    return (answer or "").strip().lower() in ("y", "yes")


def ask(question: str, *, hidden: bool = False) -> str:
    """Ask on the main thread. Ctrl+C aborts the read, which asyncio's own handler would not do."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        answer = read_answer(question, hidden=hidden)
    except KeyboardInterrupt:
        notices.line()
        raise click.Abort from None
    finally:
        signal.signal(signal.SIGINT, previous)
    if answer is None:
        raise click.Abort
    return answer.strip()


def declined() -> StackdeckError:
    return StackdeckError("not approved, so nothing was changed")


def show_reasons(*reasons: str) -> None:
    """Say why the next question takes a stack's name."""
    show((literal(reason, "warning") for reason in reasons if reason), notices)


def confirm(question: str, *, yes: bool, stacks: Sequence["Stack | Guard"], typed: str = "") -> bool:
    """Ask for confirmation, and raise if it is declined. Return whether the user was asked.

    `stacks` are all the stacks that the command changes. On a terminal the user must type the name of each guarded
    one, even with `yes`. With `typed`, the user must type that word too.
    """
    if yes and not is_interactive():
        return False
    require_terminal("this command")
    guards = (each if isinstance(each, tuple) else (each.name, each.guard_reason()) for each in stacks)
    guarded = [(name, reason) for name, reason in guards if reason]
    if yes and not guarded:
        return False
    show_reasons(*(reason for _, reason in guarded))
    words = [word for word in dict.fromkeys([typed, *(name for name, _ in guarded)]) if word]
    if any(ask(f'{question} Type "{word}" to confirm:') != word for word in words):
        raise declined()
    if not words and not is_yes(ask(f"{question} [y/N]")):
        raise declined()
    return True


def ask_passphrase(new: bool, stack: str = "this stack") -> str:
    question = f"{'New passphrase' if new else 'Passphrase'} for {stack}'s secrets:"
    with displays_paused():
        passphrase = read_answer(question, hidden=True)
        if passphrase is None:
            raise PassphraseError("no passphrase was given")
        if new and read_answer("Repeat the passphrase:", hidden=True) != passphrase:
            raise PassphraseError("the two passphrases differ")
    return passphrase
