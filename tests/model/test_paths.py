import pytest
from hypothesis import given, settings, strategies

from engine.model.errors import StackdeckError
from engine.model.paths import format_path, list_key, parse_path, value_at, with_value
from engine.model.values import ABSENT, Secret


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("spec.ports[0].port", ("spec", "ports", 0, "port")),
        ('labels["app.kubernetes.io/name"]', ("labels", "app.kubernetes.io/name")),
        ('["a\\"b"].c', ('a"b', "c")),
        ("env[*].value", ("env", "*", "value")),
    ],
)
def test_a_path_is_read_in_pulumis_notation(text, path):
    assert parse_path(text) == path


@pytest.mark.parametrize("text", ["", ".a", "a.", "a..b", "a[", "a[x]", "a[-1]", 'a["b]'])
def test_what_is_no_path_is_refused(text):
    with pytest.raises(StackdeckError, match="is not a property path"):
        parse_path(text)


@settings(derandomize=True, deadline=None, database=None)
@given(strategies.lists(strategies.text('a0.[]"\\ é') | strategies.integers(0, 9), min_size=1, max_size=4))
def test_a_path_that_is_shown_can_be_pasted_into_an_option(parts):
    assert parse_path(format_path(tuple(parts))) == tuple(parts)


def test_a_control_character_is_shown_escaped_but_a_backslash_is_read_as_pulumi_reads_it():
    assert format_path(("data", "a\nb")) == r'data["a\nb"]'
    assert parse_path('data["a\nb"]') == ("data", "a\nb")
    assert parse_path(r'files["C:\new"]') == ("files", r"C:\new")


def test_a_part_of_a_secret_is_a_secret():
    value = {"a": Secret({"b": [1]})}

    assert (value_at(value, ("a", "b", 0)), value_at(value, ("a", "c"))) == (Secret(1), ABSENT)


def test_setting_a_value_leaves_the_original_as_it_was():
    original = {"a": {"b": [1, 2]}}

    assert with_value(original, ("a", "b", 0), ABSENT) == {"a": {"b": [2]}}
    assert with_value(original, ("c", "d"), 3) == {"a": {"b": [1, 2]}, "c": {"d": 3}}
    assert original == {"a": {"b": [1, 2]}}


def test_lists_are_matched_by_a_field_that_is_unique_in_each():
    assert (
        list_key([{"name": "a", "port": 1}, {"name": "a", "port": 2}], [{"name": "b", "port": 1}]) == "port"
    )
    assert list_key([{"name": "a"}, "text"]) is None
