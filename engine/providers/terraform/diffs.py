"""Converts a provider's plan for an existing object to a `Diff`."""

from engine.model.paths import PropertyPath, format_path, overlaps, value_at
from engine.model.values import ABSENT, Props, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.providers.terraform import cty
from engine.providers.terraform.client import Planned
from engine.providers.terraform.schema import Block
from engine.providers.terraform.states import State


def to_diff(block: Block, prior: State, planned: Planned, old_inputs: Props, new_inputs: Props) -> Diff:
    """Convert the plan. As in Terraform, a replacement deletes first unless the program says otherwise."""
    before, after = (cty.untyped(state.value, block.type) for state in (prior, planned.state))
    differing = changed_paths(before, after)
    forcing = list(dict.fromkeys(_up_to_a_set(path, block) for path in planned.replaces))
    # Write-only values are never stored, so a replacement that one forces can't be verified and is trusted.
    unstored = [path for path in forcing if _is_write_only(path, block)]
    forcing = [
        path for path in forcing if path in unstored or any(overlaps(path, each) for each in differing)
    ]
    forcing = [path for path in forcing if not any(each != path == each[: len(path)] for each in forcing)]
    names = dict.fromkeys(path[0] for path in differing)
    edited = [path for path in changed_paths(reveal(old_inputs), reveal(new_inputs)) if path[0] in names]
    # If inputs were edited, the other changes follow from that. Otherwise the object or the provider's defaults
    # changed.
    unseen = [] if edited else list(dict.fromkeys(_up_to_a_set(path, block) for path in differing))
    known = [path for path in unseen if not has_unknown(value_at(after, path))] or unseen
    reasons = tuple(map(format_path, forcing))
    is_certain = prior.tainted or unstored or not all(_only_unknowns(path, before, after) for path in forcing)
    note = f"the object differs from the program in {', '.join(map(format_path, known))}"
    return Diff(
        tuple(edited or known),
        ("its create failed", *reasons) if prior.tainted else reasons,
        uncertain=bool(forcing) and not is_certain,
        delete_first=True,
        notes=(note,) if known else (),
    )


def _up_to_a_set(path: PropertyPath, block: Block) -> PropertyPath:
    """Cut the path at the first set, whose items have no index."""
    type_ = block.type
    for depth, part in enumerate(path):
        if isinstance(type_, str) or type_[0] == "set":
            return path if type_ == "dynamic" else path[:depth]
        try:
            type_ = type_[1][part] if type_[0] in ("object", "tuple") else type_[1]
        except (LookupError, TypeError):
            return path[:depth]
    return path


def _is_write_only(path: PropertyPath, block: Block) -> bool:
    field = block.fields.get(str(path[0])) if path else None
    if field is None or field.write_only:
        return field is not None
    rest = path[1:] if field.nesting in ("single", "group") else path[2:]
    return field.inner is not None and _is_write_only(rest, field.inner)


def _only_unknowns(path: PropertyPath, before: Props, after: Props) -> bool:
    """Whether every change under the path is to an unknown value."""
    was, now = value_at(before, path), value_at(after, path)
    return now is not ABSENT and all(has_unknown(value_at(now, each)) for each in changed_paths(was, now))
