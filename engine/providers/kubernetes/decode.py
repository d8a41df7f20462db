"""The function behind the SDKs' `yaml.ConfigFile` and `yaml.ConfigGroup`: manifest text to objects."""

import itertools
from typing import Any

import yaml

from engine.model.errors import StackdeckError
from engine.model.values import Props, Value, conceal, has_secret, reveal

# Aliases let a few lines stand for any number of values.
_MOST_VALUES = 1_000_000


class _Loader(yaml.SafeLoader):
    """YAML 1.1 as kubectl reads it: a date stays text, and so does a number with colons."""


def _number(loader: yaml.SafeLoader, node: Any) -> Value:
    return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](loader, node)


for _tag in "timestamp", "value", "binary":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)
for _tag in "int", "float":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number)


def decode_yaml(args: Props) -> Props:
    """Blocks."""
    counter = itertools.count()

    def as_json(value: Value) -> Value:
        if next(counter) > _MOST_VALUES:
            raise StackdeckError(f"the manifest expands to more than {_MOST_VALUES:,} values")
        if isinstance(value, dict):
            return {
                str(key).lower() if isinstance(key, bool) else str(key): as_json(item)
                for key, item in value.items()
            }
        return [as_json(item) for item in value] if isinstance(value, list) else value

    try:
        documents = [as_json(each) for each in yaml.load_all(reveal(args.get("text", "")), _Loader) if each]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise StackdeckError(f"the manifest is not valid YAML{where}: {problem}") from None
    except RecursionError:
        raise StackdeckError("the manifest is nested too deeply, or contains itself") from None
    for number, document in enumerate(documents, 1):
        if not isinstance(document, dict) or not {"apiVersion", "kind"} <= document.keys():
            raise StackdeckError(f"document {number} of the manifest has no apiVersion and kind")
    return {"result": conceal(documents) if has_secret(args) else documents}
