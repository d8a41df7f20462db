"""Diffs and rows, as plain text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.text import Text

from engine.model.values import UNKNOWN, Secret
from tui.preferences.actions import ACTIONS
from tui.preferences.keys import Keymap
from tui.views.diff import props_diff, side_by_side, unified
from tui.views.help import key_bar
from tui.views.history import change_bar
from tui.views.rows import Cells, Columns, Label, row_line
from tui.views.text import literal, printable, shortened
from tui.views.tree import TreeNode, lay_out


def diff(old, new):
    return [line.plain for line in unified(props_diff(old, new))]


def env(*names):
    return {"env": [{"name": name, "value": name.lower()} for name in names]}


def test_a_list_is_matched_by_its_key():
    assert diff(env("A", "C"), env("A", "B", "C")) == ["+ env[B]:", "+   name: B", "+   value: b"]


def test_a_pure_reorder_is_a_change():
    assert diff(env("A", "B"), env("B", "A")) == ["~ env[order] A, B → B, A"]


def test_unknown_secret_absent_and_empty_all_look_different():
    old = dict.fromkeys("abcde", "x")

    lines = diff(old, {"a": UNKNOWN, "b": Secret("hidden"), "d": "", "e": None})

    assert lines == [
        "~ a x → (known after update)",
        "~ b x → [secret]",
        "- c: x",
        '~ d x → ""',
        "~ e x → null",
    ]


def test_a_number_and_its_text_look_different():
    assert diff({"port": 80}, {"port": "80"}) == ['~ port 80 → "80"']


def test_long_text_is_compared_by_line_with_the_rest_folded():
    old = "".join(f"line {n}\n" for n in range(20))

    assert diff({"conf": old}, {"conf": old.replace("line 10", "line ten")}) == [
        "  conf",
        "    ⋯ 8 unchanged lines",
        "    line 8",
        "    line 9",
        "-   line 10",
        "+   line ten",
        "    line 11",
        "    line 12",
        "    ⋯ 7 unchanged lines",
    ]


def test_embedded_json_is_compared_by_line():
    policy = {f"key{n}": n for n in range(20)}

    lines = diff({"policy": json.dumps(policy)}, {"policy": json.dumps(policy | {"key9": 0})})

    assert [line for line in lines if line[0] != " "] == ['-     "key9": 9,', '+     "key9": 0,']


def test_only_the_changed_word_is_highlighted():
    [line] = unified(props_diff({"image": "nginx:1.27-alpine"}, {"image": "nginx:1.28-alpine"}))

    marked = {span.style: line.plain[span.start : span.end] for span in line.spans}
    assert (marked["removed"], marked["added"]) == ("27", "28")


def test_side_by_side_never_cuts_a_change_off():
    lines = props_diff({"text": "a\nold\n"}, {"text": "a\na much longer line\n"})

    assert side_by_side(lines, 51)[-1].plain == "-   old                  │ +   a much longer line"
    assert side_by_side(lines, 40) is None


def test_a_rare_operation_keeps_its_place_in_the_bar():
    assert change_bar({"create": 500, "delete": 1, "same": 9}).plain == "++++++++-"


@pytest.mark.parametrize("text", ["\x1b[2J", "a\rb", "\u202eevil", "\x9b", "\ud800"])
def test_control_characters_are_spelled_out(text):
    assert printable(text).isascii()
    assert printable(text).isprintable()


def test_a_shortened_path_keeps_both_ends():
    assert shortened("s3://bucket/some/long/path/to/prod", 16) == "s3://…th/to/prod"


WORDS = st.text("ab-日本\x1b[", max_size=60)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=4), st.integers(2, 200))
def test_rows_of_any_text_fill_their_width_exactly(parts, width):
    labels = [Label(name, kind, parts[0][0]) for name, kind, _ in parts]
    rows = lay_out([TreeNode(str(n), "0" if n else None, n) for n in range(len(parts))])
    columns = Columns.measure(zip(rows, labels, strict=True))

    for row, label, (*_, status) in zip(rows, labels, parts, strict=True):
        line = row_line(row, label, Cells(Text("+ "), literal(status)), columns, width).plain
        assert cell_len(line) == width - 1
        assert "\x1b" not in line


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        (
            70,
            ["data           PersistentVolumeClaim  Bound", "└─ data-x7k2p  Pod                    Pending"],
        ),
        (50, ["data           PVC  Bound", "└─ data-x7k2p  Pod  Pending"]),
        (36, ["data        PVC  Bound", "└─ …-x7k2p  Pod  Pending"]),
    ],
)
def test_kinds_are_shortened_before_names(width, expected):
    labels = [Label("data", "PersistentVolumeClaim"), Label("data-x7k2p", "Pod", "data")]
    rows = lay_out([TreeNode("claim", None, "Bound"), TreeNode("pod", "claim", "Pending")])
    columns = Columns.measure(zip(rows, labels, strict=True))

    lines = [
        row_line(row, labels[n], Cells(status=Text(row.item)), columns, width) for n, row in enumerate(rows)
    ]

    assert [line.plain.rstrip() for line in lines] == expected


@pytest.mark.parametrize(
    ("unbound", "width", "shown"),
    [
        ("destroy", 80, "u update   ? help   q quit"),
        ("help", 29, "u update   D destroy   q quit"),
        ("help", 28, "u update   q quit"),
    ],
)
def test_the_key_bar_leaves_out_an_action_that_has_no_key(unbound, width, shown):
    assert key_bar(["update", "destroy"], Keymap({unbound: ()}), width, ACTIONS).plain == shown
