"""Puppet's language in YAML plans, and the types of parameters."""

from pathlib import Path

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret
from engine.providers.hosts.bolt.document import parse
from engine.providers.hosts.bolt.files import Files
from engine.providers.hosts.bolt.modules import Modules
from engine.providers.hosts.bolt.plan import as_node
from engine.providers.hosts.puppet.parser import parse_code
from tests.support.puppet import START, evaluate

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
        ("$list ? { [2, default] => a, [default, /(b)/] => $1 }", "b"),
        ("$map ? { {n => [default]} => a, default => b }", "a"),
        ("|\n  if /h(.)/ in $word { $1 }", "i"),
        ("|\n  if /(.)/ in $list { $1 }", "b"),
        ("|\n  if /(n)/ in $map { $1 }", "n"),
        ("|\n  if /3(.*)/ in [$key] { $1 }", Secret("cret")),
        ("|\n  [/(.)/ in $late, $1]", [UNKNOWN, UNKNOWN]),
        ("$key.length", Secret(6)),
        ('"x${late}"', UNKNOWN),
        ("$late.first['a']", UNKNOWN),
        ("$list.map |$each| { [$each] } + 2", [[1], ["b"], 2]),
        ("|\n  $twice = $list[0] * 2\n  $twice + 1", 3),
        ("$key.upcase.split('3')[1]", Secret("CRET")),
        ("$key.unwrap =~ /3(.*)/ ? { true => $1 }", Secret("cret")),
        ("|\n  [$key, $word].flatten", [Secret("s3cret"), "hi"]),
        ("|\n  inline_epp('<%= $key %>!')", Secret("s3cret!")),
        ("|\n  {$key => 1}.keys", Secret(["s3cret"])),
        ("|\n  if $late { $chosen = 1 } [$chosen, 2]", [UNKNOWN, 2]),
    ],
)
def test_quoting_decides_what_is_evaluated(written, expected):
    assert evaluate(as_node(parse(f"value: {written}".encode(), "plan")["value"], START), SCOPE) == expected


def data_type(text):
    return Modules(Files(Path()), [], {}, Path()).loader.type(parse_code(text, START))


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
    assert [each for each in [*fitting, *others] if data_type(type_).accepts(each)] == fitting


@pytest.mark.parametrize("type_", ["App::Port", "Array[", "Integer[a]", "Pattern[/(/]", ""])
def test_a_type_that_is_not_understood_is_refused(type_):
    with pytest.raises(StackdeckError, match=r"^code\.pp:1: "):
        data_type(type_)
