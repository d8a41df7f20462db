"""The dialog in which a plan is approved."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from rich.text import Text
from textual.geometry import Size

from engine.api.plans import consent, review_plan
from engine.model.plan import Kind, Plan
from tui.dialogs.dialog import ask
from tui.dialogs.form import Form, FormField
from tui.dialogs.question import NO, YES, Question
from tui.models.events import (
    ClusterStacksChanged,
    EventBus,
    GridChanged,
    PlanChanged,
    PreviewEnded,
    PreviewStarted,
    StoredStateChanged,
)
from tui.views.confirmation import (
    PlanReview,
    plan_details,
    plan_facts,
    plan_review,
    target_noun,
    target_words,
)
from tui.views.review import ReviewLayout
from tui.views.summary import TITLES
from tui.views.text import literal, sections
from tui.widgets.painting import wrapped

_MIN_SIZE = Size(40, 14)
_WIDTH = 100
_FRAME_WIDTH, _FRAME_HEIGHT = 6, 5
PLAN_HAS_CHANGED = (
    "The plan has changed since this opened, so it can't be confirmed. Close this to see the new one."
)
_CHECKING = "Something has changed. Checking whether the plan is still valid…"
_CONFIRMED = "Confirmed. The update starts if the plan is still valid. Esc cancels."
_DETAILS, _MESSAGE = "details", "message"
_MAY_BLOCK = PreviewStarted, PreviewEnded, PlanChanged, StoredStateChanged, ClusterStacksChanged, GridChanged


@dataclass(frozen=True, slots=True)
class ConfirmTarget:
    """The stack that a plan is for."""

    place: str
    name: str
    """The name that the user types to confirm a destroy, a loss of data, or any plan of a guarded stack."""
    cluster: str
    """Shown if the plan names no target."""
    backend: str
    blocker: Callable[[], str]
    """Returns why the plan can't be confirmed at the moment, or an empty string."""
    events: EventBus
    """Announces the changes that `blocker` depends on."""
    facts: Sequence[tuple[str, str]] = ()
    takes_message: bool = True
    is_checking: Callable[[], bool] = lambda: False
    """Returns whether a preview is running, whose result may block the plan."""


