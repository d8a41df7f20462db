"""The plan of a `state move`, in words."""

from collections.abc import Sequence

from rich.text import Text

from engine.model.state_move import BrokenDependency, MovePlan
from engine.model.urn import Urn
from tui.views.text import literal, plural, sections


def move_lines(plan: MovePlan) -> list[Text]:
    source, destination = plan.source.name, plan.destination.name
    heading = literal(
        f"Move {plural(len(plan.moved), 'resource')} from {source} to {destination}:", "heading"
    )
    providers = [literal(f"  {urn.label}") for urn in plan.copied_providers]
    return sections(
        [heading, *(_resource_line(old, new) for old, new in plan.moved.items())],
        [literal("These providers are copied:", "heading"), *providers] if providers else [],
        _broken_lines(f"These stay in {source}, and lose a dependency:", plan.broken_in_source),
        _broken_lines(f"These go to {destination}, and lose a dependency:", plan.broken_in_destination),
    )


def _resource_line(old: Urn, new: Urn) -> Text:
    loses_parent = old.qualified_type != new.qualified_type and new.qualified_type == new.type
    return Text.assemble(literal(f"  {old.label}"), literal(" (its parent stays)" * loses_parent, "muted"))


def _broken_lines(heading: str, broken: Sequence[BrokenDependency]) -> list[Text]:
    lines = []
    for each in broken:
        ways = ", ".join([*each.properties, *(["deleted_with"] if each.deleted_with else [])])
        names = literal(f"  {each.dependent.label} depends on {each.dependency.label}")
        lines.append(Text.assemble(names, literal(f" ({ways})" if ways else "", "muted")))
    return [literal(heading, "warning"), *lines] if lines else []
