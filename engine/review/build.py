"""Builds a review from steps, and narrows one to some of its resources."""

from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import fields, replace

from engine.model.drift import Drift
from engine.model.goal import Outcome
from engine.model.paths import format_path
from engine.model.plan import Kind, Op, Plan, Step
from engine.model.review import Edit, Effect, Review, Subject
from engine.model.update import UpdateReport
from engine.model.urn import Urn
from engine.model.values import Props
from engine.planning.parts import with_parts
from engine.review.atoms import Atom, Splitter, output_atoms
from engine.review.changes import without_secrets
from engine.review.effect import effect_of
from engine.review.grouping import grouped
from engine.review.outliers import family_of, with_outliers


def review_plan(plan: Plan) -> Review:
    return review_steps(
        plan.steps,
        plan.old_outputs,
        plan.new_outputs,
        drift=plan.drift,
        is_state_only=plan.request.kind is Kind.REFRESH,
    )


def review_report(report: UpdateReport) -> Review:
    """Review what a past update did. Steps that failed or were skipped are not in it."""
    done = [each.step for each in report.steps if each.outcome is Outcome.DONE]
    return review_steps(
        [*(step for step in done if step.op is not Op.DELETE_REPLACED), *report.unchanged],
        report.old_outputs,
        report.outputs,
        is_state_only=report.update.kind == Kind.REFRESH,
    )


def review_steps(
    steps: Iterable[Step],
    old_outputs: Props,
    new_outputs: Props,
    *,
    drift: Sequence[Drift] = (),
    is_state_only: bool = False,
) -> Review:
    shown = [step for step in with_parts(steps) if not step.is_hidden]
    notable = [step for step in shown if step.is_notable]
    splitter = Splitter(drift, is_state_only=is_state_only)
    atoms = [atom for step in notable for atom in splitter.split(step)]
    new_parents = _fold_components_under_moves(atoms, notable)
    if shown and old_outputs != new_outputs:
        atoms += output_atoms(Urn.root(shown[0].urn.stack, shown[0].urn.project), old_outputs, new_outputs)
    edits = [
        replace(edit, new_parents=new_parents) if edit.subject is Subject.MOVE else edit
        for edit in with_outliers(grouped(atoms), shown)
    ]
    return Review(
        _ordered(edits),
        Effect() if is_state_only else effect_of(shown),
        tuple(_other_drift(drift, splitter.shown_drift)),
        is_state_only,
    )


def _fold_components_under_moves(atoms: Sequence[Atom], steps: Sequence[Step]) -> int:
    """Make the components that resources move to or from follow the move.

    Return the number of new parents, or 0 unless every resource moves under one.
    """
    moves = [atom for atom in atoms if atom.edit.subject is Subject.MOVE]
    if not moves:
        return 0
    parents = [(step.old.parent, step.new.parent) for step in steps if step.old and step.new and step.is_move]
    involved = {urn for pair in parents for urn in pair}
    components = {step.urn for step in steps if not step.record.custom and step.op in (Op.CREATE, Op.DELETE)}
    for atom in atoms:
        if (urn := atom.edit.occurrences[0].urn) in components and urn in involved:
            atom.cause = moves[0]
    is_into_components = all(new and new != old and not new.is_root for old, new in parents)
    return len({new for _, new in parents}) if is_into_components else 0


def _ordered(edits: Sequence[Edit]) -> tuple[Edit, ...]:
    """Sort edits by how much they need a reader's attention. Of the ordinary ones, the rarer comes first."""
    odd: set[Hashable] = {family_of(edit) for edit in edits if edit.is_odd}

    def order(edit: Edit) -> tuple[object, ...]:
        is_near_odd, is_last = family_of(edit) in odd, edit.undoes_drift or edit.subject is Subject.OUTPUT
        path, size = format_path(edit.path), len(edit.occurrences)
        return (
            edit.risk,
            is_last and (1 if edit.undoes_drift else 2),
            not is_near_odd,
            (edit.type, path, edit.places[:1]) if is_near_odd else (),
            not edit.unaffected,
            edit.subject in (Subject.RESOURCE, Subject.STATE),
            size,
            edit.op is not Op.UPDATE,
            edit.type,
            path,
            edit.occurrences[0].key,
            edit.occurrences[0].lines,
        )

    return tuple(sorted(edits, key=order))


def _other_drift(drift: Iterable[Drift], shown: Container[tuple[Urn, str]]) -> Iterator[Drift]:
    for each in drift:
        others = tuple(
            replace(field, recorded=without_secrets(field.recorded), live=without_secrets(field.live))
            for field in each.fields
            if not (each.reverted and (each.urn, field.field) in shown)
        )
        if others or (each.missing and (each.urn, "") not in shown):
            yield replace(each, fields=others)


def narrowed(review: Review, urns: Container[Urn]) -> Review:
    """Keep only what concerns these resources. An edit stays odd, though those that it differs from may be gone."""

    def narrow(edits: Iterable[Edit]) -> Iterator[Edit]:
        for edit in edits:
            follows = tuple(narrow(edit.follows))
            if occurrences := tuple(each for each in edit.occurrences if each.urn in urns):
                unaffected = tuple(urn for urn in edit.unaffected if urn in urns)
                yield replace(edit, occurrences=occurrences, follows=follows, unaffected=unaffected)
            else:
                yield from follows

    effect = Effect(
        *(tuple(urn for urn in getattr(review.effect, each.name) if urn in urns) for each in fields(Effect))
    )
    drift = tuple(each for each in review.drift if each.urn in urns)
    return replace(review, edits=tuple(narrow(review.edits)), effect=effect, drift=drift)
