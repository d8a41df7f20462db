import dataclasses
import json

import pytest

from engine.model.diagnostic import Diagnostic, Frame, Location, Severity
from engine.model.drift import Drift, FieldDrift, Unread
from engine.model.errors import PassphraseError, StackdeckError
from engine.model.git import Ancestry, Checkout, Commit, CommitRange, GitContext, LastUpdate
from engine.model.plan import (
    Basis,
    ImportSpec,
    Kind,
    Op,
    Plan,
    Rename,
    Request,
    Step,
    Target,
    TerraformImport,
)
from engine.model.values import ABSENT, UNKNOWN, Secret
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.state.saved_plan import dump_plan, load_plan
from tests.state.samples import FULL_STEP, PROVIDER, ROOT, box

REQUEST = Request(
    kind=Kind.ROLLBACK,
    targets=("**a",),
    target_dependents=True,
    excludes=("**b",),
    replaces=("**c",),
    refresh=True,
    read_objects=False,
    reverts=("**d",),
    renames=(Rename(box("a").urn, box("b").urn),),
    version=3,
    adopt=ImportSpec("cloud:index:Box", "a", "1"),
    from_terraform=TerraformImport("/terraform.tfstate", "older.py"),
)
BASIS = Basis(
    "state",
    "config",
    {"__main__.py": "f00dfeed", "absent": ""},
    {PROVIDER.urn: Target("u", "a", "l", "n")},
    {"HELM_DRIVER": "sql"},
)
FIELDS = (
    FieldDrift("data.a", ABSENT, Secret("hunter2"), "kubectl"),
    FieldDrift.at(("ports", 0, "args", 1), "a", "b", "", {"ports": [{"port": 80, "args": ["x", "b"]}]}),
)
DRIFT = Drift(box("a").urn, FIELDS, True, True)
PLAN = Plan(
    REQUEST,
    "id",
    "seed",
    BASIS,
    (FULL_STEP,),
    {"a": 1},
    {"a": UNKNOWN, "b": Secret("hunter2")},
    drift=(DRIFT,),
    diagnostics=(Diagnostic(Severity.WARNING, "it is deprecated", "Use another.", box("a").urn),),
    git=GitContext(
        Checkout("main", "b" * 40, 2),
        LastUpdate(7, "ana", "a" * 40, True),
        CommitRange(Ancestry.NOT_ANCESTOR, 3, 1, (Commit("b" * 40, "Ben", "Scale up"),)),
        "origin/main",
    ),
    unread=Unread(2, "2026-01-01T00:00:00Z"),
    is_saved=True,
)
PLAIN = Plan(Request(), "id", "seed", BASIS, (Step(Op.CREATE, ROOT.urn, new=ROOT),), is_saved=True)


@pytest.mark.parametrize("sample", [REQUEST, BASIS], ids=["request", "basis"])
def test_the_samples_set_every_field_so_that_a_new_one_must_be_stored(sample):
    assert [
        each.name for each in dataclasses.fields(sample) if getattr(sample, each.name) == each.default
    ] == []


def test_a_plan_reads_back_and_gives_away_neither_secrets_nor_digests_of_sources(vault):
    data = dump_plan(PLAN, vault)
    assert load_plan(data, "plan.json", vault.keyring) == PLAN
    assert b"hunter2" not in data
    assert b"f00dfeed" not in data
    with pytest.raises(PassphraseError):
        load_plan(data, "plan.json", Keyring())


def test_only_warnings_are_kept_and_without_their_lines_of_code():
    place = Location("__main__.py", 3)
    warning = Diagnostic(Severity.WARNING, "careful", frames=(Frame(place, "token = 'hunter2'"),))
    plan = dataclasses.replace(PLAIN, diagnostics=(Diagnostic(Severity.INFO, "printed"), warning))
    loaded = load_plan(dump_plan(plan, Vault(Keyring())), "plan.json", None)
    assert loaded.diagnostics == (dataclasses.replace(warning, frames=(Frame(place, ""),)),)


def test_format_1_reads_as_a_plan_without_warnings_or_git():
    document = json.loads(dump_plan(PLAIN, Vault(Keyring()))) | {"format": 1}
    del document["git"], document["diagnostics"]
    assert load_plan(json.dumps(document).encode(), "plan.json", Keyring()) == PLAIN


def test_a_plan_without_secrets_needs_no_passphrase_and_survives_an_editor():
    text = dump_plan(PLAIN, Vault(Keyring())).decode().replace("\n", "\r\n")
    assert load_plan(text.encode("utf-8-sig"), "plan.json", Keyring()) == PLAIN


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "was written by a newer Stackdeck"),
        ({"kind": None, "resourcePlans": {}}, "is not a plan of Stackdeck's"),
        ({"steps": [{"op": "explode"}]}, "is damaged"),
        ({"basis": {}}, "is damaged"),
    ],
)
def test_other_files_are_refused_by_name(change, message):
    document = json.loads(dump_plan(PLAIN, Vault(Keyring()))) | change
    with pytest.raises(StackdeckError, match=f"plan.json {message}"):
        load_plan(json.dumps(document).encode(), "plan.json", Keyring())
