"""A chart's values, merged from files and the program as helm would merge them."""

import asyncio
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.values import (
    UNKNOWN,
    Props,
    Secret,
    Value,
    has_secret,
    has_unknown,
    is_asset,
    map_leaves,
    merged,
    reveal,
)
from engine.providers.base.call_context import call_context
from engine.providers.kubernetes.manifests import files
from engine.providers.kubernetes.manifests.decode import read_documents, text_of


async def merged_values(inputs: Props, folder: Path) -> Value:
    """Merge the values files and the values. An asset stands for its text. If a file is UNKNOWN, so is the result."""
    assets, given = inputs.get("valueYamlFiles") or [], inputs.get("values") or {}
    if has_unknown(assets) or reveal(given) is UNKNOWN:
        return UNKNOWN
    if not isinstance(reveal(given), dict):
        raise StackdeckError("values must be a map")
    ambiguous: list[str] = []

    def read() -> Props:
        values: Props = {}
        for asset in _secret_items(assets):
            values = merged(values, _read_file(asset, folder, ambiguous))
        return merged(values, _with_texts(given, folder))

    values = await asyncio.to_thread(read)
    for warning in ambiguous:
        call_context().warn(warning, "Quote it if it is meant as text, or write true or false.")
    return values


def _secret_items(value: Value) -> Value:
    """Turn a secret list into a list of secrets."""
    return [Secret(each) for each in value.value] if isinstance(value, Secret) else value


def _read_file(asset: Value, folder: Path, ambiguous: list[str]) -> Props:
    if not is_asset(reveal(asset)):
        raise StackdeckError("value_yaml_files takes assets", hint='Write pulumi.FileAsset("values.yaml").')
    name = files.asset_name(asset) or "a values file"

    def note(line: int, word: str) -> None:
        ambiguous.append(f"{name}:{line}: helm reads the unquoted {word} as a boolean")

    values: Props = {}
    for document in read_documents(text_of(files.read_asset(folder, asset), name), name, note):
        if not isinstance(document, dict):
            raise StackdeckError(f"{name} must hold a map of values")
        values = merged(values, document)
    return dict(map_leaves(values, Secret)) if has_secret(asset) else values


def _with_texts(value: Value, folder: Path) -> Value:
    """Replace assets with their text, and move secret marks down to the leaves so that maps can be merged."""
    if is_asset(reveal(value)):
        text = (
            UNKNOWN if has_unknown(value) else text_of(files.read_asset(folder, value), "an asset in values")
        )
        return Secret(text) if has_secret(value) else text
    if isinstance(value, Secret) and isinstance(value.value, dict | list):
        return map_leaves(_with_texts(reveal(value), folder), Secret)
    if isinstance(value, dict):
        return {key: _with_texts(item, folder) for key, item in value.items()}
    return [_with_texts(item, folder) for item in value] if isinstance(value, list) else value
