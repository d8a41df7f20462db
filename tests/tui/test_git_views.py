from dataclasses import replace
from datetime import UTC, datetime

import pytest

from engine.model.git import Ancestry, Checkout, Commit, CommitRange, GitContext, LastUpdate
from engine.model.paths import ListEntry
from engine.model.property_origin import PropertyOrigin
from engine.model.update import Update
from engine.model.values import ABSENT, MASK, Secret
from tui.cli.git_json import git_json
from tui.views.git import checkout_label, commit_lines, origin_lines

OLD, HEAD = "4f1c2a9".ljust(40, "0"), "b" * 40
COMMITS = tuple(Commit(str(number) * 40, "Ana", f"Edit {number}") for number in range(5))


def plain(lines):
    return [line.plain for line in lines]


def context(*since):
    return GitContext(Checkout("main", HEAD), LastUpdate(7, "ben", OLD), CommitRange(*since))


def origin(update=None, **fields):
    made = Update(7, "update", True, datetime.now(UTC), 1, user="ben", commit=OLD)
    path = "containers", ListEntry("name", "app"), "image"
    return replace(PropertyOrigin(replace(made, **update or {}), path, "app:1", "app:2"), **fields)


@pytest.mark.parametrize(
    ("checkout", "label"),
    [
        (Checkout("main", OLD, 2), "main@4f1c2a9 +2 files"),
        (Checkout("", OLD), "4f1c2a9"),
        (Checkout("main", "", 1), "main +1 file"),
        (None, ""),
    ],
)
def test_the_checkouts_label(checkout, label):
    assert checkout_label(checkout).plain == label


def test_commits_are_a_line_a_few_subjects_and_a_count():
    assert plain(commit_lines(context(Ancestry.ANCESTOR, 40, 30, COMMITS), limit=2)) == [
        "40 commits since update 7 (4f1c2a9), 30 in this project's folder",
        "  0000000 Edit 0 · Ana",
        "  1111111 Edit 1 · Ana",
        "  … and 28 more",
    ]
    assert plain(commit_lines(context(Ancestry.NOT_ANCESTOR, 5, 0, COMMITS), limit=0)) == [
        "5 commits not in update 7 (4f1c2a9), none in this project's folder"
    ]
    assert "shallow clone" in commit_lines(context(Ancestry.UNKNOWN))[0].plain


@pytest.mark.parametrize(
    "nothing",
    [None, GitContext(Checkout("main", HEAD)), context(Ancestry.ANCESTOR), context(Ancestry.MISSING)],
)
def test_there_are_no_lines_without_commits(nothing):
    assert commit_lines(nothing) == []


def test_a_subject_is_shown_as_text():
    lines = commit_lines(context(Ancestry.ANCESTOR, 1, 1, (Commit(HEAD, "Ana", "[red]\x1b[2J"),)))
    assert plain(lines) == ["1 commit since update 7 (4f1c2a9)", "  bbbbbbb [red]\\x1b[2J · Ana"]


def test_an_origin_names_the_update_the_person_the_commit_and_the_values():
    assert plain(origin_lines(origin(commit=Commit(OLD, "Ana", "Release 2")))) == [
        "Changed in update 7 · ben · just now",
        "  4f1c2a9 Release 2 · Ana",
        "  containers[app].image: app:1 → app:2",
    ]
    assert plain(origin_lines(origin({"succeeded": False, "dirty": True}, old=ABSENT, new=Secret(MASK)))) == [
        "Added in update 7 · failed · ben · just now",
        "  4f1c2a9 is not in this checkout · with uncommitted changes",
        "  containers[app].image: [secret]",
    ]


def test_an_update_that_did_not_run_the_program_shows_no_commit():
    assert plain(origin_lines(origin({"kind": "rollback", "restored_version": 3}, old=[1], new=ABSENT))) == [
        "Removed in update 7 (rollback to 3) · ben · just now",
        "  containers[app].image",
        "    from:",
        "      - 1",
    ]


def test_the_json_has_no_counts_where_they_are_not_known():
    assert git_json(context(Ancestry.ANCESTOR, 2, 1, COMMITS[:1])) == {
        "branch": "main",
        "commit": HEAD,
        "changedFiles": 0,
        "ref": None,
        "lastUpdate": {"version": 7, "user": "ben", "commit": OLD, "dirty": False},
        "since": {
            "ancestry": "ancestor",
            "total": 2,
            "inProject": 1,
            "commits": [{"id": "0" * 40, "author": "Ana", "subject": "Edit 0"}],
        },
    }
    assert git_json(context(Ancestry.UNKNOWN))["since"]["total"] is None
    assert git_json(None) is None
