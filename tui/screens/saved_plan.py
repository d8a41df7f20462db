"""The screen of a saved plan. It has no project, no cluster and no action that changes anything."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from rich.text import Text

from engine.model.plan import Plan
from tui.flows.context import ScreenContext
from tui.panes.plan import PlanPane
from tui.preferences.actions import SAVED_PLAN_ACTIONS
from tui.screens.panes import AppServices, PaneScreen
from tui.views.confirmation import target_noun, target_words
from tui.views.git import checkout_label
from tui.views.summary import plan_summary, stack_of
from tui.views.text import literal, short_path, spread


class SavedPlanPane(PlanPane):
    NAME = "plan"

    def __init__(self, ui: ScreenContext, plan: Plan) -> None:
        super().__init__(ui)
        self._plan = plan
        self._heading = plan_summary(plan)

    @property
    def plan(self) -> Plan:
        return self._plan

    def heading(self) -> Text:
        return self._heading

    def placeholder(self) -> list[Text]:
        return [literal("The plan has no steps.", "muted")]

    def hints(self) -> Iterator[str]:
        yield from (
            "open",
            "next_change",
            "filter",
            "next_detail",
            "copy_review",
            "hide_unchanged",
            "palette",
        )

    def go_back(self) -> None:
        """There is no other pane."""


class SavedPlanScreen(PaneScreen[None]):
    ACTIONS = SAVED_PLAN_ACTIONS

    def __init__(self, services: AppServices, plan: Plan, file: Path) -> None:
        super().__init__(services, [SavedPlanPane.NAME])
        self.pane = SavedPlanPane(self, plan)
        self.panes = {self.pane.NAME: self.pane}
        self._plan = plan
        self._file = short_path(file)

    def header(self, width: int) -> Text:
        place = literal(stack_of(self._plan).replace("/", " / "), "heading")
        if self._plan.git:
            place += Text.assemble("  ", checkout_label(self._plan.git.checkout))
        if targets := self._plan.basis.targets.values():
            place += Text.assemble((f"  {target_noun(targets)}: ", "muted"), literal(target_words(targets)))
        return spread(place, literal("read-only", "warning"), width)

    def tab_bar(self) -> tuple[Sequence[Text], int]:
        return [literal(f"Saved plan {self._plan.id[:12]}")], 0

    def status(self, width: int) -> Text:
        return literal(f"To apply it: stackdeck up --plan {self._file}", "muted")

    def action_quit(self) -> None:
        self.app.exit()
