"""The question before an action, and the note after it."""

from collections.abc import Sequence

from rich.text import Text

from engine.model.action import PreparedAction, Verb
from tui.views.confirmation import target_words
from tui.views.text import facts, indented, literal, plural, sections


def action_title(actions: Sequence[PreparedAction]) -> str:
    first, verb = actions[0], actions[0].request.verb
    if len(actions) > 1:
        return f"{verb.word.capitalize()} {plural(len(actions), 'workload')}?"
    if verb is Verb.RUN_NOW:
        return f"Run {first.label} now?"
    return f"{verb.word.capitalize()} {first.label}?"


def action_lines(place: str, actions: Sequence[PreparedAction], left_out: Sequence[str]) -> list[Text]:
    """Describe actions of one verb. `left_out` has the reason for each one that was refused."""
    first, clusters = actions[0], {each.target.label for each in actions}
    replicas = "" if first.replicas is None else f"{first.replicas} → {first.request.replicas}"
    about = facts(
        [
            ("stack", place),
            ("cluster", target_words(each.target for each in actions)),
            ("object", first.label if len(actions) == 1 else ""),
            ("replicas", replicas),
        ]
    )
    if len(actions) == 1:
        body = _warnings(first)
    else:
        # Those with a warning come first, so that they are in view.
        body = [
            line
            for each in sorted(actions, key=lambda each: not each.warnings)
            for line in (
                literal(each.label if len(clusters) == 1 else f"{each.label} on {each.target.label}"),
                *indented(_warnings(each)),
            )
        ]
    effect = min(actions, key=lambda each: len(each.warnings)).effect
    refusals = [literal(f"Left out: {each}", "error") for each in left_out]
    return sections(about, refusals, body, [literal(effect, "muted")] if effect else [])


def _warnings(action: PreparedAction) -> list[Text]:
    return [literal(each, "warning") for each in action.warnings]


def done_note(actions: Sequence[PreparedAction]) -> str:
    first = actions[0]
    match first.request.verb:
        case Verb.RESTART:
            return f"Restarting {first.label if len(actions) == 1 else plural(len(actions), 'workload')}."
        case Verb.SCALE:
            return f"Scaled {first.label} to {first.request.replicas}."
        case Verb.DELETE_POD:
            return f"Deleted {first.label}."
        case Verb.RUN_NOW:
            return f"Started Job {first.job}."
