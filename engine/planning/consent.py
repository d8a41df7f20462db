"""What a person must confirm, and how. Every front end follows these rules."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Final

from engine.model.plan import Kind, Plan, Step
from engine.planning.data_loss import losses_in
from engine.planning.parts import with_parts

ALL: Final = "all"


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
    return plan.request.kind is Kind.DESTROY or any(
        step.holds_data and (step.is_destructive or step.also_deletes) for step in with_parts(plan.steps)
    )


def step_needs_typed_name(step: Step) -> bool:
    """The same for a step that the preview couldn't show."""
    return any(each.holds_data for each in risky_steps([step]))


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
