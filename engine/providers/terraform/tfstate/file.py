"""Reads version 4 of Terraform's state, which Terraform has written since 0.12, and OpenTofu always."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import orjson

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, value_at
from engine.model.values import ABSENT, Props, Secret, Value
from engine.providers.terraform.tfstate.addresses import (
    AddressPart,
    Declared,
    Key,
    ProviderAddress,
    checked_name,
    dotted,
    parse_module,
)
from engine.providers.terraform.versions import Source

T = TypeVar("T")

_PULL = (
    "`terraform state pull > FILE` or `tofu state pull > FILE` writes the state in the form that is needed."
)
_REWRITE = "Run `terraform apply -refresh-only` with a current release, which rewrites it."
_LOCKED = re.compile(r'^provider\s+"([^"]+)"\s*\{[^}]*?^\s*version\s*=\s*"([^"]+)"', re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Instance:
    """One object."""

    declared: Declared
    key: Key
    provider: ProviderAddress
    attributes: Props = field(repr=False)
    version: int = 0
    sensitive: tuple[PropertyPath, ...] = ()
    private: bytes = field(default=b"", repr=False)
    identity: Props | None = field(default=None, repr=False)
    identity_version: int = 0
    dependencies: tuple[Declared, ...] = ()
    """Direct and indirect dependencies."""
    creates_first: bool = False
    tainted: bool = False
    deposed: str = ""
    """Set for an object that has been replaced, and whose delete is outstanding."""

    @property
    def name(self) -> str:
        """The resource name: the address without `module.` prefixes and the type, which is in the URN."""
        name = dotted((*self.declared.module, AddressPart(self.declared.name, self.key)))
        return f"{name} (deposed {self.deposed})" if self.deposed else name

    @property
    def address(self) -> str:
        return f"{self.declared}{AddressPart('', self.key)}"


@dataclass(frozen=True, slots=True)
class StateFile:
    instances: tuple[Instance, ...]
    """The managed instances, except those of Terraform's built-in provider."""
    built_in: tuple[Instance, ...]
    outputs: Props
    sensitive: tuple[Value, ...] = field(repr=False)
    """Every value marked sensitive, including those in data sources."""


def read_state(data: bytes, label: str) -> StateFile:
    """Parse a state file. Errors never quote it, because it contains secrets."""
    try:
        # A shell on Windows redirects into UTF-16.
        text = data.decode(json.detect_encoding(data))
        document = orjson.loads(text.strip() or "{}")
    except ValueError:
        raise StackdeckError(f"{label} is not JSON, so it is not a Terraform state", hint=_PULL) from None
    if not text.strip():
        raise StackdeckError(f"{label} is empty", hint=f"The state may be in a backend. {_PULL}")
    _require_version_4(document, label)
    try:
        state = _state(document)
    except (LookupError, TypeError, ValueError, AttributeError):
        raise StackdeckError(f"{label} is damaged: it doesn't have the form of a state", hint=_PULL) from None
    if not state.instances:
        raise StackdeckError(
            f"{label} has no resources to import",
            hint="Data sources and terraform_data are left out. Check that it is the right workspace's.",
        )
    return state


def locked_versions(text: str) -> dict[Source, str]:
    """Parse the provider versions in `.terraform.lock.hcl`."""
    return {Source.parse(source): version for source, version in _LOCKED.findall(text)}


def _require_version_4(document: Any, label: str) -> None:
    fields = document if isinstance(document, dict) else {}
    if "encrypted_data" in fields:
        raise StackdeckError(
            f"{label} is encrypted",
            hint="`tofu state pull > FILE` writes it unencrypted. Delete that file afterwards.",
        )
    version = fields.get("version")
    if "backend" in fields:
        raise StackdeckError(f"{label} only says which backend has the state", hint=_PULL)
    if not isinstance(version, int) or "deployment" in fields:
        raise StackdeckError(f"{label} is not a Terraform state", hint=_PULL)
    if version != 4:
        raise StackdeckError(
            f"{label} is a state of version {version}, and only version 4 can be read",
            hint=_REWRITE if version < 4 else "Upgrade Stackdeck.",
        )


def _state(document: Props) -> StateFile:
    outputs = {
        name: Secret(each["value"]) if each.get("sensitive") else each["value"]
        for name, each in (document.get("outputs") or {}).items()
        if each["value"] is not None
    }
    managed: list[Instance] = []
    # A map output is often sensitive because of a single entry, so only strings count.
    sensitive = [each.value for each in outputs.values() if isinstance(each, Secret)]
    sensitive = [each for each in sensitive if isinstance(each, str)]
    for resource in _typed(document.get("resources") or [], list):
        for instance in _instances(resource):
            marked = (value_at(instance.attributes, path) for path in instance.sensitive)
            sensitive += (each for each in marked if each is not ABSENT)
            if resource["mode"] == "managed":
                managed.append(instance)
    if len({(each.address, each.deposed) for each in managed}) < len(managed):
        raise ValueError("an address is there twice")
    return StateFile(
        tuple(each for each in managed if not each.provider.is_built_in),
        tuple(each for each in managed if each.provider.is_built_in),
        outputs,
        tuple(sensitive),
    )


def _instances(resource: Props) -> Iterator[Instance]:
    module = parse_module(resource.get("module", ""))
    declared = Declared(module, checked_name(resource["type"]), checked_name(resource["name"]))
    for each in _typed(resource.get("instances") or [], list):
        if "attributes" not in each and "attributes_flat" in each:
            if resource["mode"] != "managed":
                continue
            raise StackdeckError(f"{declared} is still stored in the format of Terraform 0.11", hint=_REWRITE)
        key, identity = each.get("index_key"), each.get("identity")
        yield Instance(
            declared,
            key if key is None or isinstance(key, str) else _typed(key, int),
            ProviderAddress.parse(each.get("provider") or resource["provider"]),
            _typed(each["attributes"], dict),
            _typed(each.get("schema_version", 0), int),
            tuple(filter(None, map(_path, each.get("sensitive_attributes") or ()))),
            base64.b64decode(each.get("private") or "", validate=True),
            identity and _typed(identity, dict),
            _typed(each.get("identity_schema_version", 0), int),
            tuple(map(Declared.parse, each.get("dependencies") or ())),
            bool(each.get("create_before_destroy")),
            each.get("status") == "tainted",
            _typed(each.get("deposed", ""), str),
        )


def _path(steps: list[Props]) -> PropertyPath:
    """Convert a sensitive path, stopping at a set, whose items are their own keys."""
    path: list[str | int] = []
    for step in steps:
        part = step["value"] if step["type"] == "get_attr" else step["value"]["value"]
        if not isinstance(part, str | int):
            break
        path.append(part)
    return tuple(path)


def _typed(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(kind)
    return value
