import pytest

from engine.model.urn import Urn
from engine.model.values import (
    UNKNOWN,
    UNKNOWN_TEXT,
    Secret,
    carry_secrets,
    has_unknown,
    masked,
    narrow_secrets,
)


def test_a_secret_shows_in_no_text():
    value = {"a": [Secret("hunter2")], "b": UNKNOWN}

    assert "hunter2" not in f"{value} {value!r} {value['a'][0]}"
    assert masked(value) == {"a": ["[secret]"], "b": UNKNOWN_TEXT}


def test_an_unknown_inside_a_secret_counts():
    assert has_unknown({"a": Secret([UNKNOWN])})


@pytest.mark.parametrize(
    ("target", "source", "result"),
    [
        ({"a": 1, "b": 2}, {"a": Secret(0)}, {"a": Secret(1), "b": 2}),
        ([1, 2], [0, Secret(0)], [1, Secret(2)]),
        ([1, 2, 3], [0, Secret(0)], Secret([1, 2, 3])),
        (
            [{"name": "b", "value": 1}, {"name": "a"}],
            [{"name": "a"}, {"name": "b", "value": Secret(1)}],
            Secret([{"name": "b", "value": 1}, {"name": "a"}]),
        ),
        ("a=1", {"a": Secret(1)}, Secret("a=1")),
        (None, {"a": Secret(1)}, None),
    ],
)
def test_what_stands_where_a_secret_stood_is_a_secret(target, source, result):
    assert carry_secrets(target, source) == result


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ({"a": Secret([1, 2])}, {"a": [Secret(3), 4]}, {"a": [Secret(1), 2]}),
        ([Secret({"a": 1, "b": 2})], [{"a": Secret(1)}], [{"a": Secret(1), "b": 2}]),
        ({"a": Secret([1, 2])}, {"a": [1, 2]}, {"a": Secret([1, 2])}),
        ({"a": [Secret(1), 2]}, {"a": Secret([1, 2])}, {"a": [Secret(1), 2]}),
        ({"a": Secret([1, 2])}, {"a": [Secret(1)]}, {"a": Secret([1, 2])}),
    ],
)
def test_a_secret_is_narrowed_only_to_the_secrets_inside_it(old, new, result):
    assert narrow_secrets(old, new) == result


def test_only_a_urns_name_may_hold_its_separators():
    parent = Urn.of("dev", "shop", "my:site:Site", "site", Urn.root("dev", "shop"))
    urn = Urn.of("dev", "shop", "kubernetes:apps/v1:Deployment", "a::b$c", parent)

    assert urn.qualified_type == "my:site:Site$kubernetes:apps/v1:Deployment"
    assert (urn.stack, urn.project, urn.package, urn.label) == (
        "dev",
        "shop",
        "kubernetes",
        'Deployment "a::b$c"',
    )
    assert urn.renamed("web").name == "web"
