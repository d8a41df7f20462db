"""A plan's Git context, and the warning that it may undo an update."""

import json
import shutil

import pytest

from engine.model.git import Ancestry, Checkout, Commit, CommitRange, GitContext, LastUpdate
from engine.model.plan import Kind
from engine.project import git_queries
from engine.state.lock import user_name
from tests.support.cloud_bench import messages
from tests.support.cloud_program import thing
from tests.support.repositories import Repo


@pytest.fixture
def repo(bench):
    bench.declare(thing("web"))
    repo = Repo.init(bench.folder)
    repo.commit("First")
    return repo


def rewrite_summary(bench, **environment):
    key = max(key for key in bench.store.files if key.endswith(".history.json"))
    summary = json.loads(bench.store.files[key])
    summary["environment"] |= environment
    bench.store.files[key] = json.dumps(summary).encode()


async def test_outside_a_repository_a_plan_has_no_context(bench):
    assert ((await bench.preview()).git, bench.stack.checkout()) == (None, None)


async def test_a_plan_lists_the_commits_since_the_last_update_that_ran_the_program(bench, repo):
    first = repo.git("rev-parse", "HEAD")
    assert (await bench.up()).git == GitContext(Checkout("main", first))
    before = await bench.preview()
    second = repo.commit("Second", {"notes": ""})
    assert (await bench.preview()).id == before.id
    await bench.up(kind=Kind.REFRESH)
    repo.write({"notes": "edited"})

    plan = await bench.preview()

    assert plan.git == GitContext(
        Checkout("main", second, 1),
        LastUpdate(1, user_name(), first),
        CommitRange(Ancestry.ANCESTOR, 1, 1, (Commit(second, "Ana", "Second"),)),
    )
    assert (plan.diagnostics, bench.stack.checkout()) == ((), plan.git.checkout)
    await bench.up()
    assert (await bench.preview()).git.last_update == LastUpdate(3, user_name(), second, dirty=True)


async def test_the_warning_follows_a_colleagues_commit_from_missing_to_fetched_to_merged(
    bench, repo, tmp_path
):
    colleague = repo.clone(tmp_path / "colleague")
    theirs = colleague.commit("Fix the cart")
    await bench.up()
    rewrite_summary(bench, **{"git.head": theirs, "stackdeck.user": "ben"})
    start = f"this plan may undo update 1 by ben: it was made from commit {theirs[:7]}, which"

    plan = await bench.preview()
    assert messages(plan).startswith(f"{start} this checkout doesn't have")
    assert bench.stack.load_plan(bench.stack.dump_plan(plan), "plan.json").diagnostics == plan.diagnostics
    assert not (await bench.preview(kind=Kind.REFRESH)).diagnostics
    repo.git("fetch", str(colleague.folder))
    fetched = await bench.preview()
    assert messages(fetched).startswith(f"{start} is not in the history of {plan.git.checkout.commit[:7]}")
    assert fetched.id == plan.id
    repo.git("merge", "FETCH_HEAD")
    assert not (await bench.preview()).diagnostics


async def test_a_destroyed_stack_has_nothing_to_undo(bench, repo):
    await bench.up()
    repo.git("commit", "--amend", "--message", "Reworded")
    assert "may undo update 1" in messages(await bench.preview())
    await bench.destroy()
    assert not (await bench.preview()).diagnostics


async def test_a_shallow_clone_gets_no_warning(bench, repo, tmp_path):
    await bench.up()
    repo.commit("Second")
    clone = repo.clone(tmp_path / "clone", "--depth=1")
    shutil.rmtree(repo.folder / ".git")
    (clone.folder / ".git").rename(repo.folder / ".git")
    plan = await bench.preview()
    assert (plan.git.since, plan.diagnostics) == (CommitRange(Ancestry.UNKNOWN), ())


async def test_a_history_that_is_damaged_or_names_no_commit_does_not_stop_a_plan(bench, repo):
    await bench.up()
    rewrite_summary(bench, **{"git.head": "--output=written"})
    plan = await bench.preview()
    assert (plan.git.last_update.commit, plan.git.since, plan.diagnostics) == ("", None, ())
    await bench.up()
    bench.store.files[max(key for key in bench.store.files if key.endswith(".history.json"))] = b"{"
    assert (await bench.preview()).git.last_update is None


async def test_a_secret_in_a_subject_is_masked_in_the_plan_and_its_file(bench, repo):
    await bench.up()
    bench.stack.set_config("password", "hunter2-hunter2", secret=True)
    repo.commit("Set the password to hunter2-hunter2")
    plan = await bench.preview()
    assert plan.git.since.commits[0].subject == "Set the password to [secret]"
    assert b"hunter2" not in bench.stack.dump_plan(plan)


async def test_a_plan_reads_one_history_entry_and_the_next_runs_only_git_status(bench, repo, monkeypatch):
    for _ in range(3):
        await bench.up()
    repo.commit("Second", {"notes": ""})
    read, commands, get, query = [], [], bench.store.get, git_queries.query
    monkeypatch.setattr(bench.store, "get", lambda key: read.append(key) or get(key))
    first = await bench.preview()
    monkeypatch.setattr(git_queries, "query", lambda *given: commands.append(given[1]) or query(*given))

    assert (await bench.preview()).git == first.git
    assert (sum(key.endswith(".history.json") for key in read), commands) == (1, ["status"])
