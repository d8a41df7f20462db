import pytest

from engine.model.errors import StackdeckError
from engine.model.values import ASSET_SIGNATURE, SIGNATURE, UNKNOWN, Secret
from engine.planning.diff import changed_paths, common_values, ignore_changes


def asset(path, digest):
    return {SIGNATURE: ASSET_SIGNATURE, "path": path, "hash": digest}


@pytest.mark.parametrize(
    ("old", "new", "paths"),
    [
        ({"a": 1}, {"a": 1.0}, []),
        ({"a": 1}, {"a": True}, [("a",)]),
        ({"a": None}, {}, [("a",)]),
        ({"a": [1, 2]}, {"a": [1, 3, 4]}, [("a", 1), ("a", 2)]),
        ({"a": UNKNOWN}, {"a": UNKNOWN}, [("a",)]),
        ({"a": "x"}, {"a": Secret("x")}, [("a",)]),
        ({"a": Secret({"b": 1, "c": 1})}, {"a": Secret({"b": 1, "c": 2})}, [("a", "c")]),
        ({"a": asset("here", "1")}, {"a": asset("there", "1")}, []),
        ({"a": asset("here", "1")}, {"a": asset("here", "2")}, [("a",)]),
    ],
)
def test_the_deepest_paths_that_differ(old, new, paths):
    assert list(changed_paths(old, new)) == paths


@pytest.mark.parametrize(
    ("pattern", "old", "new", "result"),
    [
        ("a", {"a": 1, "b": 1}, {"a": 2, "b": 2}, {"a": 1, "b": 2}),
        ("a", {}, {"a": 2}, {}),
        ("a.b", {"a": {"b": 1}}, {}, {"a": {"b": 1}}),
        ("*", {"a": 1}, {"b": 2}, {"a": 1}),
        ("a[*]", {"a": [1]}, {"a": [2, 3]}, {"a": [1]}),
        (
            "a[*].b",
            {"a": [{"b": 1}]},
            {"a": [{"b": 2, "c": 2}, {"b": 3}]},
            {"a": [{"b": 1, "c": 2}, {"b": 3}]},
        ),
        ('a["x.y/z"]', {"a": {"x.y/z": 1}}, {"a": {"x.y/z": 2}}, {"a": {"x.y/z": 1}}),
        ("a.b", {"a": Secret({"b": 1})}, {"a": {"b": 2}}, {"a": {"b": Secret(1)}}),
        ("a.b", {"a": {"b": 1}}, {"a": Secret({"b": 2})}, {"a": Secret({"b": 1})}),
        ("a.b", {"a": {"b": 1}}, {"a": UNKNOWN}, {"a": UNKNOWN}),
    ],
)
def test_an_ignored_path_keeps_its_old_value(pattern, old, new, result):
    assert ignore_changes(new, old, [pattern]) == result


def test_an_ignored_entry_of_a_list_that_is_gone_is_refused():
    with pytest.raises(StackdeckError, match=r"can't keep a\[1\].b"):
        ignore_changes({"a": []}, {"a": [{}, {"b": 1}]}, ["a[1].b"])


def test_of_two_outcomes_only_what_they_share_is_known():
    one, other = {"a": 1, "b": [1, 2], "c": Secret(1), "d": 1}, {"a": 1, "b": [1, 3], "c": 1}

    assert common_values(one, other) == {"a": 1, "b": [1, UNKNOWN], "c": Secret(1), "d": UNKNOWN}
