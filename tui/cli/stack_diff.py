"""`stack diff`."""

from typing import Any

import click

from engine.model.comparison import Comparison, Place, Section, config_name
from engine.model.paths import format_path
from engine.model.review import Edit, Subject
from engine.model.values import ABSENT, Value, masked
from tui.cli.opening import open_project
from tui.cli.options import common_options, complete_stack, json_option, markdown_option, require_one_format
from tui.cli.terminal import show, show_json
from tui.views.comparison import comparison_lines, edits_in, folded_lines, resource_diffs
from tui.views.markdown import comparison_markdown
from tui.views.text import literal, sections


@click.command("diff")
@click.argument("source", shell_complete=complete_stack)
@click.argument("target", shell_complete=complete_stack)
@click.option("--diff", is_flag=True, help="Show each resource that differs.")
@click.option("--show-folded", is_flag=True, help="List what differs only by names, namespaces and ids.")
@json_option
@markdown_option
@common_options
def stack_diff(
    source: str, target: str, diff: bool, show_folded: bool, as_json: bool, markdown: bool
) -> None:
    """Show how two stacks differ in config, resources and outputs."""
    require_one_format(as_json, markdown)
    comparison = open_project().compare_stacks(source, target)
    if as_json:
        show_json(_comparison_json(comparison))
    elif markdown:
        click.echo(comparison_markdown(comparison).encode(), nl=False)
    else:
        lines = comparison_lines(comparison)
        if comparison.folded and not show_folded:
            lines[-1] += literal(". --show-folded lists them.", "muted")
        diffs = resource_diffs(comparison, comparison.steps) if diff else []
        show(sections(folded_lines(comparison) if show_folded else [], diffs, lines))


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    def place(where: Place) -> dict[str, str]:
        is_config = where.section is Section.CONFIG
        path = config_name(where.path, comparison.project) if is_config else format_path(where.path)
        return {"section": where.section, "path": path} | ({"urn": where.urn} if where.urn else {})

    return {
        "project": comparison.project,
        "source": comparison.source,
        "target": comparison.target,
        "undeployed": comparison.undeployed,
        "config": [
            {"key": each.name, "verdict": each.verdict, **_sides(each.source, each.target)}
            for each in comparison.config
        ],
        **{
            section.value: [_edit_json(edit) for edit in edits_in(comparison, section)]
            for section in (Section.RESOURCES, Section.OUTPUTS)
        },
        "secrets": [place(each.place) | {"verdict": each.verdict} for each in comparison.secrets],
        "folded": [
            place(each.place) | {"reason": each.noise} | _sides(each.source, each.target)
            for each in comparison.folded
        ],
    }


def _edit_json(edit: Edit) -> dict[str, Any]:
    if edit.subject is Subject.RESOURCE:
        return {"type": edit.type, "onlyIn": edit.urns[0].stack, "urns": edit.urns}
    only = edit.occurrences[0] if len(edit.occurrences) == 1 else None
    return {
        "type": edit.type,
        "path": format_path(only.named if only else edit.path),
        **_sides((only or edit).old, (only or edit).new),
        "odd": edit.is_odd,
        "urns": edit.urns,
        "values": [
            {"urn": each.urn, "path": format_path(each.named), **_sides(each.old, each.new)}
            for each in edit.occurrences
        ],
    }


def _sides(source: Value, target: Value) -> dict[str, Value]:
    sides = ("source", source), ("target", target)
    return {side: masked(value) for side, value in sides if value is not ABSENT}
