"""What a recovery found, in words."""

from rich.text import Text

from engine.model.record import Action
from engine.model.recovery import Choice, Finding, Interrupted, Recovery
from engine.model.state_move import InterruptedMove
from tui.views.text import literal, plural

_FINDINGS = {
    Finding.OURS: "exists, and this stack created it",
    Finding.EXISTS: "exists, but nothing shows that this stack created it",
    Finding.ABSENT: "doesn't exist",
    Finding.UNKNOWN: "can't be looked up without its id",
}


def recovery_preamble(recovery: Recovery) -> list[Text]:
    lines = []
    if recovery.holder:
        lines.append(literal(f"The lock's holder is gone: {recovery.holder}."))
    if recovery.move:
        return [*lines, *_move_lines(recovery.move)]
    if recovery.overtaken:
        lines.append(
            literal("Another tool has written the state since, so each operation was looked up.", "warning")
        )
    elif recovery.completed:
        lines.append(
            literal(f"{plural(recovery.completed, 'finished operation')} will be replayed from the journal.")
        )
    count = len(recovery.interrupted)
    return [
        *lines,
        literal(f"{plural(count, 'operation')} interrupted:" if count else "No operation was in flight."),
    ]


def _move_lines(move: InterruptedMove) -> list[Text]:
    what = f"A move of {plural(move.count, 'resource')} from {move.source} to {move.destination} was interrupted."
    if move.can_finish:
        return [literal(what), literal("It will be finished in both stacks.")]
    why = (
        f"It will be given up: {move.destination} doesn't have the resources, and a stack has changed since."
    )
    return [literal(what), literal(why, "warning")]


def consequence(item: Interrupted, choice: Choice | None) -> Text:
    """Describe what the recovery will do with an interrupted operation."""
    if not item.needs_choice:
        if item.finding is Finding.ABSENT:
            return literal("forget" if item.action is Action.CREATING else "record as gone", "muted")
        return literal("apply again later" if item.action is Action.UPDATING else "keep", "muted")
    if choice is None:
        return literal("adopt", "create") if item.finding is Finding.OURS else literal("undecided", "warning")
    return literal(f"adopt {choice.id}".strip(), "create") if choice.adopt else literal("forget", "delete")


def finding_words(item: Interrupted) -> Text:
    return literal(f"{item.action}: {_finding(item)}", "muted")


def _finding(item: Interrupted) -> str:
    if item.problem:
        return f"is unknown, because its look-up failed ({' '.join(item.problem.split())})"
    return _FINDINGS[item.finding]


def interrupted_line(item: Interrupted, choice: Choice | None) -> Text:
    where = f" {item.record.id}" if item.record.id else ""
    facts = literal(f" while {item.action}:{where} {_finding(item)} → ", "muted")
    return Text.assemble(literal(item.record.urn.label), facts, consequence(item, choice))
