"""What Pulumi's AWS plugin does to inputs besides renaming them: generated names, assets, and settings as JSON."""

import json

from engine.model.errors import StackdeckError
from engine.model.plugin import INTERNAL, PluginSpec
from engine.model.urn import Urn
from engine.model.values import (
    ASSET_SIGNATURE,
    UNKNOWN,
    Props,
    Secret,
    Value,
    has_secret,
    has_unknown,
    reveal,
    signature,
)
from engine.providers.terraform.aws.spelling import Spelling, camel_case
from engine.providers.terraform.aws.table import SDK_VERSION, TypeMapping

_GENERATED = "__defaults"
_RANDOM_DIGITS = 7
_NO_SETTINGS = (INTERNAL, "version", "pluginDownloadURL")


def named(entry: TypeMapping, urn: Urn, inputs: Props, old_inputs: Props | None, seed: str) -> Props:
    """Auto-name a resource that has no name or prefix, keeping a previously generated name."""
    naming = entry.naming
    if naming is None or {key := camel_case(naming.attribute), f"{key}Prefix"} & inputs.keys():
        return inputs
    if not naming.random:
        return inputs | {key: urn.name}
    if old_inputs and has_generated_name(old_inputs) and key in old_inputs:
        return inputs | {key: old_inputs[key], _GENERATED: [key]}
    name = f"{urn.name}-{seed[:_RANDOM_DIGITS]}"
    if len(name) > naming.longest:
        raise StackdeckError(
            f"its generated {key} would be longer than {naming.longest} characters",
            hint=f"Give the resource a shorter name, or declare its {key}.",
        )
    return inputs | {key: name.lower() if naming.lower else name, _GENERATED: [key]}


def has_generated_name(inputs: Props) -> bool:
    return bool(inputs.get(_GENERATED))


def may_coexist(entry: TypeMapping, inputs: Props) -> bool:
    """Whether a replacement with these inputs can be created while the old object exists."""
    has_prefix = entry.naming is not None and f"{camel_case(entry.naming.attribute)}Prefix" in inputs
    return entry.coexists or has_prefix or has_generated_name(inputs)


def with_generated_marker(inputs: Props, source: Props) -> Props:
    return inputs | {_GENERATED: source[_GENERATED]} if has_generated_name(source) else inputs


def without_asset(inputs: Props) -> Props:
    """Convert an asset in `source` to `content`, or to a path and the file's hash."""
    asset = reveal(inputs.get("source"))
    if signature(asset) != ASSET_SIGNATURE:
        return inputs
    if has_unknown(asset):
        return inputs | {"source": UNKNOWN, "sourceHash": UNKNOWN}
    if "path" in asset:
        plain = {"source": asset["path"], "sourceHash": inputs.get("sourceHash") or asset["hash"]}
    elif "text" in asset:
        plain = {"source": None, "content": asset["text"]}
    else:
        return inputs
    is_secret = has_secret(inputs["source"])
    return inputs | {key: Secret(each) if is_secret and each else each for key, each in plain.items()}


def provider_config(inputs: Props, spelling: Spelling) -> Props:
    """Build the Terraform provider's config from the `aws:` config or an explicit provider's inputs."""
    version, major = PluginSpec.of(inputs).version, SDK_VERSION.partition(".")[0]
    if version and version.partition(".")[0] != major:
        raise StackdeckError(
            f"only version {major} of the package aws can run on Terraform's provider, and this is {version}",
            hint=f"Install version {SDK_VERSION} of its SDK.",
        )
    settings = {key: value for key, value in inputs.items() if key not in _NO_SETTINGS}
    return dict(spelling.for_terraform({key: _parsed(key, each, spelling) for key, each in settings.items()}))


def _parsed(key: str, value: Value, spelling: Spelling) -> Value:
    text = reveal(value)
    if not isinstance(text, str) or key not in spelling.by_name or spelling.by_name[key].is_text:
        return value
    try:
        parsed = json.loads(text)
    except ValueError:
        return value
    return Secret(parsed) if has_secret(value) else parsed
