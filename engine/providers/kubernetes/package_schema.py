"""The schema of the `kubernetes` package, for a language that has no SDK. It is read from the Python SDK's source.

It has what an SDK adds to a resource: its constants, secret properties and aliases. Every other property has any
type, since the provider checks an object against the cluster's own schema. Importing the SDK would take seconds.
"""

import functools
import importlib.util
import json
import re
from pathlib import Path
from typing import Any

_ANY = {"$ref": "pulumi.json#/Any"}
_CLASS = re.compile(r"\nclass \w+\(pulumi\.(Custom|Component|Provider)Resource\):")
_TOKEN = re.compile(r"__self__\)\.__init__\(\s+'([^']+)'")
_PROPERTY = re.compile(r'@pulumi\.getter(?:\(name="(\w+)"\))?\n(?:\s+@.*\n)*\s+def (\w+)\(')
_CONSTANT = re.compile(r"__dict__\[\"(\w+)\"\] = '([^']*)'")
_REQUIRED = re.compile(r"Missing required property '(\w+)'")
_SECRET_INPUT = re.compile(r"pulumi\.Output\.secret\((\w+)\)")
_SECRET_OUTPUTS = re.compile(r"additional_secret_outputs=(\[.*?\])")
_ALIAS = re.compile(r'pulumi\.Alias\(type_="([^"]+)"\)')


@functools.cache
def package_schema() -> bytes:
    found = importlib.util.find_spec("pulumi_kubernetes")
    assert found is not None
    assert found.origin is not None
    sdk = Path(found.origin).parent
    resources = dict(filter(None, map(_resource, [sdk / "provider.py", *sdk.glob("*/v*/[A-Z]*.py")])))
    version = json.loads((sdk / "pulumi-plugin.json").read_bytes())["version"]
    provider = resources.pop("kubernetes")
    schema = {"name": "kubernetes", "version": version, "provider": provider, "resources": resources}
    return json.dumps(schema).encode()


def _resource(file: Path) -> tuple[str, dict[str, Any]] | None:
    """Read one generated module, which has the class of the arguments and then that of the resource."""
    text = file.read_text("utf-8")
    start = _CLASS.search(text)
    body = text[start.end() :] if start else ""
    if not start or not (token := _TOKEN.search(body)):
        return None
    inputs, outputs = (
        {python: wire or python for wire, python in _PROPERTY.findall(part)}
        for part in (text[: start.start()], body)
    )
    constants, secret_inputs = dict(_CONSTANT.findall(body)), _SECRET_INPUT.findall(body)
    secret_outputs = json.loads(listed[1]) if (listed := _SECRET_OUTPUTS.search(body)) else []

    def described(name: str, is_secret: bool) -> dict[str, Any]:
        kind = {"type": "string", "const": constants[name]} if name in constants else _ANY
        return {**kind, "secret": True} if is_secret else kind

    return token[1], {
        "isComponent": start[1] == "Component",
        "inputProperties": {wire: described(name, name in secret_inputs) for name, wire in inputs.items()},
        "requiredInputs": [inputs[name] for name in _REQUIRED.findall(body)],
        "properties": {wire: described(name, wire in secret_outputs) for name, wire in outputs.items()},
        "aliases": [{"type": each} for each in _ALIAS.findall(body)],
    }
