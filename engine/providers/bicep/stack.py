"""A deployment stack: where it is, what is sent to it, and what a record keeps of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from engine.model.errors import StackdeckError
from engine.model.parts import PARTS, Part
from engine.model.plan import RESOLVED
from engine.model.record import Record
from engine.model.values import Props, conceal, reveal
from engine.providers.bicep.resources import by_id, part_of
from engine.providers.bicep.template import Template
from engine.providers.bicep.what_if import known_only

NO_OUTPUTS: Props = {"outputs": {}, "secretOutputs": {}}
_MARK_TAG = "stackdeck-mark"


class NoGroupError(StackdeckError):
    """The resource group doesn't exist."""


@dataclass(frozen=True, slots=True)
class StackAddress:
    name: str
    group: str
    """Empty for a stack of the subscription, which has a location instead."""
    location: str

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(*(reveal(record.inputs.get(key, "")) for key in ("name", "resourceGroup", "location")))

    @property
    def scope(self) -> tuple[str, ...]:
        return (self.group,) if self.group else ()

    def placed(self, body: Props) -> Props:
        return body if self.group else body | {"location": self.location}


def mark_of(record: Record) -> str:
    """The value of the tag that proves that this record's create made the stack."""
    return str(record.outputs.get(RESOLVED, {}).get("mark", ""))


def is_ours(stack: Props, record: Record) -> bool:
    return (stack.get("tags") or {}).get(_MARK_TAG) == mark_of(record)


def state_of(stack: Props) -> str:
    return str(stack["properties"]["provisioningState"]).lower()


def is_busy(stack: Props) -> bool:
    return state_of(stack) not in ("succeeded", "failed", "canceled")


def deployment_of(stack: Props | None) -> str:
    """The id of the stack's latest deployment, which each write of the stack changes."""
    return str(stack["properties"].get("deploymentId") or "") if stack else ""


def is_as_recorded(stack: Props, record: Record) -> bool:
    """Whether the stack's latest deployment is the record's, and succeeded."""
    recorded = record.outputs.get(RESOLVED, {}).get("deployment")
    return state_of(stack) == "succeeded" and deployment_of(stack) == recorded


def ids_in(stack: Props | None, key: str = "resources") -> list[str]:
    return [each["id"] for each in (stack and stack["properties"].get(key)) or () if each.get("id")]


def managed_parts(stack: Props, described: Sequence[Part]) -> list[Part]:
    known = by_id(described)
    return [known.get(each.lower()) or part_of(each) for each in ids_in(stack)]


def parameters_for(record: Record) -> Props:
    inputs = reveal(record.inputs)
    values = {name: {"value": each} for name, each in inputs["parameters"].items()}
    return values | {name: {"reference": each} for name, each in inputs.get("references", {}).items()}


def request_for(record: Record, template: Template, mark: str, live: Props | None, *, deletes: bool) -> Props:
    """The tags, description and deny settings that were set in Azure are kept."""
    action, had = "delete" if deletes else "detach", live["properties"] if live else {}
    return {
        "tags": ((live and live.get("tags")) or {}) | {_MARK_TAG: mark},
        "properties": {
            "description": had.get("description") or "Managed by Stackdeck",
            "template": template.document,
            "parameters": parameters_for(record),
            "actionOnUnmanage": {"resources": action, "resourceGroups": action, "managementGroups": "detach"},
            "denySettings": had.get("denySettings") or {"mode": "none"},
        },
    }


def template_outputs(stack: Props, template: Template) -> Props:
    """Two maps, because one secret in a map makes all of it secret in a program. ARM may withhold a secure value."""
    declared = {name.lower(): name for name in template.document.get("outputs", ())}
    plain, secret = {}, {}
    for key, each in (stack["properties"].get("outputs") or {}).items():
        name, is_secure = declared.get(key.lower(), key), str(each.get("type")).lower().startswith("secure")
        if not is_secure and name not in template.secret_outputs:
            plain[name] = each.get("value")
        elif each.get("value") is not None:
            secret[name] = conceal(each["value"])
    return {"outputs": plain, "secretOutputs": secret}


def stored_parts(parts: Sequence[Part]) -> Props:
    return {PARTS: [replace(each, body=known_only(each.body), note="").as_value() for each in parts]}
