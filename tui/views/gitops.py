"""A cluster's Stack as a row, and as a page."""

from collections.abc import Sequence
from datetime import datetime

from rich.text import Text

from engine.api.project import without_credentials
from engine.gitops.resource import AUTO, StackObject
from engine.model.diagnostic import Diagnostic
from tui.views.rows import Cells
from tui.views.text import facts, joined, literal, paragraph, plural, sections

_WAITS = {
    "Suspended": "suspended",
    "DependencyNotReady": "waits for a dependency",
    "DependantExists": "waits for a dependent's deletion",
    "SourceNotReady": "waits for its source",
}
_UNDER_WAY = {
    "": "no controller has seen it",
    "Planning": "planning",
    "Applying": "applying",
    "Deleting": "deleting",
}
_COMMIT_DIGITS = 8


def introduction(missing: Diagnostic | None) -> list[Text]:
    """Say what the tab is for and how to start. `missing` is what has to be set up first, if anything."""
    purpose = (
        "With GitOps, a controller in the cluster previews each commit of a git repository. "
        "This tab lists its Stacks, where you read and approve their plans."
    )
    if missing:
        state = f"It is optional, and not set up ({missing.message})."
        steps = [
            *paragraph(missing.hint),
            literal("Then run the controller: see `stackdeck controller --help`."),
        ]
    else:
        state = "There are no Stacks. New ones appear here automatically."
        steps = [
            literal("Apply a Stack that names a repository, and run the controller: see docs/gitops.md.")
        ]
    return sections([literal(purpose)], [literal(state, "muted")], [literal("To start", "heading"), *steps])


def is_failing(stack: StackObject) -> bool:
    return _state(stack)[2] == "error"


def _state(stack: StackObject) -> tuple[str, str, str]:
    """Return the sign, description and style of a Stack's state."""
    reason = stack.ready.get("reason", "")
    if reason in _WAITS:
        return "–", _WAITS[reason], "muted"
    if stack.ready.get("status") == "True":
        return "●", "ready" if stack.is_ready else "changed", "success" if stack.is_ready else "muted"
    if reason == "PlanPending":
        summary = stack.status.get("plan", {}).get("summary", "")
        return ("◐", "approved", "accent") if stack.is_approved else ("~", f"to approve: {summary}", "update")
    if reason in _UNDER_WAY:
        return "◐", _UNDER_WAY[reason], "accent"
    return ("–", "destroyed", "muted") if reason == "Destroyed" else ("✗", reason, "error")


def stack_cells(stack: StackObject) -> Cells:
    sign, words, style = _state(stack)
    remarks = ["being deleted"] if stack.is_deleted else []
    if stack.run and sign != "◐":
        remarks.append("running")
    status = joined([literal(words, style), *(literal(each, "muted") for each in remarks)])
    return Cells(Text.assemble(" ", (sign, style), " "), status)


def stacks_heading(stacks: Sequence[StackObject]) -> Text:
    pending = sum(bool(each.pending) and not each.is_approved for each in stacks)
    failing = sum(map(is_failing, stacks))
    return joined(
        [
            literal(plural(len(stacks), "Stack")),
            literal(f"{pending:,} to approve", "update") if pending else None,
            literal(f"{failing:,} failing", "error") if failing else None,
        ]
    )


def source_of(stack: StackObject) -> str:
    if reference := stack.spec.get("sourceRef"):
        return f"{reference['kind']} {reference['name']}"
    return without_credentials(stack.spec["source"]["git"]["url"])


def short_revision(revision: str) -> str:
    """`main@sha1:0123456789…` as `main@01234567`."""
    name, at, digest = revision.rpartition("@")
    return f"{name}{at}{digest.rpartition(':')[2][:_COMMIT_DIGITS]}"


def stack_page(stack: StackObject, offers: list[Text]) -> list[Text]:
    spec, status = stack.spec, stack.status
    applied, attempted = (status.get(f"last{each}Revision", "") for each in ("Applied", "Attempted"))
    said = [
        line
        for each in status.get("conditions", ())
        if each["type"] == "Ready" or each["reason"] in ("BackingOff", "Waiting")
        for line in paragraph(
            each["message"], "error" if each["type"] == "Ready" and is_failing(stack) else ""
        )
    ]
    about = [
        ("source", source_of(stack)),
        ("path", spec["path"] if spec["path"] != "." else ""),
        ("stack", spec["stack"]),
        ("state", spec.get("backend", "")),
        ("applied", short_revision(applied)),
        ("tried", short_revision(attempted) if attempted != applied else ""),
        ("approval", "automatic" if spec.get("approvePlan") == AUTO else "manual"),
        ("may lose data of", ", ".join(spec.get("replace", ()))),
        ("depends on", ", ".join(stack.dependencies)),
        ("outputs in", spec.get("writeOutputsToSecret", {}).get("name", "")),
        (
            "on deletion",
            "destroy its resources" if spec["destroyResourcesOnDeletion"] else "leave its resources",
        ),
        ("runs", f"every {spec['interval']}, as {spec['serviceAccountName']}"),
        ("last run", _when(stack.last_ended)),
    ]
    return sections(said, offers, facts(about))


def _when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""
