"""Which results of an apply are consistent with its plan."""

import pytest

from engine.model.values import UNKNOWN
from engine.providers.terraform import cty
from engine.providers.terraform.consistency import inconsistent_paths
from engine.providers.terraform.schema import Block, SchemaField

STRINGS, RULE = ["set", "string"], Block({"port": SchemaField("number")})


@pytest.mark.parametrize(
    ("type_", "planned", "actual", "fits"),
    [
        ("string", UNKNOWN, None, True),
        ("string", None, "", False),
        ("string", "e\u0301", "\u00e9", True),
        (["list", "string"], ["a", UNKNOWN], ["a", "b"], True),
        (["list", "string"], ["a", UNKNOWN], ["b", "a"], False),
        (["list", "string"], [], None, False),
        (["map", "string"], {"a": UNKNOWN}, {"a": "x", "b": "y"}, False),
        (STRINGS, ["b", UNKNOWN], ["a", "b"], True),
        (STRINGS, ["b", UNKNOWN], ["b"], True),
        (STRINGS, ["b", UNKNOWN], ["a", "b", "c"], False),
        (STRINGS, ["b", UNKNOWN], ["a", "c"], False),
        ("dynamic", cty.typed({"a": UNKNOWN, "b": 1}), cty.typed({"a": [1], "b": 1}), True),
        ("dynamic", cty.typed({"a": UNKNOWN, "b": 1}), cty.typed({"a": [1], "b": 2}), False),
        ("dynamic", cty.typed("1"), cty.typed(1), False),
    ],
)
def test_what_the_plan_knew_must_come_true(type_, planned, actual, fits):
    found = list(inconsistent_paths(Block({"x": SchemaField(type_)}), {"x": planned}, {"x": actual}))

    assert found == ([] if fits else [("x",)])


@pytest.mark.parametrize(
    ("actual", "expected"),
    [([{"port": 80}], []), ([{"port": 81}], [("rule", 0, "port")]), ([], [("rule",)]), (None, [])],
)
def test_a_departure_is_named_inside_its_block(actual, expected):
    block = Block({"rule": SchemaField(["list", RULE.type], inner=RULE, nesting="list", is_block=True)})

    assert list(inconsistent_paths(block, {"rule": [{"port": 80}]}, {"rule": actual})) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [("9223372036854775807", 2**63 - 1), (2**64 - 1, "18446744073709551615"), ("1e20", 1e20), ("1.5", 1.5)],
)
def test_a_whole_number_keeps_its_digits_on_the_way_to_a_provider_and_back(given, expected):
    whole = ["object", {"n": "number"}]

    assert cty.decode(cty.encode({"n": cty.number(given)}, whole), whole) == {"n": expected}
