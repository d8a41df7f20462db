"""The dialog in which the plans of several stacks are approved together."""

from rich.text import Text

from engine.platform.previews import PlatformPlan
from tui.dialogs.confirm import Confirm, ConfirmTarget
from tui.views.confirmation import PlanReview
from tui.views.platform import plans_table, platform_details, platform_review
from tui.views.text import facts, plural, sections


class ConfirmPlatform(Confirm):
    def __init__(self, target: ConfirmTarget, planned: PlatformPlan) -> None:
        plans = planned.changing.values()
        super().__init__(f"Update {plural(len(plans), 'stack')} of {target.name}?", target, plans)
        self._planned = planned

    def facts(self) -> list[Text]:
        about = facts([("state", self._target.backend), ("message", self.message)])
        return sections(plans_table(self._planned), about)

    def review(self, width: int) -> PlanReview:
        return platform_review(self._planned, width)

    def details(self, width: int) -> list[Text]:
        return platform_details(self._planned, width)
