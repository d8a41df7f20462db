"""Whatever the code, only a StackdeckError with a location comes out. Limits are reached quickly."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret, masked
from engine.providers.hosts.puppet.datatypes import NAMES
from engine.providers.hosts.puppet.functions import FUNCTIONS
from engine.providers.hosts.puppet.limits import LimitError
from engine.providers.hosts.puppet.parser import parse_template
from tests.support.puppet import CASES, START, evaluate

SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)
VARIABLES = {"key": Secret("s3cret"), "keys": Secret({"a": ["s3cret"]}), "late": UNKNOWN}
PIECES = sorted({piece for code, _ in CASES for piece in re.findall(r"\$?\w+|<%[=-]?|-?%>|=>|.", code, re.S)})
ATOMS = [
    *("0", "-1", "2", "1.5", "9223372036854775807", "''", "'a'", "'%s'", "'1'", "undef", "true", "default"),
    *("/(a)/", "[]", "{}", "$key", "$keys", "$late", "$1"),
]
TYPES = [*sorted(NAMES), "File"]
OPERATORS = ["+", "-", "*", "/", "%", "<<", ">>", "==", "!=", "<", ">=", "=~", "!~", "in", "and", "or"]


def _larger(inner):
    items = st.lists(inner, max_size=3).map(", ".join)
    call = st.tuples(st.sampled_from([*sorted(FUNCTIONS), *TYPES]), items).map("{0[0]}({0[1]})".format)
    shapes = [
        "[{}, {}]",
        "{{{} => {}}}",
        "({})[{}]",
        "[*{}, !{}]",
        '"${{({})}}${{-{}}}"',
        "if {} {{ {} }}",
        "({} ? {{ {} => 1 }})",
    ]
    return st.one_of(
        call,
        st.builds("{} |{}| {{ {} }}".format, call, st.sampled_from(["", "$a", "$a, $b"]), inner),
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner),
        st.builds(str.format, st.sampled_from(shapes), inner, inner),
    )


def ends_well(run) -> None:
    try:
        said = repr(masked(run()))
    except StackdeckError as error:
        said, location = f"{error} {error.diagnostic.hint}", error.diagnostic.location
        assert location
        assert location.line
    assert "s3cret" not in said.lower()


@SEEDED
@given(
    st.sampled_from(CASES),
    st.integers(0, 300),
    st.integers(0, 4),
    st.sampled_from(PIECES) | st.text(max_size=3),
)
def test_damaged_code(case, at, removed, added):
    at %= len(code := case[0])
    ends_well(lambda: evaluate(code[:at] + added + code[at + removed :], VARIABLES))


@SEEDED
@given(st.lists(st.sampled_from([*PIECES, *["<%", "%>", "<%=", "|"] * 20]), max_size=12).map(" ".join))
def test_random_templates(text):
    ends_well(lambda: parse_template(text, START))


@SEEDED
@given(st.recursive(st.sampled_from(ATOMS + TYPES), _larger, max_leaves=6))
def test_random_expressions(code):
    ends_well(lambda: evaluate(code, VARIABLES))


@pytest.mark.parametrize(
    "code",
    [
        "[" * 5000 + "]" * 5000,
        '"${' * 5000,
        "1" + " + 1" * 5000,
        "99999999999.each |$n| { }",
        "range(1, 99999999999)",
        "60.reduce('a') |$text, $n| { \"${text}${text}\" }",
        "60.reduce([]) |$list, $n| { [$list, $list] }",
        "999.reduce([]) |$list, $n| { [$list] }",
        "60.reduce(Any) |$type, $n| { Variant[$type, $type] }",
        "99999.each |$a| { 99999.each |$b| { break() } }",
        "$t = '<%= inline_epp($t) %>' inline_epp($t)",
        f"'{'a' * 60}!' =~ /^(a|aa)+$/",
        "'a' =~ /((a{999}){999}){999}/",
    ],
    ids=lambda code: code[:30],
)
def test_a_limit_is_refused_with_its_line(code):
    with pytest.raises(LimitError, match=r"^code\.pp:1: "):
        evaluate(code)
