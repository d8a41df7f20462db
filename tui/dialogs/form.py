"""A dialog that asks for a few values. It shows errors in place, and keeps what was typed."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Label

from tui.dialogs.dialog import Dialog
from tui.dialogs.text_field import TextField
from tui.models.failure import describe_failure
from tui.views.diagnostics import diagnostic_lines
from tui.views.text import joined, offer
from tui.widgets.bar import Bar

Values = dict[str, str]


@dataclass(frozen=True, slots=True)
class FormField:
    name: str
    value: str = ""
    example: str = ""
    hidden: bool = False
    may_be_secret: bool = False
    """The user can toggle whether the value is a secret. `Form.secret` has the choice."""


class Form(Dialog[Values]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "next_field", priority=True),
        Binding("tab,down", "move(1)", priority=True),
        Binding("shift+tab,up", "move(-1)", priority=True),
        Binding("ctrl+s", "toggle_secret", priority=True),
    ]

    takes_keys_typed_ahead = True

    def __init__(
        self,
        title: str,
        fields: Sequence[FormField],
        lines: Sequence[Text] = (),
        submit: Callable[[Values], Awaitable[object]] | None = None,
    ) -> None:
        """The form closes once `submit` has accepted the values without raising."""
        super().__init__(title, lines)
        self.secret = any(each.hidden for each in fields)
        self._submit = submit
        self._submitting = False
        self._inputs = {each: TextField(each.value, each.example, password=each.hidden) for each in fields}
        self._hints = Bar(self._hint_line)

    def content(self) -> ComposeResult:
        yield self.body
        width = max(len(each.name) for each in self._inputs) + 2
        for field, input_ in self._inputs.items():
            yield Horizontal(Label(field.name.ljust(width), markup=False), input_, classes="field")
        yield self.remark
        yield self._hints

    def on_mount(self) -> None:
        next(iter(self._inputs.values())).activate()

    def is_busy(self) -> bool:
        return self._submitting

    def action_toggle_secret(self) -> None:
        for field, input_ in self._inputs.items():
            if field.may_be_secret:
                input_.password = self.secret = not input_.password
        self._hints.repaint()

    def action_move(self, step: int) -> None:
        inputs = list(self._inputs.values())
        here = next((at for at, each in enumerate(inputs) if each is self.focused), 0)
        inputs[(here + step) % len(inputs)].activate()

    def action_next_field(self) -> None:
        if self.focused is not list(self._inputs.values())[-1]:
            self.action_move(1)
        elif not self._submitting:
            self._submitting = True
            self.run_worker(
                self._finish({field.name: input_.value for field, input_ in self._inputs.items()})
            )

    async def _finish(self, values: Values) -> None:
        try:
            if self._submit:
                await self._submit(values)
        except Exception as error:
            self.show_remark(diagnostic_lines(describe_failure(error)))
            self._submitting = False
        else:
            self.answer(values)

    def _hint_line(self, width: int) -> Text:
        toggle = offer("ctrl+s", f"secret: {'yes' if self.secret else 'no'}")
        is_optional = any(each.may_be_secret for each in self._inputs)
        return joined([offer("enter", "done"), offer("esc", "cancel"), toggle if is_optional else None])
