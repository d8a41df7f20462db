"""A Terraform provider's inputs: `source`, `version` and `config`."""

import json
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.plugin import INTERNAL
from engine.model.values import UNKNOWN, Props, Secret, Value, carry_secrets, has_unknown, reveal, unwrap
from engine.providers.terraform.versions import Source

_KEYS = ("name", "source", "version", "config")


@dataclass(frozen=True, slots=True)
class TerraformSettings:
    name: str
    """The middle part of its type tokens, as in `terraform:aws:aws_s3_bucket`."""
    source: Source
    constraint: str
    config: Value


def read_settings(inputs: Props) -> TerraformSettings:
    if unknown_keys := sorted(inputs.keys() - {*_KEYS, INTERNAL}):
        raise StackdeckError(
            f'a Terraform provider has no setting "{unknown_keys[0]}"',
            hint="It takes source, version and config. The provider's own settings go inside config.",
        )
    name, source, version = (reveal(inputs.get(key)) or "" for key in _KEYS[:3])
    if has_unknown([name, source, version]):
        raise StackdeckError("a Terraform provider's source and version must be known in a preview")
    if not (name or source):
        raise StackdeckError("a Terraform provider needs a source", hint='Give it one like "hashicorp/aws".')
    parsed = Source.parse(str(source or name))
    return TerraformSettings(
        str(name or parsed.name), parsed, str(version), _config(inputs.get("config") or {})
    )


def _config(value: Value) -> Value:
    """Some SDKs send each of a provider's inputs as JSON."""
    if isinstance(text := unwrap(value), str):
        try:
            value = carry_secrets(json.loads(text), value) if isinstance(value, Secret) else json.loads(text)
        except ValueError:
            value = text
    if not isinstance(unwrap(value), dict) and unwrap(value) is not UNKNOWN:
        raise StackdeckError("a Terraform provider's config must be a map")
    return value
