from dataclasses import replace

import pytest

from engine.model.errors import StackdeckError
from engine.model.plan import Op
from engine.model.record import Record, Snapshot
from engine.model.urn import Urn
from engine.planning.compare import compare_snapshots
from engine.planning.graph import integrity_errors
from engine.planning.snapshot_edits import forgotten, in_stack, protected, renamed

ROOT = Record(Urn.root("dev", "shop"))
PROVIDER = Record(Urn.of("dev", "shop", "pulumi:providers:a", "p"), True, "1")
DB = Record(Urn.of("dev", "shop", "a:b:C", "db"), True, "db", parent=ROOT.urn, provider=PROVIDER.ref)
WEB = replace(DB, urn=DB.urn.renamed("web"), id="web", dependencies=(DB.urn,), protect=True)
STATE = Snapshot((ROOT, PROVIDER, DB, WEB))


def test_forgetting_needs_flags_for_dependents_and_protected_resources():
    with pytest.raises(StackdeckError, match='C "web" depends on it'):
        forgotten(STATE, DB.urn)
    with pytest.raises(StackdeckError, match="protected"):
        forgotten(STATE, DB.urn, with_dependents=True)

    assert forgotten(STATE, DB.urn, with_dependents=True, force=True).records == (ROOT, PROVIDER)


@pytest.mark.parametrize("record", [DB, PROVIDER])
def test_a_rename_rewrites_every_reference(record):
    after = renamed(STATE, record.urn, "new")

    assert (integrity_errors(after.records), after.find(record.urn)) == ([], None)


@pytest.mark.parametrize(
    ("urn", "name", "words"),
    [
        (DB.urn, "web", "already"),
        (DB.urn, "", "empty"),
        (ROOT.urn, "x", "the root"),
        ("db", "x", "has no db"),
    ],
)
def test_a_rename_that_cant_be_is_refused(urn, name, words):
    with pytest.raises(StackdeckError, match=words):
        renamed(STATE, urn, name)


def test_protecting_everything_means_the_real_objects():
    assert [each.protect for each in protected(STATE, None, True).records] == [False, False, True, True]


def test_a_renamed_stack_has_a_renamed_root():
    after = in_stack(STATE, "prod")

    assert (integrity_errors(after.records), after.records[0].urn) == ([], Urn.root("prod", "shop"))
    assert {each.urn.stack for each in after.records} == {"prod"}


def test_two_states_are_compared_as_steps():
    added = replace(DB, urn=DB.urn.renamed("cron"))
    after = Snapshot((ROOT, replace(PROVIDER, inputs={"a": 1}), replace(DB, id="db-2"), added))

    steps = compare_snapshots(STATE, after)

    assert [(step.op, step.urn.name) for step in steps] == [
        (Op.UPDATE, "p"),
        (Op.REPLACE, "db"),
        (Op.CREATE, "cron"),
        (Op.DELETE, "web"),
    ]
