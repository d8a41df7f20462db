"""The function behind the SDKs' `yaml.ConfigFile` and `yaml.ConfigGroup`: manifest text to objects."""

import yaml

from engine.model.errors import StackdeckError
from engine.model.values import Props, Value, conceal, has_secret, reveal


class _Loader(yaml.SafeLoader):
    """YAML 1.1, as kubectl reads it: a date stays text."""


for _tag in "timestamp", "value":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def decode_yaml(args: Props) -> Props:
    try:
        documents = [_json(each) for each in yaml.load_all(reveal(args.get("text", "")), _Loader) if each]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise StackdeckError(
            f"the manifest is not valid YAML{where}: {getattr(error, 'problem', '')}"
        ) from None
    return {"result": conceal(documents) if has_secret(args) else documents}


def _json(value: Value) -> Value:
    if isinstance(value, dict):
        return {
            str(key).lower() if isinstance(key, bool) else str(key): _json(item)
            for key, item in value.items()
        }
    return [_json(item) for item in value] if isinstance(value, list) else value
