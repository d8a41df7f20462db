"""Diffs of values that are too large to show whole."""

import json
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from engine.review.line_matching import differences
from tui.views.diff import props_diff, unified

LINES = [f"line {number}" for number in range(200_000)]


def shown(old, new):
    return [" ".join(line.plain.split()) for line in unified(props_diff(old, new))]


def changed(old, new):
    return [line for line in shown({"a": old}, {"a": new}) if line.startswith(("+", "-"))]


@given(st.integers().map(Random), st.sampled_from([2, 30, 1000]), st.integers(0, 60))
def test_the_differences_turn_the_old_lines_into_the_new(random, kinds, edits):
    old = [str(random.randrange(kinds)) for _ in range(400)]
    new = list(old)
    for _ in range(edits):
        at = random.randrange(len(new) + 1)
        new[at : at + random.randrange(5)] = random.sample(old, random.randrange(5))

    patched = list(old)
    for left, right in reversed(list(differences(old, new))):
        patched[left.start : left.stop] = new[right.start : right.stop]

    assert patched == new


def test_a_few_changes_in_a_long_text_are_all_that_shows():
    new = ["first", *LINES[:100_000], *LINES[100_001:], "last"]

    assert changed("\n".join(LINES), "\n".join(new)) == ["+ first", "- line 100000", "+ last"]


def test_a_few_changes_in_large_json_are_all_that_shows():
    old = [{"id": number, "on": True, "tags": ["a", "b"]} for number in range(10_000)]
    new = [each | {"on": each["id"] not in (5, 9000)} for each in old]

    assert changed(json.dumps(old), json.dumps(new)) == ['- "on": true,', '+ "on": false,'] * 2


def test_a_cut_off_says_so_and_hides_no_other_value():
    text, other = "\n".join(LINES), "\n".join(f"{line}!" for line in LINES)
    assert shown({"a": text, "b": 1}, {"a": other, "b": 2})[-2:] == [
        "… cut off after 2,000 lines; more differ",
        "~ b 1 → 2",
    ]
    assert shown({}, {"a": LINES})[-1] == "+ … cut off after 2,002 lines"
    assert shown({"a": [1] * 3000}, {"a": [2] * 3000})[-1] == "… cut off: 1,000 more changes here"


def test_of_a_very_long_line_the_part_that_differs_shows():
    old, new = changed(*(f"{'x' * 1_000_000}{word}{'y' * 1_000_000}" for word in ("old", "new")))

    assert old.startswith(f"- 999,928 characters … {'x' * 72}oldy")
    assert "xnewy" in new
    assert new.endswith("y … 998,075 more characters")
