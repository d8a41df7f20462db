"""Flows that send requests to the GitOps controller. They apply nothing themselves."""

from engine.api.plans import consent
from engine.gitops.resource import AUTO
from tui.dialogs.confirm import ConfirmPlan, ConfirmTarget
from tui.dialogs.question import YES
from tui.flows.context import ScreenContext
from tui.models.gitops import GitOpsModel
from tui.views.gitops import short_revision, source_of


async def approve(ui: ScreenContext, model: GitOpsModel) -> None:
    """Confirm and approve the selected Stack's pending plan. A plan that can't be shown can't be approved."""
    asked_for = model.chosen
    await model.plan_loaded()
    stack, pending, client = model.chosen, model.pending, model.client
    if not (asked_for and stack and client and stack.pending) or stack.uid != asked_for.uid:
        return ui.say("No plan is pending here.")
    if pending is None:
        return ui.say("The plan can't be read, so it can't be approved from here.")
    report = pending.report

    def blocker() -> str:
        now = model.find(stack.uid)
        if now is None or now.is_deleted or now.pending != report.plan:
            return (
                "This plan is no longer pending, so it can't be confirmed. Close this to see the current one."
            )
        if now.is_approved:
            return "It has been approved already."
        return f"The cluster can't be watched: {client.problem}" if client.problem else ""

    facts = [
        ("source", f"{source_of(stack)}  {short_revision(stack.status.get('lastAttemptedRevision', ''))}"),
        ("plan", report.plan),
        ("drift", report.drift),
    ]
    target = ConfirmTarget(
        f"{stack.namespace} / {stack.name}",
        stack.name,
        "",
        report.backend,
        blocker,
        model.events,
        facts,
        takes_message=False,
    )
    if await ui.ask(ConfirmPlan(target, pending.plan)) != YES:
        return None
    with_data_loss = bool(consent.accepted_losses(pending.plan))
    await client.approve(model.find(stack.uid) or stack, report.plan, with_data_loss=with_data_loss)
    ui.show_pane("gitops")
    when = "once the Stack is resumed" if stack.spec["suspend"] else "if it is still valid"
    return ui.say(f"Approved {report.plan}. The controller applies it {when}.")


async def request_run(ui: ScreenContext, model: GitOpsModel) -> None:
    if (stack := model.chosen) and model.client:
        await model.client.request_run(stack)
        applies = ", which applies its plan automatically" if stack.spec.get("approvePlan") == AUTO else ""
        ui.say(f"Asked for a run of {stack.label}{applies}.")
