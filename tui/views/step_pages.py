"""The pages of detail about one step."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from engine.model.diagnostic import Diagnostic
from engine.model.plan import Op, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.diff import DiffLine, props_diff, side_by_side, step_diff, unified
from tui.views.summary import OP_STYLES, dependent_label, named_reasons, planned_word
from tui.views.text import facts, joined, literal, paragraph, sections
from tui.views.tree import step_nodes
from tui.views.values import body_lines

_ROOM_FOR_TWO_SIDES = 100


@dataclass(frozen=True, slots=True)
class DiffOptions:
    width: int = 0
    split: bool | None = None
    in_full: bool = False


def record_title(record: Record) -> Text:
    place = literal(str(record.location), "muted") if record.location else None
    return joined([literal(record.urn.name, "heading"), literal(record.urn.kind), place])


def step_heading(step: Step) -> Text:
    op_style = OP_STYLES[step.op]
    return Text.assemble(
        literal(f"{op_style.sign} {planned_word(step)} ", op_style.style), literal(step.urn.label, "heading")
    )


def diff_lines(lines: Sequence[DiffLine], width: int, split: bool | None = None) -> list[Text]:
    """Render a diff. If `split` is None, multi-line text is shown side by side where there is room."""
    if split is None:
        split = width >= _ROOM_FOR_TWO_SIDES and any(not line.inline for line in lines)
    return (side_by_side(lines, width) if split else None) or unified(lines)


def step_remarks(step: Step) -> list[Text]:
    return [*_cautions(step), *_notes(step)]


def _notes(step: Step) -> list[Text]:
    return [line for note in step.notes for line in paragraph(note, "muted")]


def _cautions(step: Step) -> list[Text]:
    caution = []
    if step.is_undetermined:
        caution.append("Whether it changes depends on a value that is not known yet.")
    if step.op is Op.REPLACE:
        verb = "may be" if step.uncertain else "is"
        caution += [
            f"It {verb} replaced because {reason if ' ' in reason else f'{reason} changes'}."
            for reason in named_reasons(step)
        ]
    if step.holds_data and step.is_destructive:
        caution.append("It holds data, which is lost.")
    if step.delete_first:
        caution.append("It is deleted first, even if the program then fails.")
    return [*(literal(each, "warning") for each in caution), *dependent_lines(step)]


def dependent_lines(step: Step) -> list[Text]:
    ordered = sorted(step.also_deletes, key=lambda each: (not each.holds_data, each.generated))
    lines = [
        literal(f"  - {dependent_label(each)}", "muted" if each.generated else "delete") for each in ordered
    ]
    return [literal("The server deletes these along with it:", "warning"), *lines] if lines else []


def diff_page(step: Step, before: Sequence[Text], after: Sequence[Text], options: DiffOptions) -> list[Text]:
    """Render a step's diff, or its declared inputs if nothing differs."""
    diff = diff_lines(step_diff(step, in_full=options.in_full), options.width, options.split)
    declared = (
        [] if diff or not step.new else [literal(line.plain, "muted") for line in _body(step.new.inputs)]
    )
    lines = sections([*before, *_cautions(step)], diff, _notes(step), after, declared)
    return lines or [literal("It has no properties of its own.", "muted")]


def _body(props: Props) -> list[Text]:
    return list(body_lines(props)) if props else []


def outputs_diff(old: Props, new: Props, width: int) -> list[Text]:
    lines = diff_lines(props_diff(old, new), width)
    return [literal("Outputs", "heading"), *lines] if lines else []


def all_diffs(steps: Sequence[Step], width: int) -> list[Text]:
    """Every change, and every change of a part, under a heading of its own."""
    return step_diffs([node.item for node in step_nodes(steps)], DiffOptions(width))


def step_diffs(steps: Sequence[Step], options: DiffOptions) -> list[Text]:
    def block(step: Step) -> list[Text]:
        diff = diff_lines(step_diff(step, in_full=options.in_full), options.width - 2, options.split)
        # Among several resources, a path alone doesn't say whose property a line is.
        body = [Text.assemble("  ", line) for line in (*step_remarks(step), *diff)]
        return [step_heading(step), *body]

    return sections(*(block(step) for step in steps if step.is_change or step.edits_state))


def properties_page(record: Record) -> list[Text]:
    options = {
        "protect": record.protect,
        "retain on delete": record.retain_on_delete,
        "read with get": record.external,
        **{f"ignore changes to {path}": True for path in record.ignore_changes},
        **{f"replace on changes to {path}": True for path in record.replace_on_changes},
    }
    about = facts(
        [
            ("urn", record.urn),
            ("id", record.id),
            ("provider", record.provider.urn.name if record.provider else ""),
            ("options", ", ".join(name for name, given in options.items() if given)),
        ]
    )
    blocks = ("Inputs", record.inputs, ()), ("Outputs", record.outputs, None)
    return sections(
        about, *([literal(name, "heading"), *body_lines(props, at=at)] for name, props, at in blocks if props)
    )


def needs_page(step: Step, steps: Sequence[Step]) -> list[Text]:
    by_urn = {each.urn: each for each in reversed(steps) if not each.is_hidden and not each.urn.is_root}
    needs = [
        (by_urn[urn], _link(step.record, urn)) for urn in dict.fromkeys(step.record.needs()) if urn in by_urn
    ]
    users = [
        (each, _link(each.record, step.urn)) for each in by_urn.values() if step.urn in each.record.needs()
    ]

    def block(title: str, pairs: list[tuple[Step, str]]) -> list[Text]:
        lines = [
            Text.assemble(
                (OP_STYLES[each.op].sign, OP_STYLES[each.op].style),
                " ",
                literal(each.urn.label),
                literal(f"  {link}", "muted"),
            )
            for each, link in pairs
        ]
        return [literal(title, "heading"), *(lines or [literal("  nothing", "muted")])]

    return sections(block("Needs", needs), block("Is needed by", users))


def _link(user: Record, urn: Urn) -> str:
    through = [f"in {name}" for name, urns in user.property_dependencies.items() if urn in urns]
    roles = {
        "as the parent": user.parent,
        "as the provider": user.provider and user.provider.urn,
        "through deleted_with": user.deleted_with,
    }
    return (
        ", ".join([*(role for role, holder in roles.items() if holder == urn), *through])
        or "through depends_on"
    )


def messages_page(diagnostics: Sequence[Diagnostic]) -> list[Text]:
    return all_diagnostic_lines(diagnostics) or [
        literal("The program printed nothing, and there is no warning.", "muted")
    ]
