import os

import pytest

from engine.model.git import Ancestry, Checkout, Commit, CommitRange
from engine.project.git_queries import MAX_COMMITS, commit_range, commits_ahead, read_checkout, read_commit
from tests.support.repositories import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo.init(tmp_path / "repo")


def test_a_checkout_counts_changed_files_in_the_whole_repository_and_writes_nothing(repo):
    head = repo.commit("First", {"app/a": "1", "b": "1", "c": "1", ".gitignore": "ignored\n"})
    repo.git("mv", "c", "moved")
    repo.write({"b": "2", "new\n# branch.head other": "", "ignored": ""})
    os.utime(repo.folder / "app/a", (1, 1))
    before = repo.files()
    assert read_checkout(repo.folder / "app") == Checkout("main", head, 3)
    assert repo.files() == before


def test_a_checkout_before_the_first_commit_detached_and_in_a_linked_worktree(repo, tmp_path):
    assert read_checkout(repo.folder) == Checkout("main", "")
    head = repo.commit("First")
    repo.git("worktree", "add", "-b", "fix/cart", str(tmp_path / "linked"))
    assert read_checkout(tmp_path / "linked") == Checkout("fix/cart", head)
    repo.git("switch", "--detach")
    assert read_checkout(repo.folder) == Checkout("", head)


@pytest.mark.parametrize(("name", "value"), [("PATH", ""), ("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")])
def test_there_is_no_checkout_without_git_or_with_dubious_ownership(repo, monkeypatch, capfd, name, value):
    head = repo.commit("First")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv(name, value)
    assert (read_checkout(repo.folder), commits_ahead(repo.folder, head)) == (None, None)
    assert capfd.readouterr() == ("", "")


def test_there_is_no_checkout_outside_a_repository_even_in_the_hook_of_one(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repo.folder / ".git"))
    assert (read_checkout(tmp_path), read_checkout(tmp_path / "deleted")) == (None, None)


def test_commits_that_touch_the_folder_are_preferred_and_the_list_is_bounded(repo):
    first = repo.commit("First", {"app/a": ""})
    docs = repo.commit("Docs", {"README": ""})
    app = repo.folder / "app"
    assert commit_range(app, first, docs) == CommitRange(
        Ancestry.ANCESTOR, 1, 0, (Commit(docs, "Ana", "Docs"),)
    )
    assert commits_ahead(app, first) == 0

    for number in range(MAX_COMMITS + 1):
        repo.commit(f"Edit {number}", {"app/a": str(number)})
    found = commit_range(app, first, repo.commit("More docs", {"README": "more"}))
    assert (found.total, found.in_project) == (MAX_COMMITS + 3, MAX_COMMITS + 1)
    assert [each.subject for each in found.commits] == [f"Edit {n}" for n in range(MAX_COMMITS, 0, -1)]
    assert commits_ahead(app, first) == MAX_COMMITS + 1


def test_a_shallow_clone_claims_only_what_its_history_shows(repo, tmp_path):
    first, _, third, head = (repo.commit(f"Edit {n}", {"a": str(n)}) for n in range(4))
    repo.git("branch", "old", first)
    repo.git("switch", "-c", "ahead")
    ahead = repo.commit("Ahead")
    clone = repo.clone(tmp_path / "clone", "--depth=2", "--branch=main")
    assert (commit_range(clone.folder, third, head).total, commits_ahead(clone.folder, third)) == (1, 1)
    assert commit_range(clone.folder, first, head) == CommitRange(Ancestry.UNKNOWN)

    clone.git("fetch", "--depth=1", "origin", "old")
    assert read_commit(clone.folder, first).subject == "Edit 0"
    assert commit_range(clone.folder, first, head) == CommitRange(Ancestry.UNKNOWN)
    assert commits_ahead(clone.folder, first) is None

    clone.git("fetch", "origin", "ahead")
    assert commit_range(clone.folder, ahead, head).ancestry is Ancestry.NOT_ANCESTOR


def test_a_partial_clone_does_not_fetch_a_commit_that_it_lacks(repo, tmp_path):
    head = repo.commit("First")
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", "--filter=blob:none")
    newer = repo.commit("Second")
    assert commit_range(clone.folder, newer, head) == CommitRange(Ancestry.MISSING)
    assert (commits_ahead(clone.folder, newer), read_commit(clone.folder, newer)) == (None, None)


@pytest.mark.parametrize("text", ["--output=written", "--all", "HEAD", "main~1", "", 7])
def test_only_a_commit_id_reaches_git(repo, text):
    repo.commit("First")
    head, before = repo.commit("Second"), repo.files()
    answers = (
        commits_ahead(repo.folder, text),
        read_commit(repo.folder, text),
        commit_range(repo.folder, text, head),
    )
    assert answers == (None, None, None)
    assert repo.files() == before
