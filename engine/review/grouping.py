"""Merges the edits of single resources into edits of many."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from engine.model.paths import ListEntry, NamedPath
from engine.model.review import OWN_NAME, Edit, Subject
from engine.model.values import ABSENT, Value, map_leaves
from engine.review.atoms import Atom

T = TypeVar("T")


def grouped(atoms: Sequence[Atom]) -> list[Edit]:
    """Merge equal edits, and put each consequence under its cause.

    An edit is compared with its resource's own name replaced by `OWN_NAME` if that makes it equal to more edits.
    So the one Deployment that is called `nginx` stays with the others that run `nginx:1.27`.
    """
    paths = _most_shared(atoms, _path_forms)
    path_of = dict(zip(atoms, paths, strict=True))
    causes = [atom for atom in atoms if atom.cause is None]
    forms = _most_shared(causes, lambda atom: _value_forms(atom, path_of[atom]))
    groups: dict[Hashable, list[Atom]] = defaultdict(list)
    shared: dict[Hashable, tuple[Value, ...]] = {}
    group_of: dict[Atom | None, Hashable] = {}
    for atom, (key, values) in zip(causes, forms, strict=True):
        groups[key].append(atom)
        shared[key], group_of[atom] = (path_of[atom][1], *values), key
    follows: dict[Hashable, dict[Hashable, list[Atom]]] = defaultdict(lambda: defaultdict(list))
    for atom in atoms:
        if atom.cause:
            follows[group_of[atom.cause]][_kind(atom.edit), path_of[atom][0]].append(atom)
    return [
        replace(
            _merged(members, *shared[key]),
            follows=tuple(_consequence(each, path_of[each[0]][1]) for each in follows[key].values()),
        )
        for key, members in groups.items()
    ]


def _most_shared(
    atoms: Sequence[Atom], forms_of: Callable[[Atom], dict[Hashable, T]]
) -> list[tuple[Hashable, T]]:
    """Choose for each atom the form that most atoms have. Of several, the first."""
    forms = list(map(forms_of, atoms))
    counts = Counter(key for each in forms for key in each)
    return [max(each.items(), key=lambda form: counts[form[0]]) for each in forms]


def _path_forms(atom: Atom) -> dict[Hashable, NamedPath]:
    edit = atom.edit
    text = repr(edit.path)
    named = (tuple(_part_without(name, part) for part in edit.path) for name in atom.names if name in text)
    return {(edit.type, path): path for path in (edit.path, *named)}


def _value_forms(atom: Atom, path: tuple[Hashable, NamedPath]) -> dict[Hashable, tuple[Value, ...]]:
    edit = atom.edit
    kind, values = (_kind(edit), path[0]), [list(edit.places), edit.old, edit.new]
    text = repr(values)
    forms: dict[Hashable, tuple[Value, ...]] = {(kind, text): tuple(values)}
    # A value that holds the placeholder itself would be ambiguous.
    for name in (name for name in atom.names if name in text and OWN_NAME not in text):
        general = map_leaves(values, functools.partial(_without, name))
        if (general_text := repr(general)) != text:
            forms.setdefault((kind, OWN_NAME, general_text), tuple(general))
    return forms


def _kind(edit: Edit) -> Hashable:
    notes = edit.notes if edit.subject is Subject.STATE else ()
    return (
        edit.subject,
        edit.op,
        edit.type,
        edit.risk,
        edit.deletes_first,
        edit.uncertain,
        edit.undoes_drift,
        notes,
    )


def _without(name: str, value: Value) -> Value:
    """Replace `name` wherever it is a word of its own. A regular expression for each name would be slower."""
    if not isinstance(value, str):
        return value
    first, *rest = value.split(name)
    pieces = [first]
    for piece in rest:
        is_word = not (pieces[-1][-1:].isalnum() or piece[:1].isalnum())
        pieces += [OWN_NAME if is_word else name, piece]
    return "".join(pieces)


def _part_without(name: str, part: str | int | ListEntry) -> str | int | ListEntry:
    if isinstance(part, ListEntry):
        return ListEntry(part.key, _without(name, part.name))
    return str(_without(name, part)) if isinstance(part, str) else part


def _merged(members: Sequence[Atom], path: NamedPath, places: Iterable[str], old: Value, new: Value) -> Edit:
    edits = sorted((atom.edit for atom in members), key=lambda edit: edit.occurrences[0].key)
    first = edits[0]
    if len(edits) == 1 and path == first.path:
        return first
    merged = replace(
        first,
        path=path,
        occurrences=tuple(edit.occurrences[0] for edit in edits),
        notes=tuple(dict.fromkeys(note for edit in edits for note in edit.notes)),
        also_deletes=tuple(each for edit in edits for each in edit.also_deletes),
    )
    if any((edit.places, edit.old, edit.new) != (first.places, first.old, first.new) for edit in edits):
        merged = replace(merged, places=tuple(places), old=old, new=new)
    return merged


def _consequence(members: Sequence[Atom], path: NamedPath) -> Edit:
    return replace(_merged(members, path, (), ABSENT, ABSENT), places=(), old=ABSENT, new=ABSENT)
