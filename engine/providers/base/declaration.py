"""The Python code that declares an imported resource."""

import json
import keyword
import re

from engine.model.record import Record
from engine.model.values import Props, Secret, Value

_WIDTH = 88


def package_declaration(record: Record) -> str:
    """Declare a resource of a Pulumi package, whose SDK has `aws:s3/bucket:Bucket` as `aws.s3.Bucket`."""
    *modules, last = record.urn.type.split(":")[1].split("/")
    if last.lower() != record.urn.kind.lower():
        modules.append(last)
    path = [*(each.lower().replace("-", "_") for each in modules if each != "index"), record.urn.kind]
    fields = {
        key: _without_private(value) for key, value in record.inputs.items() if not key.startswith("__")
    }
    return typed_declaration(record, ".".join(path), fields)


def typed_declaration(record: Record, constructor: str, fields: Props) -> str:
    package = record.urn.package.replace("-", "_")
    arguments = [json.dumps(record.urn.name, ensure_ascii=False)]
    arguments += [
        f"{_identifier(key)}={_literal(value, 1, record.urn.name)}" for key, value in fields.items()
    ]
    call = _call(record, f"{package}.{constructor}", arguments)
    return f"import pulumi\nimport pulumi_{package} as {package}\n\n{call}"


def untyped_declaration(record: Record, why: str) -> str:
    values = record.urn.type, record.urn.name, record.inputs
    call = _call(record, "pulumi.CustomResource", [_literal(each, 1, record.urn.name) for each in values])
    return f"import pulumi\n\n# {why}\n{call}"


def _without_private(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _without_private(item) for key, item in value.items() if key != "__defaults"}
    return list(map(_without_private, value)) if isinstance(value, list) else value


def _call(record: Record, constructor: str, arguments: list[str]) -> str:
    options = ["opts=pulumi.ResourceOptions(protect=True)"] if record.protect else []
    lines = "".join(f"    {argument},\n" for argument in [*arguments, *options])
    notes = [
        f"# Its {key} is secret. Give it as JSON: stackdeck config set --secret {_identifier(record.urn.name)}\n"
        for key, value in record.inputs.items()
        if isinstance(value, Secret)
    ]
    variable = _identifier(record.urn.name)
    if variable == record.urn.package.replace("-", "_"):
        variable += "_"
    return f"{''.join(notes)}{variable} = {constructor}(\n{lines})\n"


def _identifier(name: str) -> str:
    snake = re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)).lower()
    if keyword.iskeyword(snake) or snake == "pulumi":
        return f"{snake}_"
    return snake if snake.isidentifier() else f"_{snake}"


def _literal(value: Value, depth: int, name: str) -> str:
    if isinstance(value, Secret):
        return f'pulumi.Config().require_secret_object("{_identifier(name)}")'
    if isinstance(value, dict):
        items = [
            f"{_literal(key, 0, name)}: {_literal(item, depth + 1, name)}" for key, item in value.items()
        ]
    elif isinstance(value, list):
        items = [_literal(item, depth + 1, name) for item in value]
    else:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    flat = ", ".join(items)
    if "\n" not in flat and 4 * depth + len(flat) < _WIDTH - 24:
        return f"{opening}{flat}{closing}"
    indent = "    " * depth
    return f"{opening}\n" + "".join(f"{indent}    {item},\n" for item in items) + f"{indent}{closing}"
