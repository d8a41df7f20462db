"""What the workbench asks of the controller. It applies nothing itself."""

from engine.api.plans import consent
from engine.gitops.resource import AUTO
from tui.dialogs.confirm import ConfirmPlan, Subject
from tui.dialogs.question import YES
from tui.flows.context import ScreenContext
from tui.models.gitops import Overview
from tui.views.gitops import short_revision, source_of


async def approve(stage: ScreenContext, overview: Overview) -> None:
    """Only a plan that could be shown."""
    asked_for = overview.chosen
    await overview.plan_loaded()
    stack, pending, fleet = overview.chosen, overview.pending, overview.fleet
    if not (asked_for and stack and fleet and stack.pending) or stack.uid != asked_for.uid:
        return stage.say("No plan is pending here.")
    if pending is None:
        return stage.say("The plan can't be read, so it can't be approved from here.")
    report = pending.report

    def obstacle() -> str:
        now = overview.find(stack.uid)
        if now is None or now.is_deleted or now.pending != report.plan:
            return "This plan is no longer pending, so it can't be confirmed. Close this to see what is."
        if now.is_approved:
            return "It has been approved already."
        return f"The cluster can't be followed: {fleet.problem}" if fleet.problem else ""

    facts = [
        ("source", f"{source_of(stack)}  {short_revision(stack.status.get('lastAttemptedRevision', ''))}"),
        ("plan", report.plan),
        ("drift", report.drift),
    ]
    subject = Subject(
        f"{stack.namespace} / {stack.name}",
        stack.name,
        "",
        report.backend,
        obstacle,
        facts,
        takes_message=False,
    )
    if await stage.ask(ConfirmPlan(subject, pending.plan)) != YES:
        return None
    with_data_loss = bool(consent.accepted_losses(pending.plan))
    await fleet.approve(overview.find(stack.uid) or stack, report.plan, with_data_loss=with_data_loss)
    stage.show_pane("gitops")
    when = "once the Stack is resumed" if stack.spec["suspend"] else "if it still holds"
    return stage.say(f"Approved {report.plan}. The controller applies it {when}.")


async def request_run(stage: ScreenContext, overview: Overview) -> None:
    if (stack := overview.chosen) and overview.fleet:
        await overview.fleet.request_run(stack)
        applies = ", which applies what it finds" * (stack.spec.get("approvePlan") == AUTO)
        stage.say(f"Asked for a run of {stack.label}{applies}.")
