"""Converts a plugin's Diff response to a `Diff`."""

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path, overlaps, parse_path, value_at
from engine.model.values import Props, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.protocol.messages import provider_pb2

_Kind = provider_pb2.PropertyDiff
_REPLACING = (_Kind.ADD_REPLACE, _Kind.DELETE_REPLACE, _Kind.UPDATE_REPLACE)
_UNNAMED: PropertyPath = ("(a property that its provider doesn't name)",)


def to_diff(answer: provider_pb2.DiffResponse, old: Props, new: Props) -> Diff:
    """Convert the response. If the plugin doesn't say what changed, the inputs `old` and `new` are compared."""
    before, after = reveal(old), reveal(new)
    inputs = changed_paths(before, after)
    if answer.changes == answer.DIFF_NONE or (answer.changes == answer.DIFF_UNKNOWN and not inputs):
        return Diff(delete_first=answer.deleteBeforeReplace)
    detailed = dict(sorted(answer.detailedDiff.items()))
    forcing = [_path(text) for text, each in detailed.items() if each.kind in _REPLACING]
    forcing = forcing or [_path(text) for text in sorted(answer.replaces)]
    named = [*map(_path, detailed or sorted(answer.diffs))]
    changed = tuple(dict.fromkeys([*(named or inputs), *forcing])) or (_UNNAMED,)
    unseen = [path for path in changed if not any(overlaps(path, each) for each in inputs)]
    notes = (
        [f"the object differs from the program in {', '.join(map(format_path, unseen))}"] if unseen else []
    )
    return Diff(
        changed,
        tuple(map(format_path, forcing)),
        uncertain=bool(forcing) and all(_only_unknowns(path, inputs, after) for path in forcing),
        delete_first=answer.deleteBeforeReplace,
        notes=tuple(notes),
    )


def _path(text: str) -> PropertyPath:
    try:
        return parse_path(text)
    except StackdeckError:
        return (text,)


def _only_unknowns(path: PropertyPath, inputs: tuple[PropertyPath, ...], new: Props) -> bool:
    """Whether every change under the path is to an unknown value."""
    near = [each for each in inputs if overlaps(path, each)]
    return bool(near) and all(has_unknown(value_at(new, each)) for each in near)
