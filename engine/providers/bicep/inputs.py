"""Checks a Deployment's inputs against its template, and merges its parameters with those of its file."""

import asyncio
import hashlib
import json
import os
import re
from pathlib import Path

from engine.model.diagnostic import Diagnostic, Location, Severity
from engine.model.errors import StackdeckError
from engine.model.plan import RESOLVED
from engine.model.spelling import did_you_mean
from engine.model.urn import Urn
from engine.model.values import UNKNOWN, Props, conceal, has_secret, has_unknown, reveal, unwrap
from engine.providers.base.call_context import call_context
from engine.providers.bicep.compiler import Compiler
from engine.providers.bicep.template import Template
from engine.support.sources import project_path

TYPE = "bicep:index:Deployment"
DRIFTED = "drifted"
"""The input in which a refresh lists what differs from the template, so that the next plan deploys it again."""

_INPUTS = ("file", "parameters", "parametersFile", "resourceGroup", "location", "name")
_NAME = re.compile(r"[-\w.()]{0,89}[-\w()]")
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.S)


class Inputs:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._folder = root, folder
        self._compiler = Compiler(root)

    async def template(self, inputs: Props) -> Template:
        return await self._compiler.template(self._path(inputs["file"]))

    async def marked(self, urn: Urn, inputs: Props) -> Props:
        """Validate what the program gave, and make the values of secure parameters secret."""
        inputs = {key: each for key, each in inputs.items() if each is not None}
        _validate(urn, inputs)
        template = await self.template(inputs)
        if isinstance(given := unwrap(inputs.get("parameters")), dict):
            if given is not inputs["parameters"]:
                given = {name: conceal(each) for name, each in given.items()}
            given = {name: each for name, each in given.items() if reveal(each) is not None}
            inputs["parameters"] = _concealed(_by_declared_name(given, template), template)
        call_context().learn(inputs)
        return inputs

    async def checked(self, urn: Urn, inputs: Props) -> Props:
        resolved = inputs.get(RESOLVED)
        inputs = await self.marked(urn, {key: each for key, each in inputs.items() if key in _INPUTS})
        template = await self.template(inputs)
        # Only a rollback passes a digest in the inputs.
        if resolved and resolved["template"] != template.digest:
            raise StackdeckError(f"it can't be rolled back: {inputs['file']} has changed since")
        template.require_supported()
        _require_scope(inputs, template)
        inputs.setdefault("name", _default_name(urn))
        inputs |= await self._merged(inputs, template)
        call_context().learn(inputs)
        return inputs | {RESOLVED: {"template": template.digest}}

    async def _merged(self, inputs: Props, template: Template) -> Props:
        """Return the inputs `parameters` and, for secrets that ARM takes from a Key Vault, `references`."""
        given, name = inputs.get("parameters", {}), reveal(inputs.get("parametersFile", ""))
        is_bicep = name.lower().endswith(".bicepparam")
        if unwrap(given) is UNKNOWN or (is_bicep and has_unknown(given)):
            return {"parameters": UNKNOWN}
        document: Props = {}
        if is_bicep:
            document = await self._compiler.parameters(self._path(name), self._path(inputs["file"]), given)
        elif name:
            document = await self._json(self._path(name))
        entries = _by_declared_name(_entries(document, name), template)
        entries = {key: each for key, each in entries.items() if key not in given}
        values = {key: each["value"] for key, each in entries.items() if each.get("value") is not None}
        references = {key: each["reference"] for key, each in entries.items() if "reference" in each}
        values = _concealed(values, template) | given
        for key in template.parameters:
            if template.is_required(key) and key not in values and key not in references:
                raise StackdeckError(f"the parameter {key} needs a value")
            if has_secret(values.get(key)) and not template.is_secure(key):
                call_context().warn(
                    f"the parameter {key} gets a secret, which anyone who may read the deployment can see in Azure",
                    "Declare it with @secure().",
                )
        return {"parameters": values} | ({"references": references} if references else {})

    async def _json(self, path: Path) -> Props:
        context, label = call_context(), project_path(str(path), self._root)
        try:
            data = await asyncio.to_thread(path.read_bytes)
        except OSError as error:
            context.read({str(path): ""})
            raise StackdeckError(f"can't read {label}: {error.strerror}") from None
        context.read({str(path): hashlib.sha256(data).hexdigest()})
        try:
            text = data.decode(json.detect_encoding(data))
            # ARM's JSON may have comments.
            text = _STRING_OR_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
            document = json.loads(text)
            # Python also reads NaN and Infinity.
            json.dumps(document, allow_nan=False)
        except UnicodeError:
            raise StackdeckError(f"{label} is not UTF-8") from None
        except json.JSONDecodeError as error:
            context.report(Diagnostic(Severity.ERROR, error.msg, location=Location(label, error.lineno)))
            raise StackdeckError(f"{label} is not valid JSON") from None
        except ValueError:
            raise StackdeckError(f"{label} has a number that is NaN or infinite") from None
        if not isinstance(document, dict):
            raise StackdeckError(f"{label} is not a parameters file")
        return document

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self._folder / reveal(name)))


