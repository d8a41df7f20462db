import pytest

from engine.model.plan import Op, Rename, Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.rename_advice import alias_advice, describe_renames
from engine.planning.renames import RenameSearch


def urn(name, parent=None, type_="cloud:index:Thing"):
    return Urn.of("dev", "shop", type_, name, parent)


def group(name, parent=None):
    return urn(name, parent, "shop:index:Group")


def searched(old_inputs, new_inputs):
    """The pairs by name, and the number of calls to a provider."""
    deleted = [Record(urn(f"old{n}"), True, inputs=each) for n, each in enumerate(old_inputs)]
    created = [Record(urn(f"new{n}"), True, inputs=each) for n, each in enumerate(new_inputs)]
    steps = [Step(Op.CREATE, each.urn, None, each, declared=each.inputs) for each in created]
    search, calls = RenameSearch(deleted, steps, [], {}, lambda old, new: True), 0
    while unchecked := search.advance():
        for old, new in unchecked:
            calls += 1
            search.note_checked(old, new, new.declared)
    return {old.name: new.name for new, old in search.pairs.items()}, calls


def test_each_of_thousands_of_renames_costs_one_comparison():
    inputs = [{"team": "shop", "ports": [{"port": n}]} for n in range(3000)]

    assert searched(inputs, inputs[::-1]) == ({f"old{n}": f"new{2999 - n}" for n in range(3000)}, 3000)


def test_thousands_of_equal_resources_are_neither_compared_nor_paired():
    assert searched([{"size": 1}] * 3000, [{"size": 1}] * 3000) == ({}, 0)


@pytest.mark.parametrize("new", [{"size": True}, {}, {"size": 1, "zone": "a"}])
def test_inputs_that_are_only_similar_make_no_pair(new):
    assert searched([{"size": 1}], [new])[0] == {}


def under(name, parent):
    return Rename(urn(name), urn(name, group(parent)), None, group(parent))


def out_of(name, parent):
    return Rename(urn(name, group(parent)), urn(name), group(parent), None)


RENAMED = Rename(urn("a"), urn("b"))
WITH_CHILD = [
    Rename(group("blog"), group("shop")),
    Rename(urn("blog-db", group("blog")), urn("shop-db", group("shop")), group("blog"), group("shop")),
]


@pytest.mark.parametrize(
    ("renames", "words"),
    [
        ([], ""),
        ([RENAMED], 'Thing "a" was renamed to "b"'),
        ([out_of("a", "g")], 'Thing "a" moved out of Group "g"'),
        ([under("a", "g"), under("b", "g")], '2 resources moved under Group "g"'),
        ([out_of("a", "g"), out_of("b", "h")], "2 resources moved out of 2 components"),
        (
            [under("c", "g"), under("d", "h"), RENAMED],
            "2 resources moved under 2 components and 1 was renamed",
        ),
        (WITH_CHILD, "2 resources were renamed"),
    ],
)
def test_renames_are_described_in_one_phrase(renames, words):
    assert describe_renames(renames) == words


@pytest.mark.parametrize(
    ("renames", "advice"),
    [
        (WITH_CHILD, 'give Group "shop" the option aliases=[pulumi.Alias(name="blog")]'),
        (
            [RENAMED, Rename(urn("c"), urn("d"))],
            'give each an alias, as for Thing "b": aliases=[pulumi.Alias(name="a")]',
        ),
    ],
)
def test_the_advice_says_which_resources_need_an_alias(renames, advice):
    assert alias_advice(renames, "python") == advice
