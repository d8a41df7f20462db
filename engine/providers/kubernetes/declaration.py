"""The Python code that declares an imported object."""

import json
import keyword
import re

from engine.model.record import Record
from engine.model.values import Secret, Value
from engine.providers.kubernetes.manifest import Address

_WIDTH = 88
_BUILT_IN = re.compile(r"[a-z]*|(?!gateway\.|snapshot\.)[a-z]+(\.(authorization|apiserver))?\.k8s\.io")


def python_declaration(record: Record) -> str:
    address = Address.of(record)
    fields = dict(record.inputs)
    if _BUILT_IN.fullmatch(address.group):
        module = address.group.partition(".")[0] or "core"
        constructor = f"{module}.{address.api_version.rpartition('/')[2]}.{address.kind}"
        del fields["apiVersion"], fields["kind"]
    else:
        constructor = "apiextensions.CustomResource"
    arguments = [json.dumps(record.urn.name, ensure_ascii=False)]
    arguments += [
        f"{_identifier(key)}={_literal(value, 1, record.urn.name)}" for key, value in fields.items()
    ]
    arguments += ["opts=pulumi.ResourceOptions(protect=True)"] if record.protect else []
    call = "".join(f"    {argument},\n" for argument in arguments)
    imports = "import pulumi\nimport pulumi_kubernetes as kubernetes\n"
    return f"{imports}\n{_identifier(record.urn.name)} = kubernetes.{constructor}(\n{call})\n"


def _identifier(name: str) -> str:
    snake = re.sub(r"\W", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).lower()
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
