"""The dialog in which a plan is approved."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from rich.text import Text

from engine.api.plans import consent, review_plan
from engine.model.plan import Kind, Plan
from tui.dialogs.dialog import ask
from tui.dialogs.form import Form, FormField
from tui.dialogs.question import NO, YES, Question
from tui.models.events import (
    ClusterStacksChanged,
    EventBus,
    PlanChanged,
    PreviewEnded,
    PreviewStarted,
    StoredStateChanged,
)
from tui.views.confirmation import plan_details, plan_facts, target_words
from tui.views.review import review_lines
from tui.views.summary import TITLES
from tui.views.text import literal, sections

_DETAILS, _MESSAGE = "details", "message"
_MAY_BLOCK = PreviewStarted, PreviewEnded, PlanChanged, StoredStateChanged, ClusterStacksChanged


@dataclass(frozen=True, slots=True)
class ConfirmTarget:
    """The stack that a plan is for."""

    place: str
    name: str
    """The name that the user types to confirm a destroy or a loss of data."""
    cluster: str
    """Shown if the plan names no target."""
    backend: str
    blocker: Callable[[], str]
    """Returns why the plan can't be confirmed at the moment, or an empty string."""
    events: EventBus
    """Announces the changes that `blocker` depends on."""
    facts: Sequence[tuple[str, str]] = ()
    takes_message: bool = True


class ConfirmPlan(Question):
    """Asks for approval of one plan. "Yes" is disabled while that plan is blocked or out of date."""

    def __init__(self, target: ConfirmTarget, plan: Plan, *, left_out: int = 0) -> None:
        kind, typed = plan.request.kind, consent.needs_typed_name(plan)
        version = f" to update {plan.request.version}" if kind is Kind.ROLLBACK else ""
        super().__init__(
            f"{TITLES[kind]} {target.place}{version}?",
            [Text()],
            (YES, NO, _DETAILS, _MESSAGE) if target.takes_message else (YES, NO, _DETAILS),
            typed=target.name if typed else "",
            why_typed="This deletes everything. " if kind is Kind.DESTROY else "This loses stored data. ",
            classes="-danger" if typed else "",
        )
        self.message = ""
        self._target = target
        self._plan = plan
        self._left_out = left_out
        self._in_detail = False
        self._blocker = ""
        self._subscription = ExitStack()

    def on_mount(self) -> None:
        self.body.show(self._lines(lambda: review_lines(review_plan(self._plan))))
        self._subscription.callback(self._target.events.subscribe(lambda _: self._check(), *_MAY_BLOCK))
        self._check()

    def on_unmount(self) -> None:
        self._subscription.close()

    def is_enabled(self, answer: str) -> bool:
        return answer != YES or not self._target.blocker()

    def handle_answer(self, answer: str) -> None:
        if answer == _DETAILS:
            self._in_detail = not self._in_detail
            self.set_class(self._in_detail, "-tall")
            self.run_worker(self._show_body(), group="body", exclusive=True, exit_on_error=False)
        elif answer == _MESSAGE:
            self.run_worker(self._ask_for_message(), exit_on_error=False)
        else:
            self.answer(answer)

    async def _show_body(self) -> None:
        plan, width = self._plan, self.body.width
        view = (
            (lambda: plan_details(plan, width))
            if self._in_detail
            else (lambda: review_lines(review_plan(plan)))
        )
        self.body.show(await asyncio.to_thread(self._lines, view), fresh=True)

    def _lines(self, view: Callable[[], list[Text]]) -> list[Text]:
        target = self._target
        cluster = target_words(self._plan.basis.targets.values()) or target.cluster
        where = [*target.facts, ("cluster", cluster), ("state", target.backend)]
        about = plan_facts(self._plan, where, left_out=self._left_out, message=self.message)
        return sections(about, view())

    async def _ask_for_message(self) -> None:
        if given := await ask(
            self.app, Form("A message for the history", [FormField("message", self.message)])
        ):
            self.message = given["message"]
            await self._show_body()

    def _check(self) -> None:
        if (blocker := self._target.blocker()) != self._blocker:
            self._blocker = blocker
            self.show_remark([literal(blocker, "warning")] if blocker else [])
            self.show_answers()
