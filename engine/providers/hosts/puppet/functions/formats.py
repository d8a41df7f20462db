"""Functions that read and write JSON and YAML."""

import json
from typing import Any

import yaml

from engine.model.errors import StackdeckError
from engine.model.values import map_leaves, reveal
from engine.providers.hosts.puppet.calls import Library
from engine.providers.hosts.puppet.values import weight

library = Library()


def _plain(value: Any) -> Any:
    def leaf(each: Any) -> Any:
        if hasattr(each, "data"):
            return _plain(reveal(each.data()))
        return each if isinstance(each, str | int | float | None) else str(each)

    return map_leaves(value, leaf)


@library.add("to_json", "stdlib::to_json")
def to_json(value: Any) -> str:
    return json.dumps(_plain(value), separators=(",", ":"), ensure_ascii=False)


@library.add("to_json_pretty", "stdlib::to_json_pretty")
def to_json_pretty(value: Any) -> str:
    return json.dumps(_plain(value), indent=2, ensure_ascii=False) + "\n"


@library.add("to_yaml", "stdlib::to_yaml")
def to_yaml(value: Any) -> str:
    text = yaml.safe_dump(_plain(value), explicit_start=True, sort_keys=False, allow_unicode=True)
    return text.removesuffix("...\n")


@library.add()
def parsejson(text: str, *default: Any) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        if not default:
            raise StackdeckError("`parsejson` was given text that is not JSON") from None
        return default[0]


@library.add()
def parseyaml(text: str, *default: Any) -> Any:
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError:
        if not default:
            raise StackdeckError("`parseyaml` was given text that is not YAML") from None
        return default[0]
    weight(value)
    return _plain(value)
