"""Chooses same, update or replace from the provider's diff and the resource's options."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.paths import PropertyPath, format_path, overlaps, parse_path, value_at
from engine.model.plan import HIDDEN_NOTE, Op, Step
from engine.model.record import Record
from engine.model.values import Secret, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths


def decide(
    goal: Goal,
    old: Record,
    new: Record,
    diff: Diff,
    *,
    forced: Sequence[str] = (),
    possible: Sequence[str] = (),
) -> Step:
    """Decide the step from `old` to `new`.

    `forced` and `possible` are the certain and the uncertain causes for a replacement that lie outside the inputs.
    """
    certain = [
        *forced,
        *(["it is tainted"] if old.tainted else []),
        *([] if diff.uncertain else diff.replaces),
    ]
    doubtful = [*possible, *(diff.replaces if diff.uncertain else [])]
    before, after = reveal(old.replacement_trigger), reveal(new.replacement_trigger)
    if before is not None and after is not None:
        if has_unknown(after):
            doubtful.append("its replacement trigger is not known yet")
        elif changed_paths({"": before}, {"": after}):
            certain.append("its replacement trigger changed")
    patterns = [parse_path(pattern) for pattern in goal.replace_on_changes]
    for path in diff.changed:
        if any(overlaps(pattern, path) for pattern in patterns) and not _only_secrecy(old, new, path):
            (doubtful if has_unknown(value_at(new.inputs, path)) else certain).append(format_path(path))

    if diff.refusal and not certain:
        raise StackdeckError(
            diff.refusal,
            hint=f"To delete it and create it again, add --replace {shlex.quote(new.urn.pattern)}. "
            "Whatever it stores is lost.",
        )
    notes = (*diff.notes, *state_edits(old, new))
    if hidden := [
        text for text in new.hide_diffs if any(overlaps(parse_path(text), at) for at in diff.changed)
    ]:
        notes += (f"{HIDDEN_NOTE}{', '.join(hidden)}",)
    step = Step(Op.SAME, new.urn, old, new, changed=diff.changed, notes=notes)
    if certain or doubtful:
        return replace(
            step,
            op=Op.REPLACE,
            reasons=tuple(dict.fromkeys(certain or doubtful)),
            uncertain=not certain,
            holds_data=diff.loses_data,
            delete_first=diff.delete_first
            if goal.delete_before_replace is None
            else goal.delete_before_replace,
        )
    if old.init_errors:
        # A note is one line. The rest of an error is detail, such as the log of a pod.
        reason = old.init_errors[0].partition("\n")[0].removesuffix(":")
        return replace(step, op=Op.UPDATE, notes=(*step.notes, f"tried again: {reason}"))
    return replace(step, op=Op.UPDATE) if diff.changed else replace(step, notes=state_edits(old, new))


def _only_secrecy(old: Record, new: Record, path: PropertyPath) -> bool:
    before, after = value_at(old.inputs, path), value_at(new.inputs, path)
    return before != after and not changed_paths(reveal(before), reveal(after))


def state_edits(old: Record, new: Record) -> tuple[str, ...]:
    """Describe the changes that touch no object but that a user would want to see."""
    notes = []
    if old.urn != new.urn:
        notes.append(f"moved in the state from {old.urn.label}")
    if old.protect != new.protect:
        notes.append("becomes protected" if new.protect else "is no longer protected")
    if old.retain_on_delete != new.retain_on_delete:
        notes.append(f"will {'' if new.retain_on_delete else 'no longer '}be retained on delete")
    if old.hooks != new.hooks:
        notes.append("its hooks change")
    if (old.replacement_trigger is None) != (new.replacement_trigger is None):
        notes.append(f"{'loses its' if new.replacement_trigger is None else 'gets a'} replacement trigger")
    exposed = (name for name in new.additional_secret_outputs if name in old.outputs)
    notes += [
        f"the output {name} becomes secret" for name in exposed if not isinstance(old.outputs[name], Secret)
    ]
    return tuple(notes)


def require_unprotected(record: Record, verb: str) -> None:
    if record.protect:
        raise StackdeckError(
            f"it is protected, so it can't be {verb}",
            hint=f"To allow it, run `stackdeck state unprotect {shlex.quote(record.urn)}`, "
            "or update with protect=False first.",
            urn=record.urn,
        )
