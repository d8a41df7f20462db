"""Records, reports and faulty stores for the tests of the state."""

import json
from datetime import UTC, datetime

from engine.deploy.session import replayed
from engine.model.diagnostic import Location
from engine.model.errors import StoreError
from engine.model.plan import Dependent, Op, Step
from engine.model.plugin import Extension
from engine.model.record import Action, Record, Timeouts
from engine.model.update import Update, UpdateReport
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Secret
from engine.state.fence import FencedStore
from engine.state.working_state import Entry, Intent

PASSPHRASE = "correct horse"
ROOT = Record(Urn.root("dev", "shop"))
PROVIDER = Record(Urn.of("dev", "shop", "pulumi:providers:cloud", "default"), custom=True, id="p-1")
HEADER = {"kind": "update", "user": "ann"}


def box(name: str, **inputs) -> Record:
    urn = Urn.of("dev", "shop", "cloud:index:Box", name)
    return Record(urn, True, f"id-{name}", inputs, inputs, ROOT.urn, PROVIDER.ref)


FULL = Record(
    urn=Urn.of("dev", "shop", "cloud:index:Box", "a::b é"),
    custom=True,
    id="id::1",
    inputs={"password": Secret("hunter2-planted"), "list": [1, 2.5, None, True, "😀\u2028"], "none": {}},
    outputs={"later": UNKNOWN, "whole": Secret({"a": [1]})},
    parent=ROOT.urn,
    provider=PROVIDER.ref,
    dependencies=(ROOT.urn,),
    property_dependencies={"list": (ROOT.urn,), "none": ()},
    protect=True,
    retain_on_delete=True,
    deleted_with=ROOT.urn,
    additional_secret_outputs=("whole",),
    ignore_changes=("list[0]",),
    replace_on_changes=("*",),
    timeouts=Timeouts(1, 2.5, 3, 4),
    import_id="old",
    external=True,
    pending_delete=True,
    pending_replacement=True,
    tainted=True,
    init_errors=("not ready",),
    location=Location("src/my app#1.py", 14),
    created="2026-01-02T03:04:05.123456789Z",
    modified="2026-01-02T03:04:06Z",
    extra={"viewOf": [["list"]]},
    replace_with=(ROOT.urn,),
    member_dependencies=(ROOT.urn,),
    extension=Extension("lids", "2.0.0", "bWludA=="),
    hide_diffs=("list[0]",),
    replacement_trigger=False,
    hooks={"BeforeDelete": ("drain",)},
)
FULL_STEP = Step(
    Op.REPLACE,
    FULL.urn,
    old=box("a"),
    new=FULL,
    declared=FULL.inputs,
    changed=(("list", 0),),
    reasons=("list[0]",),
    delete_first=True,
    uncertain=True,
    holds_data=True,
    notes=("a note",),
    also_deletes=(Dependent("apps", "ReplicaSet", "default/a", "uid", holds_data=True, generated=True),),
    spares_object=True,
    unchecked=True,
)


def report(message: str = "", **more) -> UpdateReport:
    return UpdateReport(
        Update(0, "update", True, datetime(2026, 1, 2, tzinfo=UTC), 1.5, message, "ann"), **more
    )


def creation(index: int, record: Record) -> tuple[Entry, Entry]:
    """The journal entries that begin and end a create."""
    return Entry(begin=Intent(100 + index, Action.CREATING, record)), Entry(
        end=100 + index, put={index: record}
    )


def save(state, snapshot, vault):
    stored = state.load(missing_ok=True)
    state.save(state.draft(stored, stored.checkpoint.with_snapshot(snapshot, vault)))
    return state


def current(state, keyring):
    """The checkpoint with its journal replayed."""
    stored = state.load()
    return replayed(stored.checkpoint.snapshot(keyring), stored, state.journal(), keyring)


def checkpoint_file(latest=None, **outermost) -> bytes:
    return json.dumps(
        {"version": 3, "checkpoint": {"stack": "dev", "latest": latest or {}}, **outermost}
    ).encode()


def everything(store) -> dict[str, bytes]:
    keys = [*store.listing(".pulumi"), *store.listing(".stackdeck")]
    return {key: blob.data for key in keys if "/.drafts/" not in key and (blob := store.get(key))}


class Faulty(FencedStore):
    """Takes `writes_left` more writes, and then none."""

    def __init__(self, store, writes_left: float = float("inf")) -> None:
        super().__init__(store, self._count)
        self.writes_left = writes_left

    def _count(self) -> None:
        self.writes_left -= 1
        if self.writes_left < 0:
            raise StoreError("the backend is down")
