"""Grouping hides nothing, and tells nothing about a secret's value."""

import copy
import itertools
from collections import defaultdict
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from engine.model.paths import ORDER, ListEntry
from engine.model.plan import Op
from engine.model.review import OWN_NAME, Subject
from engine.model.values import ABSENT, MASK, Secret, map_leaves
from tests.review.samples import CONFIG_MAP, DEPLOYMENT, review, step

SEEDED = settings(max_examples=300, derandomize=True, database=None, deadline=None)
NAMES = ["cart", "users", "a", "web", "cart2", "x"]
OWN = "\0"
"""In a generated value, the name of the resource that gets it."""

WORDS = st.sampled_from(["a", "b", "cart", f"r/{OWN}:1", f"r/{OWN}:2", OWN_NAME, "[secret]", ""])
TEXTS = st.lists(st.sampled_from(["one", "two", "k: v", f"up {OWN};"]), min_size=2, max_size=5).map("\n".join)
SECRETS = st.sampled_from(["s1", "s2", "cart", {"k": "s1"}]).map(Secret)
LEAVES = st.one_of(WORDS, TEXTS, SECRETS, st.sampled_from([0, 1, True, False, None]))


def containers(values):
    entries = st.dictionaries(st.sampled_from(["app", "proxy", OWN]), values, max_size=3)
    return st.one_of(
        st.dictionaries(st.sampled_from(["k", "l", OWN]), values, max_size=3),
        entries.map(lambda found: [{"name": name, "value": value} for name, value in found.items()]),
        st.lists(values, min_size=2, max_size=2),
    )


INPUTS = st.fixed_dictionaries({"p": st.recursive(LEAVES, containers, max_leaves=5), "q": LEAVES})


def named(value, name):
    if isinstance(value, dict):
        return {named(key, name): named(item, name) for key, item in value.items()}
    if isinstance(value, list):
        return [named(item, name) for item in value]
    return value.replace(OWN, name) if isinstance(value, str) else value


@st.composite
def plans(draw):
    """Resources that take their inputs from a few variants, so that many of their changes are alike."""
    variants = st.sampled_from([*draw(st.lists(INPUTS, min_size=2, max_size=3)), None])
    steps = []
    for type_, name in itertools.product([DEPLOYMENT, CONFIG_MAP], NAMES[: draw(st.integers(1, 6))]):
        old, new = (named(draw(variants), name) for _ in range(2))
        if old or new:
            steps.append(step(type_, name, old, new))
        if old and new and steps[-1].changed and draw(st.booleans()):
            reasons = draw(st.sampled_from([("p",), ("it is tainted",)]))
            steps[-1] = replace(steps[-1], op=Op.REPLACE, reasons=reasons, holds_data=draw(st.booleans()))
    return steps


def hidden(value):
    return map_leaves(value, lambda leaf: Secret(MASK) if isinstance(leaf, Secret) else leaf)


def canonical(value):
    if isinstance(value, dict):
        return sorted((key, canonical(item)) for key, item in value.items())
    return [list, *map(canonical, value)] if isinstance(value, list) else repr(value)


def applied(inputs, occurrences):
    """Make the changes of one resource, knowing only its old inputs and their named paths and values."""
    inputs = copy.deepcopy(hidden(inputs))
    hunks = [(each, line) for subject, each in occurrences if subject is Subject.TEXT for line in each.lines]
    for each, line in sorted(hunks, key=lambda hunk: -hunk[1]):
        holder, key = locate(inputs, each.named)
        lines = holder[key].split("\n")
        assert lines[line - 1 : line - 1 + len(each.old)] == each.old
        lines[line - 1 : line - 1 + len(each.old)] = each.new
        holder[key] = "\n".join(lines)
    values = [each for subject, each in occurrences if subject is Subject.PROPERTY]
    # In a list: removals from its end, then the new order, then additions from its start.
    for each in sorted((e for e in values if e.new is ABSENT), key=lambda e: repr(e.path), reverse=True):
        remove(inputs, each.named)
    for each in (e for e in values if e.named[-1] == ORDER):
        holder, key = locate(inputs, each.named[:-1])
        holder[key].sort(key=lambda entry: each.new.split(", ").index(entry["name"]))
    for each in sorted((e for e in values if e.new is not ABSENT), key=lambda e: repr(e.path)):
        if each.named[-1] != ORDER:
            holder, key = locate(inputs, each.named)
            if each.old is ABSENT and isinstance(holder, list):
                holder.insert(each.path[-1], each.new)
            else:
                assert each.old is ABSENT or canonical(holder[key]) == canonical(each.old)
                holder[key] = each.new
    return inputs


def locate(root, path):
    holder, key = [root], 0
    for part in path:
        holder = (
            holder.setdefault(key, {})
            if isinstance(holder, dict)
            else holder[key]
            if key < len(holder)
            else add(holder)
        )
        is_entry = isinstance(part, ListEntry)
        key = (
            next((at for at, e in enumerate(holder) if e[part.key] == part.name), len(holder))
            if is_entry
            else part
        )
    return holder, key


def add(entries):
    entries.append({})
    return entries[-1]


def remove(root, path):
    holder, key = locate(root, path)
    del holder[key]


def pruned(value):
    """Drop empty maps: removing a map's only key and removing the map are one edit."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := pruned(item)) != {}}
    return [kept for item in value if (kept := pruned(item)) != {}] if isinstance(value, list) else value


def by_resource(steps):
    found = defaultdict(list)
    for edit in review(steps).edits:
        for part in edit, *edit.follows:
            for each in part.occurrences:
                found[each.urn].append((part, each))
    return found


@SEEDED
@given(plans())
def test_the_edits_expanded_are_exactly_the_plans_changes(steps):
    found = by_resource(steps)

    assert found.keys() == {each.urn for each in steps if each.is_change}
    for each in (each for each in steps if each.is_change):
        assert each.op in {edit.op for edit, _ in found[each.urn]}
        assert any(edit.is_loss for edit, _ in found[each.urn]) == (each.op is Op.DELETE or each.holds_data)
        if each.old and each.new:
            made = applied(each.old.inputs, [(edit.subject, part) for edit, part in found[each.urn]])
            assert canonical(pruned(made)) == canonical(pruned(hidden(each.new.inputs)))
            secrets = [path for path in each.changed if path[0] == "q"]
            assert bool(secrets) == any(part.path[:1] == ("q",) for _, part in found[each.urn])


@SEEDED
@given(plans())
def test_an_edits_line_is_true_of_each_of_its_resources(steps):
    for edit in review(steps).edits:
        for each in edit.occurrences:
            for line, own in ((edit.old, edit.new), (each.old, each.new)), (edit.path, each.named):
                assert repr(own) in (repr(line), repr(line).replace(OWN_NAME, each.urn.name))


@SEEDED
@given(plans(), st.data())
def test_other_secrets_give_the_same_review(steps, data):
    def with_other_secrets(each):
        """Give a resource secrets of its own. Those that were equal stay so, since a plan says which ones change."""
        salt = data.draw(st.sampled_from(["", "x", each.urn.name]))

        def other(leaf):
            return (
                Secret(map_leaves(leaf.value, lambda text: salt + text)) if isinstance(leaf, Secret) else leaf
            )

        old, new = (
            side and replace(side, inputs=map_leaves(side.inputs, other)) for side in (each.old, each.new)
        )
        return replace(each, old=old, new=new, declared=new.inputs if new else {})

    assert review(list(map(with_other_secrets, steps))) == review(steps)
