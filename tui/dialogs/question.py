"""A question with a row of answers. The safe answer is selected at first."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input

from engine.api.plans import consent
from tui.dialogs.dialog import Dialog
from tui.views.text import literal
from tui.widgets.bar import Choices
from tui.widgets.lines import Lines
from tui.widgets.painting import set_title

YES, NO = "yes", "no"


class Question(Dialog[str]):
    """A question whose answers can also be picked by their first letter.

    With `typed`, "yes" and "all" are accepted only after that word has been typed. A question that offers "yes" is an
    approval, and so takes the name of a guarded stack, unless `is_approval` is false.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,shift+tab", "choose(-1)", priority=True),
        Binding("right,tab", "choose(1)", priority=True),
        Binding("up", "scroll_body(-1)", priority=True),
        Binding("down", "scroll_body(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(
        self,
        title: str,
        lines: Sequence[Text],
        answers: Sequence[str] = (YES, NO),
        *,
        typed: str = "",
        why_typed: str = "",
        is_approval: bool = True,
        classes: str = "",
    ) -> None:
        super().__init__(title, lines, classes=classes)
        self.answers = answers
        self._default = self._chosen = answers.index(NO) if NO in answers else len(answers) - 1
        self._typed = typed
        self._why_typed = why_typed
        self._guard_reason = ""
        self.is_approval = is_approval and YES in answers
        self._choices = Choices(self._pick, beside=self.beside_answers)

    def guard(self, name: str, reason: str) -> None:
        """Take the name of a guarded stack, and say so. Call it before the dialog is shown."""
        if not self._guard_reason:
            self._title = f"GUARDED · {self._title}"
        self._typed, self._guard_reason = name, reason
        self.add_class("-guarded")

    def prompt(self) -> Text:
        """The line that asks for the typed word, with every reason for it."""
        reasons = "".join(f"{each} " for each in (self._guard_reason, self._why_typed) if each)
        return Text.assemble(
            literal(reasons, "warning"), "Type ", literal(self._typed, "shortcut"), " to confirm:"
        )

    def content(self) -> ComposeResult:
        yield self.body
        with Vertical(classes="foot"):
            yield self.remark
            if self._typed:
                yield Lines([self.prompt()], classes="prompt")
                yield Input(compact=True)
            yield self._choices

    def on_mount(self) -> None:
        self.body.on_view_change = self.on_body_scroll
        self.show_answers()

    def on_body_scroll(self) -> None:
        if position := self.body.position:
            position.append(" · ↑↓ scroll", "muted")
        set_title(self.query_one(".frame"), position, below=True)

    def beside_answers(self, room: int) -> Text:
        hint = (
            "←→ enter"
            if self._typed or len(self.answers) == 1
            else f"←→ enter, or {' '.join(each[0] for each in self.answers)}"
        )
        return literal(hint if len(hint) <= room and len(self.answers) > 1 else "", "muted")

    def is_enabled(self, answer: str) -> bool:
        return True

    def show_answers(self) -> None:
        if not self.is_enabled(self.answers[self._chosen]):
            self._chosen = self._default
        labels = [literal(f" {each} ", "" if self.is_enabled(each) else "guide") for each in self.answers]
        self._choices.show(labels, self._chosen)

    def handle_answer(self, answer: str) -> None:
        self.answer(answer)

    def action_choose(self, step: int) -> None:
        self._chosen = (self._chosen + step) % len(self.answers)
        if not self.is_enabled(self.answers[self._chosen]):
            self._chosen = (self._chosen + step) % len(self.answers)
        self.show_answers()

    def action_scroll_body(self, lines: int) -> None:
        self.body.move(lines)

    def action_page(self, pages: int) -> None:
        self.body.move(pages * max(1, self.body.size.height - 1))

    def on_key(self, event: events.Key) -> None:
        initials = [each[0] for each in self.answers]
        if self._typed:
            return
        if event.key == "enter":
            self._pick(self._chosen)
        elif event.character and event.character.lower() in initials:
            self._pick(initials.index(event.character.lower()))
        elif event.key in ("j", "k"):
            self.body.move(1 if event.key == "j" else -1)
        elif event.character in ("q", "?"):
            self.answer(None)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._chosen = self.answers.index(YES) if event.value == self._typed else self._default
        self.show_answers()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        mistyped = event.value not in ("", self._typed) and self._chosen == self._default
        self._pick(self.answers.index(YES) if mistyped else self._chosen)

    def _pick(self, index: int) -> None:
        answer = self.answers[index]
        if answer in (YES, consent.ALL) and self._typed and self.query_one(Input).value != self._typed:
            self.show_remark([literal(f'"{self._typed}" has not been typed. Press Esc to cancel.', "error")])
        elif self.is_enabled(answer):
            self.handle_answer(answer)