class Confirm(Question):
    """Asks for approval of the plans that a subclass shows.

    "Yes" is disabled while they are blocked or out of date, and until their losses were in view. A check can
    start at any moment, so a "yes" during one waits for its end, and counts only if they are still valid.
    """

    def __init__(self, title: str, target: ConfirmTarget, plans: Collection[Plan]) -> None:
        typed = any(map(consent.needs_typed_name, plans))
        super().__init__(
            title,
            [Text()],
            (YES, NO, _DETAILS, _MESSAGE) if target.takes_message else (YES, NO, _DETAILS),
            typed=target.name if typed else "",
            why_typed=" ".join(dict.fromkeys(filter(None, map(consent.danger_of, plans)))),
            classes="-danger" if typed else "",
        )
        if any(plan.is_guarded for plan in plans):
            self.guard(target.name, consent.GUARDED)
        self.message = ""
        self._target = target
        self._losses_end = 0
        self._seen = 0
        """How many lines, from the first on, have been in view."""
        self._has_shown_losses = False
        self._in_detail = False
        self._remark = ""
        self._is_confirmed = False
        self._subscription = ExitStack()

    def facts(self) -> list[Text]:
        raise NotImplementedError

    def review(self, width: int) -> PlanReview:
        raise NotImplementedError

    def details(self, width: int) -> list[Text]:
        """It is called in a thread."""
        raise NotImplementedError

    def on_mount(self) -> None:
        self._subscription.callback(self._target.events.subscribe(lambda _: self._check(), *_MAY_BLOCK))
        self._show_review()

    def on_resize(self) -> None:
        self._fit_body()
        if not self._in_detail:
            self._show_review()

    def on_unmount(self) -> None:
        self._subscription.close()

    def is_enabled(self, answer: str) -> bool:
        return answer != YES or not self._why_not()

    def on_body_scroll(self) -> None:
        super().on_body_scroll()
        shown = self.body.in_view
        if (
            self.body.size.height
            and not (self._in_detail or self._is_too_small())
            and shown.start <= self._seen
        ):
            self._seen = max(self._seen, shown.stop)
            self._has_shown_losses |= self._seen >= self._losses_end
        self._check()

    def handle_answer(self, answer: str) -> None:
        self._is_confirmed = answer == YES
        self._check()
        if answer == _DETAILS:
            self._in_detail = not self._in_detail
            self.set_class(self._in_detail, "-tall")
            self.run_worker(self._show_body(), group="body", exclusive=True, exit_on_error=False)
        elif answer == _MESSAGE:
            self.run_worker(self._ask_for_message(), exit_on_error=False)
        elif answer != YES:
            self.answer(answer)

    def _is_too_small(self) -> bool:
        return self.app.size.width < _MIN_SIZE.width or self.app.size.height < _MIN_SIZE.height

    def _why_not(self) -> str:
        if self._is_too_small():
            return "Enlarge the terminal to see the plan."
        if self._losses_end and not self._has_shown_losses:
            return self._target.blocker() or "More losses are listed below. Scroll to their end to confirm."
        return self._target.blocker()

    def _text_width(self) -> int:
        return min(self.app.size.width, _WIDTH) - _FRAME_WIDTH

    def _fit_body(self) -> None:
        """Give the plan all the height that the frame, the remark and the answers leave."""
        prompt = len(wrapped(self.prompt(), self._text_width())) + 2 if self._typed else 0
        taken = _FRAME_HEIGHT + (3 if self._remark else 0) + prompt
        self.body.styles.max_height = max(0, self.app.size.height - taken)

    def _show_review(self, *, fresh: bool = False) -> None:
        facts, width = self.facts(), self._text_width()
        lines, losses_end = self.review(width)
        self._losses_end = losses_end and len(facts) + 1 + losses_end
        self._seen = 0
        self.body.show(sections(facts, lines), fresh=fresh or not self._has_shown_losses)
        self._check()

    async def _show_body(self) -> None:
        if self._in_detail:
            details = await asyncio.to_thread(self.details, self.body.width)
            self.body.show(sections(self.facts(), details), fresh=True)
        else:
            self._show_review(fresh=True)

    async def _ask_for_message(self) -> None:
        if given := await ask(
            self.app, Form("A message for the history", [FormField("message", self.message)])
        ):
            self.message = given["message"]
            await self._show_body()

    def _check(self) -> None:
        remark = self._why_not()
        if remark:
            self._is_confirmed = False
        elif self._target.is_checking():
            remark = _CONFIRMED if self._is_confirmed else _CHECKING
        elif self._is_confirmed:
            return self.answer(YES)
        if remark != self._remark and (self.body.size.height or not self._losses_end or self._is_too_small()):
            self._remark = remark
            self._fit_body()
            self.show_remark([literal(remark, "warning")] if remark else [])
            self.show_answers()
        return None


class ConfirmPlan(Confirm):
    def __init__(self, target: ConfirmTarget, plan: Plan, *, left_out: int = 0) -> None:
        kind = plan.request.kind
        version = f" to update {plan.request.version}" if kind is Kind.ROLLBACK else ""
        super().__init__(f"{TITLES[kind]} {target.place}{version}?", target, [plan])
        self._plan = plan
        self._review = review_plan(plan)
        self._left_out = left_out

    def facts(self) -> list[Text]:
        target = self._target
        targets = self._plan.basis.targets.values()
        where = [
            *target.facts,
            (target_noun(targets), target_words(targets) or target.cluster),
            ("state", target.backend),
        ]
        return plan_facts(self._plan, where, left_out=self._left_out, message=self.message)

    def review(self, width: int) -> PlanReview:
        return plan_review(self._plan, self._review, ReviewLayout(width))

    def details(self, width: int) -> list[Text]:
        return plan_details(self._plan, width)
