"""Progress of a preview or update on stderr: a line for each event and, on a terminal, the running steps."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.text import Text

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.events import Event, Fetching, StepEnded, StepStarted, StepWaiting
from engine.model.goal import Outcome
from engine.model.plan import Step
from engine.model.readers import Readers
from tui.cli.keyboard import reads_cancelled
from tui.cli.output import written_in_background
from tui.cli.terminal import displaying, notices, say, show
from tui.signals import stopped_by_signals
from tui.views.diagnostics import diagnostic_lines
from tui.views.summary import OP_STYLES, done_word
from tui.views.text import duration, fetching_line, literal

_MAX_LIVE_ROWS = 12


def show_diagnostics(event: Event) -> None:
    if isinstance(event, Diagnostic):
        show(diagnostic_lines(event), notices)


def warn_of_removal(readers: Readers) -> None:
    """Name the stacks that still read one which is about to be destroyed or removed."""
    for message in readers.removal_warnings():
        show_diagnostics(Diagnostic(Severity.WARNING, message))


class DownloadProgress:
    """Progress of a download. Without a terminal, each stage is printed once."""

    def __init__(self) -> None:
        self.line: Text | None = None
        self._said: set[str] = set()

    def advance(self, label: str, done: int, total: int | None) -> None:
        self.line = fetching_line(label, done, total) if label else None
        if label and label not in self._said and not notices.is_terminal:
            self._said.add(label)
            say(f"{label}...")

    def on_event(self, event: Event) -> None:
        if isinstance(event, Fetching):
            self.advance(event.label, event.done, event.total)


@contextmanager
def fetch_progress() -> Iterator[Callable[[str, int, int | None], None]]:
    download = DownloadProgress()
    with displaying(lambda: download.line or Text()):
        yield download.advance


class UpdateProgress:
    def __init__(self, *, names_stacks: bool = False, shows_waits: bool = True) -> None:
        self._shows_waits = shows_waits
        self._line = _line_with_stack if names_stacks else _line
        self._download = DownloadProgress()
        self._running: dict[str, tuple[Step, float, str]] = {}

    def __call__(self, event: Event) -> None:
        show_diagnostics(event)
        self._download.on_event(event)
        match event:
            case StepStarted(step):
                self._running[step.key] = step, time.monotonic(), ""
            case StepWaiting(step, status):
                self._running[step.key] = step, self._running[step.key][1], status
                if self._shows_waits and not notices.is_terminal:
                    show([self._line(step, f"{OP_STYLES[step.op].running}:", status)], notices)
            case StepEnded(step, outcome, detail, _, seconds):
                self._running.pop(step.key, None)
                if step.is_hidden or not (step.is_change or outcome is Outcome.FAILED):
                    return
                word = done_word(step) if outcome is Outcome.DONE else str(outcome)
                remark = f"({duration(seconds)})" if seconds else ""
                if outcome is Outcome.SKIPPED and detail:
                    word, remark = f"{word}:", detail
                show([self._line(step, word, remark, "error" if outcome is Outcome.FAILED else "")], notices)

    def live_rows(self) -> Text:
        running = list(self._running.values())
        rows = [
            self._line(step, OP_STYLES[step.op].running, f"({time.monotonic() - since:.0f} s) {status}")
            for step, since, status in running[:_MAX_LIVE_ROWS]
        ]
        rows += [self._download.line] if self._download.line else []
        if len(running) > _MAX_LIVE_ROWS:
            rows.append(literal(f"  and {len(running) - _MAX_LIVE_ROWS} more", "muted"))
        return Text("\n", no_wrap=True, overflow="ellipsis").join(rows)


@contextmanager
def following_update(
    progress: UpdateProgress, stop: asyncio.Event, abandon: Callable[[], object]
) -> Iterator[None]:
    """Show a running update, and let signals stop it."""

    def stop_gracefully() -> None:
        stop.set()
        reads_cancelled.set()
        say("Stopping: running steps will end, and no more start. Press Ctrl+C again to abandon them.")

    with (
        written_in_background(),
        displaying(progress.live_rows),
        stopped_by_signals(stop_gracefully, abandon),
    ):
        yield


def _line_with_stack(step: Step, word: str, remark: str, style: str = "") -> Text:
    return Text.assemble(
        literal(f"{step.urn.project}/{step.urn.stack} ", "accent"), _line(step, word, remark, style)
    )


def _line(step: Step, word: str, remark: str, style: str = "") -> Text:
    op_style = OP_STYLES[step.op]
    return Text.assemble(
        (f"{op_style.sign} ", op_style.style),
        literal(step.urn.label),
        (f" {word} ", style or op_style.style),
        literal(remark, "muted"),
    )
