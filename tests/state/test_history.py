import gzip
import json
from dataclasses import replace

import pytest

from engine.model.diagnostic import Diagnostic, Frame, Location, Severity
from engine.model.errors import StackdeckError
from engine.model.events import StepEnded
from engine.model.goal import Outcome
from engine.model.plan import Op
from engine.model.record import Snapshot
from engine.model.values import MASK, Secret
from engine.state.backend import StoreBackend
from engine.state.checkpoint import Checkpoint
from tests.state.samples import FULL_STEP, PROVIDER, ROOT, box, everything, report

FOLDER = ".pulumi/history/shop/dev"


def add(state, vault, entry, *records):
    data = Checkpoint("").with_snapshot(Snapshot((ROOT, *records)), vault).to_file("dev")
    return state.history.add(entry, data, vault)


def add_as_pulumi(state, vault, stamp, *records):
    summary = {"kind": "update", "startTime": 10, "endTime": 13, "result": "failed", "version": 0}
    summary["environment"] = {"git.author": "Bob", "git.head": "abc", "git.dirty": "true"}
    checkpoint = Checkpoint("").with_snapshot(Snapshot((ROOT, *records)), vault).to_file("dev")
    state.store.put(f"{FOLDER}/dev-{stamp}.history.json.gz", gzip.compress(json.dumps(summary).encode()))
    state.store.put(f"{FOLDER}/dev-{stamp}.checkpoint.json.gz", gzip.compress(checkpoint))


def test_an_update_reads_back_with_its_steps_and_diagnostics(state, vault):
    place = Location("__main__.py", 3)
    problem = Diagnostic(Severity.ERROR, "no", "try", ROOT.urn, place, (Frame(place, "key = 'hunter2'"),))
    step = StepEnded(FULL_STEP, Outcome.FAILED, "refused", 0.25, 1.5)
    entry = report("why", steps=(step,), diagnostics=(problem,))
    update = replace(entry.update, kind="rollback", commit="abc", dirty=True, counts={"create": 2})
    assert add(state, vault, replace(entry, update=update)) == 1

    found = state.history.report(1, vault.keyring)
    assert replace(found.update, environment={}) == replace(update, version=1)
    assert found.steps == (step,)
    assert found.diagnostics == (replace(problem, frames=(Frame(place, ""),)),)
    assert state.history.report(1, None).steps[0].step.new.inputs["password"] == Secret(MASK)
    assert b"hunter2" not in b"".join(everything(state.store).values())


def test_our_own_kinds_are_updates_to_pulumi(local, vault):
    add(local, vault, replace(report(), update=replace(report().update, kind="recover")))
    [summary] = (data for key, data in everything(local.store).items() if key.endswith(".history.json"))
    assert json.loads(summary)["kind"] == "update"


def test_pulumis_entries_are_numbered_with_ours_and_get_their_steps_by_comparison(state, vault):
    add(state, vault, report("ours"), PROVIDER, box("a", size=1), box("b"))
    # From a machine whose clock is far ahead.
    add_as_pulumi(state, vault, 9 * 10**18, PROVIDER, box("a", size=2))
    assert add(state, vault, report("last")) == 3
    assert [(each.version, each.message) for each in state.history.updates()] == [
        (3, "last"),
        (2, ""),
        (1, "ours"),
    ]
    theirs = state.history.report(2, None)
    update = theirs.update
    assert (update.user, update.commit, update.dirty, update.seconds, update.succeeded) == (
        "Bob",
        "abc",
        True,
        3,
        False,
    )
    assert [(each.step.op, each.step.urn.name) for each in theirs.steps] == [
        (Op.UPDATE, "a"),
        (Op.DELETE, "b"),
    ]


def test_a_message_that_is_not_unicode_is_recorded_all_the_same(local, vault):
    add(local, vault, report("caf\udce9", diagnostics=(Diagnostic(Severity.INFO, "\udcff printed"),)))
    found = local.history.report(1, None)
    assert (found.update.message, found.diagnostics[0].message) == ("caf?", "? printed")


def test_a_renamed_stack_reads_its_past_under_the_new_name(state, vault):
    add(state, vault, report("before", steps=(StepEnded(FULL_STEP),)), PROVIDER, box("a"))
    renamed = StoreBackend(state.store).stack("shop", "prod")
    state.copy_history_to(renamed)
    records = renamed.history.snapshot(1, None).records
    assert {urn.stack for each in records for urn in (each.urn, *each.needs())} == {"prod"}
    assert records[0].urn.name == "shop-prod"
    assert [each.step.op for each in renamed.history.report(1, None).steps] == [Op.REPLACE]


def test_what_is_missing_or_newer_is_named(local, vault):
    add(local, vault, report())
    with pytest.raises(StackdeckError, match="no update 2"):
        local.history.report(2, None)
    [details] = local.store.listing(".stackdeck/stacks/shop/dev/updates")
    local.store.put(details, b'{"format": 2}')
    with pytest.raises(StackdeckError, match="update 1 was written by a newer Stackdeck"):
        local.history.report(1, None)
    local.store.delete(next(key for key in local.store.listing(FOLDER) if "checkpoint" in key))
    with pytest.raises(StackdeckError, match="after update 1 is no longer"):
        local.history.snapshot(1, None)
