"""The Python code that declares an imported object."""

import json
import keyword
import re

from engine.model.record import Record
from engine.model.values import Secret, Value
from engine.providers.kubernetes.manifest import Address

_WIDTH = 88


def python_declaration(record: Record) -> str:
    address = Address.of(record)
    fields = dict(record.inputs)
    if address.built_in_kind:
        module = address.group.partition(".")[0] or "core"
        constructor = f"{module}.{address.api_version.rpartition('/')[2]}.{address.kind}"
        del fields["apiVersion"], fields["kind"]
    else:
        constructor = "apiextensions.CustomResource"
        if others := sorted(fields.keys() - {"apiVersion", "kind", "metadata", "spec"}):
            return _untyped_declaration(record, others)
    arguments = [json.dumps(record.urn.name, ensure_ascii=False)]
    arguments += [
        f"{_identifier(key)}={_literal(value, 1, record.urn.name)}" for key, value in fields.items()
    ]
    return "import pulumi\nimport pulumi_kubernetes as kubernetes\n\n" + _call(
        record, f"kubernetes.{constructor}", arguments
    )


def _untyped_declaration(record: Record, others: list[str]) -> str:
    values = record.urn.type, record.urn.name, record.inputs
    call = _call(record, "pulumi.CustomResource", [_literal(each, 1, record.urn.name) for each in values])
    return (
        f"import pulumi\n\n# kubernetes.apiextensions.CustomResource has no argument for {others[0]}.\n{call}"
    )


def _call(record: Record, constructor: str, arguments: list[str]) -> str:
    options = ["opts=pulumi.ResourceOptions(protect=True)"] if record.protect else []
    lines = "".join(f"    {argument},\n" for argument in [*arguments, *options])
    notes = [
        f"# Its {key} is secret. Give it as JSON: stackdeck config set --secret {_identifier(record.urn.name)}\n"
        for key, value in record.inputs.items()
        if isinstance(value, Secret)
    ]
    return f"{''.join(notes)}{_identifier(record.urn.name)} = {constructor}(\n{lines})\n"


def _identifier(name: str) -> str:
    snake = re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name)).lower()
    if keyword.iskeyword(snake) or snake in ("pulumi", "kubernetes"):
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
