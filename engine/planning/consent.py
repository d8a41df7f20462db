"""What a person must confirm, and how. Every front end follows these rules."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Final

from engine.model.plan import Kind, Plan, Step
from engine.planning.data_loss import losses_in
from engine.planning.parts import with_parts

ALL: Final = "all"
GUARDED: Final = "The stack is guarded."
_LOSES_DATA: Final = "This loses stored data."


def risky_steps(steps: Iterable[Step]) -> list[Step]:
    """Select the steps, and the steps of their parts, that delete something."""
    return [
        step
        for whole in steps
        for step in ([whole] if whole.is_destructive else with_parts([whole]))
        if (step.is_destructive or step.also_deletes) and not step.is_hidden
    ]


def needs_typed_name(plan: Plan) -> bool:
    """Whether approving `plan` takes the stack's name, because a plain "yes" is not enough."""
    return plan.is_guarded or bool(danger_of(plan))


def danger_of(plan: Plan) -> str:
    """Say why `plan` takes the stack's name even if the stack is not guarded. Empty if it doesn't.

    A prompt for the name must show this, since the name also accepts the plan's losses of data.
    """
    request = plan.request
    if request.kind is Kind.DESTROY and not (request.targets or request.excludes):
        return "This deletes everything."
    if any(step.holds_data and (step.is_destructive or step.also_deletes) for step in with_parts(plan.steps)):
        return _LOSES_DATA
    return "This destroys resources." if request.kind is Kind.DESTROY else ""


def danger_of_step(step: Step) -> str:
    """The same for a step that the preview couldn't show."""
    return _LOSES_DATA if any(each.holds_data for each in risky_steps([step])) else ""


def accepted_losses(plan: Plan) -> tuple[str, ...]:
    """Return `Controls.may_lose_data` for a plan that the user has approved by typing the stack's name."""
    return tuple(step.urn.pattern for step in losses_in(plan))


def with_answer_all(ask: Callable[[Step, bool], Awaitable[str | None]]) -> Callable[[Step], Awaitable[bool]]:
    """Make a `Controls.ask` for which the answer `ALL` approves every later step that is not risky.

    `ask` gets the step and whether to offer `ALL`. Any answer but "yes" or an offered `ALL` refuses the step.
    """
    said_all = False

    async def approves(step: Step) -> bool:
        nonlocal said_all
        offer_all = not risky_steps([step])
        if said_all and offer_all:
            return True
        answer = await ask(step, offer_all)
        if answer == ALL and offer_all:
            said_all = True
            return True
        return answer == "yes"

    return approves
