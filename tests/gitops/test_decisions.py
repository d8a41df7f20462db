"""What the controller does next, for the cases that would take a cluster too long to reach."""

from datetime import UTC, datetime, timedelta

import pytest

from engine.gitops.controller import statuses
from engine.gitops.controller.decisions import (
    BlockRun,
    ReconcileInputs,
    RemoveFinalizer,
    ResumeRun,
    StartRun,
    Wait,
    decide,
)
from engine.gitops.messages import Artifact, RunOutcome, RunReport
from engine.gitops.resource import FINALIZER, StackObject

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ALONE = ReconcileInputs()
FLUX = {"kind": "GitRepository", "name": "repo"}


def new(name="web", **spec):
    metadata = {"name": name, "namespace": "team", "uid": name, "generation": 1, "finalizers": [FINALIZER]}
    usual = {"interval": "1h30m", "suspend": False, "destroyResourcesOnDeletion": True}
    return StackObject({"metadata": metadata, "spec": usual | spec})


def having(stack, status):
    return StackObject(stack.body | {"status": status})


def deleted(stack):
    return StackObject(stack.body | {"metadata": stack.metadata | {"deletionTimestamp": "now"}})


def begun(stack, inputs=ALONE):
    trigger = decide(stack, inputs, NOW + timedelta(days=1)).trigger
    return having(stack, statuses.begun(stack, "run", trigger, NOW))


def after(stack, outcome, inputs=ALONE, **texts):
    stack = begun(stack, inputs)
    return having(stack, statuses.ended(stack, RunReport("run", outcome, project="shop", **texts), NOW))


def test_the_pause_doubles_to_ten_minutes_and_a_success_ends_that():
    stack, pauses = new(), []
    for _ in range(9):
        stack = after(stack, RunOutcome.PLAN_FAILED)
        pauses.append(decide(stack, ALONE, NOW).seconds)
    assert pauses == [5, 10, 20, 40, 80, 160, 320, 600, 600]
    assert decide(after(stack, RunOutcome.UNCHANGED), ALONE, NOW) == Wait(5400)


def test_a_run_that_only_looks_leaves_the_stack_ready():
    assert begun(after(new(), RunOutcome.UNCHANGED)).is_ready
    assert not begun(new()).is_ready


def test_a_run_on_record_is_seen_to_its_end_before_a_deletion():
    assert decide(deleted(begun(new())), ALONE, NOW) == ResumeRun()


@pytest.mark.parametrize(
    ("outcome", "plan", "next_"),
    [
        (RunOutcome.PLAN_FAILED, "", RemoveFinalizer),
        (RunOutcome.PENDING, "p", RemoveFinalizer),
        (RunOutcome.UPDATE_FAILED, "p", StartRun),
    ],
)
def test_a_deletion_destroys_only_a_stack_that_it_was_allowed_to_change(outcome, plan, next_):
    assert isinstance(decide(deleted(after(new(), outcome, plan=plan)), ALONE, NOW), next_)


def test_a_deletion_mounts_the_claim_of_the_last_update():
    applied = after(
        new(stateClaimName="old", backend="file:///a"), RunOutcome.APPLIED, plan="p", backend="file:///a"
    )
    moved = after(
        having(new(stateClaimName="new", backend="file:///b"), applied.status), RunOutcome.UNCHANGED
    )
    assert moved.state_volume == ("new", "file:///b")
    assert deleted(moved).state_volume == ("old", "file:///a")


def test_a_new_revision_starts_a_run_even_with_the_same_digest():
    first, second = (ReconcileInputs(artifact=Artifact("url", "digest", each)) for each in ("r1", "r2"))
    assert isinstance(decide(after(new(sourceRef=FLUX), RunOutcome.UNCHANGED, first), second, NOW), StartRun)


def test_a_circle_is_named_and_does_not_hold_up_a_deletion():
    stacks = {name: new(name, dependsOn=[{"name": other}]) for name, other in ("ab", "bc", "ca")}
    inputs = ReconcileInputs(stacks)
    assert decide(stacks["a"], inputs, NOW) == BlockRun("InvalidSpec", "dependsOn has a cycle")
    assert isinstance(decide(deleted(having(stacks["a"], {"state": {}})), inputs, NOW), StartRun)


def test_a_dependency_goes_first_through_a_shared_source_and_its_update_starts_a_run():
    def inputs(revision, plan):
        base = after(new("base", sourceRef=FLUX), RunOutcome.APPLIED, revision=revision, plan=plan)
        return ReconcileInputs({"base": base}, Artifact("url", "digest", "r2"))

    app = new(sourceRef=FLUX, dependsOn=[{"name": "base"}])
    assert decide(app, inputs("r1", "p1"), NOW).message == 'The Stack "base" is at another revision.'
    app = after(app, RunOutcome.UNCHANGED, inputs("r2", "p2"))
    assert isinstance(decide(app, inputs("r2", "p2"), NOW), Wait)
    assert isinstance(decide(app, inputs("r2", "p3"), NOW), StartRun)


@pytest.mark.parametrize(
    "spec",
    [
        {"sourceRef": FLUX | {"namespace": "other"}},
        {"source": {"git": {"secretRef": {"name": "a", "namespace": "other"}}}},
        {"writeOutputsToSecret": {"name": "a", "namespace": "other"}},
        {"dependsOn": [{"name": "a", "namespace": "other"}]},
        {"envFrom": [{"configMapRef": {"name": "a", "namespace": "other"}}]},
    ],
)
def test_no_reference_leaves_the_namespace(spec):
    assert "only to its own" in decide(new(**spec), ALONE, NOW).message


@pytest.mark.parametrize(
    "text", ["", "[]", "7", '{"format": 1, "outcome": "Ready"}', '{"outcome": "Applied"}']
)
def test_a_report_that_is_not_one_is_none(text):
    assert RunReport.found_in({"data": {"report": text}}) is None
