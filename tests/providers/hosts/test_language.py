"""The part of Puppet's language that plans and parameters may use."""

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret
from engine.providers.hosts.bolt.datatypes import DataType
from engine.providers.hosts.bolt.document import parse
from engine.providers.hosts.bolt.expression import compiled

SCOPE = {
    "word": "hi",
    "list": [1, "b"],
    "map": {"k": None, "n": [True]},
    "key": Secret("s3cret"),
    "late": UNKNOWN,
}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("$list", [1, "b"]),
        ("$list[-1]", "b"),
        ("$map['missing']", None),
        ("$map[n][0]", True),
        ("say $word", "say $word"),
        ("'$word'", "$word"),
        ('"$word, ${list} ${map}"', "hi, [1, b] {k => , n => [true]}"),
        ("\"${list.join('-')} costs $\"", "1-b costs $"),
        ('|\n  "a\\t${word}"', "a\thi"),
        ('"x${key}"', Secret("xs3cret")),
        ("$key.length", Secret(6)),
        ('"x${late}"', UNKNOWN),
        ("$late.first['a']", UNKNOWN),
    ],
)
def test_quoting_decides_what_is_evaluated(written, expected):
    assert compiled(parse(f"value: {written}".encode(), "plan")["value"], SCOPE)(SCOPE) == expected


@pytest.mark.parametrize(
    ("type_", "fitting", "others"),
    [
        ("Integer[1, default]", [1, UNKNOWN, Secret(2)], [0, True, 1.5, "1", None]),
        ("Optional[Enum[on, 'o f']]", [None, "on", "o f"], ["ON", True]),
        (r"Pattern[/\Av\d+\z/]", ["v12"], ["v1\n", "xv1"]),
        ("Variant[Boolean, String[2, 3]]", [False, "ab"], ["a", 1]),
        ("Array[String, 1]", [["a"]], [[], [1], "a"]),
        ("Hash[String, Numeric]", [{}, {"a": 1.5}], [{"a": "1"}]),
        ("Tuple[String, Integer]", [["a", 1]], [["a"], [1, "a"]]),
        ("Struct[{a => String, Optional[b] => Integer}]", [{"a": "x"}], [{}, {"a": "x", "c": 1}]),
        ("Boltlib::TargetSpec", ["web", ["a", "b"]], [1, {"a": "b"}]),
    ],
)
def test_what_a_type_accepts(type_, fitting, others):
    assert [each for each in [*fitting, *others] if DataType(type_).accepts(each)] == fitting


@pytest.mark.parametrize("type_", ["Stdlib::Port", "Array[", "Integer[a]", "Pattern[/(/]", ""])
def test_a_type_that_is_not_understood_is_refused(type_):
    with pytest.raises(StackdeckError, match="the type"):
        DataType(type_)
