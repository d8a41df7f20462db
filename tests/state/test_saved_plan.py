import dataclasses
import json

import pytest

from engine.model.drift import Drift, FieldDrift, Unread
from engine.model.errors import PassphraseError, StackdeckError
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
