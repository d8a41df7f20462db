"""The file that `preview --save-plan` writes and `up --plan` reads. Its secrets are encrypted.

Format 1 has no drift, renames, environment, default namespace, dependents, warnings, Git context or guard, and
reads as a plan with none of them.
"""

from collections.abc import Iterable
from dataclasses import asdict

from engine.model.diagnostic import Severity
from engine.model.drift import Drift, FieldDrift, Unread
from engine.model.errors import StackdeckError
from engine.model.git import Ancestry, Checkout, Commit, CommitRange, GitContext, LastUpdate
from engine.model.paths import ListEntry
from engine.model.plan import Basis, ImportSpec, Kind, Plan, Rename, Request, Target, TerraformImport
from engine.model.urn import Urn
from engine.model.values import ABSENT, Secret, reveal
from engine.secrets.provider import KeySource, Vault
from engine.secrets.service import SERVICE, decrypt_ahead, encrypt_ahead, implied_provider
from engine.secrets.stored import provider_fields, provider_in
from engine.state.codec import (
    Codec,
    Json,
    dump_json,
    load_json,
    read_diagnostic,
    reading,
    require_format,
    write_diagnostic,
)

FORMAT = 2
_MARK = "stackdeck-plan"


def dump_plan(plan: Plan, vault: Vault) -> bytes:
    codec = Codec(vault)
    records = (record for step in plan.steps for record in (step.old, step.new) if record)
    encrypt_ahead(vault.keyring, vault.provider, codec.plaintexts(records))
    body = {
        "steps": [codec.write_step(step) for step in plan.steps],
        "oldOutputs": codec.write_value(plan.old_outputs),
        "newOutputs": codec.write_value(plan.new_outputs),
        "drift": [_write_drift(each, codec) for each in plan.drift],
        "renames": [asdict(each) for each in plan.renames],
        "unread": asdict(plan.unread),
        "diagnostics": [
            write_diagnostic(each) for each in plan.diagnostics if each.severity is Severity.WARNING
        ],
        "git": plan.git and asdict(plan.git),
        "guarded": plan.is_guarded,
    }
    # The digest of a file that holds a password lets an attacker test guesses, so it is encrypted too.
    sources = dict(plan.basis.sources)
    basis = {
        "state": plan.basis.state,
        "config": plan.basis.config,
        "sources": codec.write_value(Secret(sources) if plan.has_secrets else sources),
        "targets": [[urn, asdict(target)] for urn, target in plan.basis.targets.items()],
        "environment": dict(plan.basis.environment),
    }
    head = {
        "kind": _MARK,
        "format": FORMAT,
        "id": plan.id,
        **provider_fields(vault.provider),
        "seed": plan.seed,
    }
    document = {**head, "request": asdict(plan.request), "basis": basis, **body}
    return dump_json(document, indented=True) + b"\n"


def load_plan(data: bytes, name: str, keyring: KeySource | None) -> Plan:
    """Read a saved plan. Without a keyring its secrets are masked, and it can only be displayed."""
    hint = "Make one with `stackdeck preview --save-plan FILE`."
    with reading(name, hint):
        document = load_json(data)
        if not isinstance(document, dict) or document.get("kind") != _MARK:
            raise StackdeckError(f"{name} is not a plan of Stackdeck's", hint=hint)
        require_format(document, FORMAT, name)
        provider = provider_in(document)
        if keyring and provider and provider.type == SERVICE and not implied_provider(keyring):
            raise StackdeckError(f"{name} was made for a stack in Pulumi Cloud", hint=hint)
        codec = Codec.for_reading(keyring, provider)
        decrypt_ahead(keyring, provider, document)
        basis = document["basis"]
        return Plan(
            request=_read_request(document["request"]),
            id=document["id"],
            seed=document["seed"],
            basis=Basis(
                basis["state"],
                basis["config"],
                reveal(codec.read_value(basis["sources"])) if keyring else {},
                {Urn(urn): Target(**target) for urn, target in basis["targets"]},
                basis.get("environment", {}),
            ),
            steps=tuple(map(codec.read_step, document["steps"])),
            old_outputs=codec.read_value(document["oldOutputs"]),
            new_outputs=codec.read_value(document["newOutputs"]),
            drift=tuple(_read_drift(each, codec) for each in document.get("drift", ())),
            renames=_read_renames(document.get("renames", ())),
            unread=Unread(**document.get("unread", {})),
            diagnostics=tuple(map(read_diagnostic, document.get("diagnostics", ()))),
            git=_read_git(document["git"]) if document.get("git") else None,
            is_saved=True,
            is_guarded=bool(document.get("guarded")),
        )


def _write_drift(drift: Drift, codec: Codec) -> Json:
    fields = [
        {
            "field": each.field,
            "manager": each.manager,
            "named": [list(part) if isinstance(part, ListEntry) else part for part in each.named],
        }
        | {
            side: codec.write_value(value)
            for side, value in (("recorded", each.recorded), ("live", each.live))
            if value is not ABSENT
        }
        for each in drift.fields
    ]
    return {"urn": drift.urn, "fields": fields, "missing": drift.missing, "reverted": drift.reverted}


def _read_drift(data: Json, codec: Codec) -> Drift:
    fields = (
        FieldDrift(
            each["field"],
            codec.read_value(each.get("recorded", ABSENT)),
            codec.read_value(each.get("live", ABSENT)),
            each["manager"],
            tuple(ListEntry(*part) if isinstance(part, list) else part for part in each.get("named", ())),
        )
        for each in data["fields"]
    )
    return Drift(Urn(data["urn"]), tuple(fields), data["missing"], data["reverted"])


def _read_renames(listed: Iterable[Json]) -> tuple[Rename, ...]:
    return tuple(
        Rename(
            Urn(each["old"]),
            Urn(each["new"]),
            Urn(each["old_parent"]) if each.get("old_parent") else None,
            Urn(each["new_parent"]) if each.get("new_parent") else None,
            each.get("has_custom_parent", False),
        )
        for each in listed
    )


def _read_git(data: Json) -> GitContext:
    last, since = data["last_update"], data["since"]
    if since:
        commits = tuple(Commit(**each) for each in since["commits"])
        since = CommitRange(Ancestry(since["ancestry"]), since["total"], since["in_project"], commits)
    return GitContext(Checkout(**data["checkout"]), last and LastUpdate(**last), since, data["ref"])


def _read_request(data: Json) -> Request:
    return Request(
        kind=Kind(data["kind"]),
        targets=tuple(data["targets"]),
        target_dependents=data["target_dependents"],
        excludes=tuple(data["excludes"]),
        replaces=tuple(data["replaces"]),
        refresh=data["refresh"],
        read_objects=data.get("read_objects", True),
        reverts=tuple(data.get("reverts", ())),
        renames=_read_renames(data["renames"]),
        version=data["version"],
        adopt=data["adopt"] and ImportSpec(**data["adopt"]),
        from_terraform=TerraformImport(**data["from_terraform"]) if data.get("from_terraform") else None,
    )
