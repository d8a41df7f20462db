import pytest
from hypothesis import given, settings, strategies

from engine.model.urn import Urn
from engine.planning.scope import UrnPatterns


def urn(name):
    return Urn.of("dev", "shop", "a:b:C", name)


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [
        ("**::web", "web", True),
        ("**::web", "web-2", False),
        ("**::web-*", "web-2", True),
        ("**::web-*", "web-a:b", False),
        ("*::web", "web", False),
        ("**::w.b", "web", False),
        (r"**::web\*", "web*", True),
        (r"**::web\*", "web2", False),
    ],
)
def test_wildcards(pattern, name, matches):
    assert (urn(name) in UrnPatterns([pattern])) is matches


@settings(derandomize=True, deadline=None, database=None)
@given(strategies.text("a*\\:", max_size=4), strategies.text("a*\\:", max_size=4))
def test_a_urns_pattern_matches_it_and_no_other(one, other):
    patterns = UrnPatterns([urn(one).pattern])

    assert patterns.unmatched({urn(one)}) == []
    assert (urn(other) in patterns) is (one == other)