def _validate(urn: Urn, inputs: Props) -> None:
    if urn.type != TYPE:
        raise StackdeckError(f"there is no type {urn.type}", hint=f"The only type is {TYPE}.")
    for key, value in reveal(inputs).items():
        if key not in _INPUTS:
            raise StackdeckError(f"unknown input {key}", hint=did_you_mean(key, _INPUTS))
        if value is UNKNOWN:
            if key in ("file", "parametersFile"):
                raise StackdeckError(f"{key} must be known in a preview")
        elif key == "parameters":
            if not isinstance(value, dict):
                raise StackdeckError("parameters must be a map")
        elif not isinstance(value, str) or not value or "\0" in value:
            raise StackdeckError(f"{key} must be a string that is not empty")
        elif key in ("name", "resourceGroup") and not _NAME.fullmatch(value):
            raise StackdeckError(f"{key} takes up to 90 letters, digits and -_.(), and can't end in a dot")
    if not reveal(inputs.get("file", "")).endswith(".bicep"):
        raise StackdeckError("file must name a .bicep file")


def _require_scope(inputs: Props, template: Template) -> None:
    scope, needed, other = (
        ("subscription", "location", "resourceGroup")
        if template.is_for_subscription
        else ("resource group", "resourceGroup", "location")
    )
    if needed not in inputs or other in inputs:
        raise StackdeckError(
            f"{inputs['file']} is for a {scope}, so it takes {needed} and no {other}",
            hint="Its targetScope decides that. A template's own location goes in parameters.",
        )


def _default_name(urn: Urn) -> str:
    whole = f"{urn.project}-{urn.stack}-{urn.name}"
    if _NAME.fullmatch(whole):
        return whole
    return f"{re.sub(r'[^-A-Za-z0-9]', '-', whole)[:80]}-{hashlib.sha256(whole.encode()).hexdigest()[:8]}"


def _entries(document: Props, file: str) -> Props:
    entries = document.get("parameters", document)
    if not isinstance(entries, dict):
        raise StackdeckError(f"{file} is not a parameters file")
    for name, each in entries.items():
        if not isinstance(each, dict) or len(each.keys() & {"value", "reference"}) != 1:
            raise StackdeckError(f'in {file}, {name} must be a map with either "value" or "reference"')
    return entries


def _by_declared_name(given: Props, template: Template) -> Props:
    """ARM ignores the case of a parameter's name."""
    declared = {name.lower(): name for name in template.parameters}
    for name in given:
        if name.lower() not in declared:
            raise StackdeckError(
                f"the template has no parameter {name}", hint=did_you_mean(name, template.parameters)
            )
    return {declared[name.lower()]: each for name, each in given.items()}


def _concealed(values: Props, template: Template) -> Props:
    return {
        name: conceal(each) if template.is_secure(name) and each is not UNKNOWN else each
        for name, each in values.items()
    }
