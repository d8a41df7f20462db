"""Finds the edits that differ from most others of their path, and the resources that an edit passes over."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from engine.model.paths import ORDER, ListEntry, NamedPath, value_at
from engine.model.plan import Step
from engine.model.review import OWN_NAME, Edit, Subject
from engine.model.urn import Urn
from engine.model.values import ABSENT, Value

_MIN_RESOURCES = 3
# Looking for unaffected resources costs at most this many look-ups for each affected one.
_MAX_PEERS_EACH = 10


def family_of(edit: Edit) -> Hashable:
    """Return a key that is equal for the edits of one path. It has nothing of their values."""
    return edit.type, edit.path, edit.places[:1], edit.undoes_drift


def with_outliers(edits: Sequence[Edit], steps: Sequence[Step]) -> list[Edit]:
    """Set `is_odd` and `unaffected`. `steps` includes the unchanged ones."""
    families: dict[Hashable, list[Edit]] = defaultdict(list)
    marked: list[Edit] = []
    for edit in edits:
        is_compared = edit.subject in (Subject.PROPERTY, Subject.TEXT) and not edit.undoes_drift
        (families[family_of(edit)] if is_compared else marked).append(edit)
    peers: dict[str, list[Step]] = defaultdict(list)
    for step in steps if families else ():
        if step.old and step.new:
            peers[step.urn.type].append(step)
    for family in families.values():
        most = max(family, key=lambda edit: len(edit.occurrences))
        size = len(most.occurrences)
        for edit in family:
            if edit is most:
                marked.append(replace(edit, unaffected=_unaffected(edit, family, peers[edit.type])))
            else:
                marked.append(replace(edit, is_odd=2 * len(edit.occurrences) <= size))
    return marked


def _unaffected(edit: Edit, family: Sequence[Edit], peers: Sequence[Step]) -> tuple[Urn, ...]:
    size = len(edit.occurrences)
    if size < _MIN_RESOURCES or len(peers) > size * _MAX_PEERS_EACH:
        return ()
    changed = {each.urn for member in family for each in member.occurrences}
    found = [step.urn for step in peers if step.urn not in changed and _could_have(edit, step)]
    return tuple(sorted(found)) if 2 * len(found) <= size else ()


def _could_have(edit: Edit, step: Step) -> bool:
    """Whether a resource has what the edit changes, or only the place for what it adds."""
    path = edit.path[:-1] if edit.path[-1] == ORDER else edit.path
    if edit.old is ABSENT:
        return not _has(step, path) and _has(step, path[:-1])
    return _has(step, path)


def _has(step: Step, path: NamedPath) -> bool:
    """Whether the inputs have a value at `path`. It never looks inside a secret."""

    def own(name: Value) -> Value:
        return name.replace(OWN_NAME, step.urn.name) if isinstance(name, str) else name

    value: Value = step.record.inputs
    for part in path:
        if not isinstance(value, dict | list):
            return False
        if isinstance(part, ListEntry):
            entries = (each for each in value if isinstance(each, dict))
            value = next((each for each in entries if each.get(part.key) == own(part.name)), ABSENT)
        else:
            value = value_at(value, (own(part),))
    return value is not ABSENT
