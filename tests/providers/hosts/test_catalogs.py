"""What is decided about a catalog without a host."""

import pytest

from engine.model.errors import StackdeckError
from engine.model.values import Secret
from engine.providers.hosts.apply import facts
from engine.providers.hosts.apply.check import checked_steps
from engine.providers.hosts.apply.file_line import edited
from engine.providers.hosts.apply.handler import ResourceError
from engine.providers.hosts.catalog import Edge
from tests.support.catalogs import catalog


@pytest.mark.parametrize(
    ("resource", "words"),
    [
        (("cron", "a", {}), "type cron is not supported"),
        (("file", "/a", {"purge": True}), "attribute purge of file"),
        (("file", "a", {}), "path must be an absolute path"),
        (("file", "/a", {"mode": 644}), "mode must be an octal string"),
        (("file", "/a", {"content": "", "source": "/b"}), "only one of"),
        (("file", "/a", {"ensure": "link"}), "needs a target"),
        (("file", "/a/..", {"ensure": "absent", "force": True}), "can only be a directory"),
        (("file", "/a", {"owner": Secret("me")}), "can't be Sensitive"),
        (("file", "again", {"path": "/first/"}), "already declared, as File[/first] at plan.pp:1"),
        (("file_line", "a", {"path": "/a", "line": "", "match": "[[:nope:]]"}), "regular expression"),
        (("file_line", "a", {"path": "/a", "line": "", "after": "[a-z&&[^b]]"}), "inside a character class"),
        (("package", "-y", {}), "a package's name"),
        (("service", "--now", {}), "a unit's name"),
        (("user", "-r", {}), "name must be"),
        (("user", "a", {"password": Secret("x\nroot:y")}), "password must be one line without a colon"),
        (("exec", "ls", {}), "no path is given"),
    ],
)
def test_what_is_unsupported_is_refused_at_its_line(resource, words):
    with pytest.raises(StackdeckError) as caught:
        checked_steps(catalog(("file", "/first", {}), resource))
    assert words in caught.value.diagnostic.message
    assert str(caught.value.diagnostic.location) == "plan.pp:2"


def test_the_order_is_by_edges_then_autorequires_then_declaration():
    resources = [
        ("exec", "/srv/app/run --now", {}),
        ("file", "/srv/app/run", {}),
        ("file", "/srv", {"owner": "app"}),
        ("user", "app", {"gid": "staff"}),
        ("notify", "free", {}),
        ("group", "staff", {}),
    ]
    assert [each.position for each in checked_steps(catalog(*resources))] == [4, 5, 3, 2, 1, 0]
    reversed_edge = catalog(*resources[1:3], edges=[Edge(0, 1)])
    assert [each.position for each in checked_steps(reversed_edge)] == [0, 1]
    with pytest.raises(StackdeckError, match=r"now\] -> File\[/srv\] -> File\[/srv/app/run\] -> Exec"):
        checked_steps(catalog(*resources, edges=[Edge(0, 2)]))


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, "a=1\nb=1\nb=2\nnew\n"),
        ({"line": "b=2"}, "a=1\nb=1\nb=2"),
        ({"match": r"^[[:lower:]]=2\z"}, "a=1\nb=1\nnew\n"),
        ({"match": "^[[:^digit:]][[:punct:]]2"}, "a=1\nb=1\nnew\n"),
        ({"match": "^b", "multiple": True}, "a=1\nnew\nnew\n"),
        ({"match": "^a", "replace": False}, "a=1\nb=1\nb=2"),
        ({"match": "^c", "append_on_no_match": False}, "a=1\nb=1\nb=2"),
        ({"match": "^c", "after": "^b"}, "a=1\nb=1\nnew\nb=2\n"),
        ({"after": "^a"}, "a=1\nnew\nb=1\nb=2\n"),
        ({"line": "b=1", "match": "^b", "replace_all_matches_not_matching_line": True}, "a=1\nb=1\nb=1\n"),
        ({"ensure": "absent", "line": "b=1", "match": "^a"}, "a=1\nb=2"),
        ({"ensure": "absent", "match": "^a", "match_for_absence": True}, "b=1\nb=2"),
    ],
)
def test_a_line_is_edited_once(attributes, expected):
    [step] = checked_steps(catalog(("file_line", "x", {"path": "/a", "line": "new"} | attributes)))
    assert edited(step.wanted, "a=1\nb=1\nb=2") == expected
    assert edited(step.wanted, expected) == expected


def test_a_pattern_that_takes_too_long_on_a_line_is_stopped():
    [step] = checked_steps(catalog(("file_line", "x", {"path": "/a", "line": "new", "match": "^(a|aa)+$"})))
    with pytest.raises(StackdeckError, match="took more than 1 s"):
        edited(step.wanted, "a" * 80 + "!\n")


def test_only_an_empty_line_matches_the_pattern_of_one():
    [step] = checked_steps(catalog(("file_line", "x", {"path": "/a", "line": "new", "match": "^$"})))
    assert edited(step.wanted, "a\n\nb\n") == "a\nnew\nb\n"


def test_several_matching_lines_need_multiple():
    [step] = checked_steps(catalog(("file_line", "x", {"path": "/a", "line": "new", "match": "b"})))
    with pytest.raises(ResourceError, match="2 lines"):
        edited(step.wanted, "b\nb\n")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            'ID=ubuntu\nVERSION_ID="22.04"\ndebian=bookworm/sid',
            ["Ubuntu", "Debian", "22.04", "22.04", "amd64"],
        ),
        ('ID=debian\nVERSION_ID="12"\ndebian=12.5', ["Debian", "Debian", "12.5", "12", "amd64"]),
        ('ID="rocky"\nVERSION_ID="9.3"', ["Rocky", "RedHat", "9.3", "9", "x86_64"]),
    ],
)
def test_a_system_has_the_names_that_facter_gives_it(lines, expected):
    found = facts.parse(f"machine=x86_64\nMemTotal=2097152\n{lines}")
    names = (
        "operatingsystem",
        "osfamily",
        "operatingsystemrelease",
        "operatingsystemmajrelease",
        "architecture",
    )
    assert [found[each] for each in names] == expected
    assert found["memory"] == {"system": {"total_bytes": 2 << 30, "total": "2.00 GiB"}}
