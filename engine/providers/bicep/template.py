"""What a compiled ARM template says about its scope, parameters, resources and outputs."""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property

import orjson

from engine.model.errors import StackdeckError
from engine.model.values import Props, Value

_SECURE = ("securestring", "secureobject")
NESTED = "microsoft.resources/deployments"
_LISTS_SECRETS = re.compile(r"\blist\w*\(", re.IGNORECASE)


class Template:
    def __init__(self, document: Props) -> None:
        self.document = document
        self.parameters: Props = document.get("parameters", {})

    @cached_property
    def digest(self) -> str:
        """It leaves out the compiler's version, so that another compiler alone is no change."""
        return hashlib.sha256(orjson.dumps(_without_generator(self.document))).hexdigest()

    @property
    def is_for_subscription(self) -> bool:
        return "/subscriptionDeploymentTemplate." in self.document["$schema"]

    def require_supported(self) -> None:
        if not self.is_for_subscription and "/deploymentTemplate." not in self.document["$schema"]:
            raise StackdeckError("the targetScope must be resourceGroup or subscription")
        for each in self._with_modules:
            if names := each.document.get("imports") or each.document.get("extensions"):
                raise StackdeckError(f"the Bicep extension {min(names)} is not supported")

    def is_secure(self, parameter: str) -> bool:
        return self._has_secure(self.parameters[parameter], set())

    def is_required(self, parameter: str) -> bool:
        declared = self.parameters[parameter]
        is_nullable = declared.get("nullable") or self._definition(declared.get("$ref", "")).get("nullable")
        return "defaultValue" not in declared and not is_nullable

    @cached_property
    def variables(self) -> Props:
        """The compiler lists those that are loops under `copy`."""
        declared = dict(self.document.get("variables", {}))
        return {each["name"]: each for each in declared.pop("copy", ())} | declared

    @cached_property
    def secret_outputs(self) -> set[str]:
        """The outputs that are `@secure()`, or that use a secure parameter, a `list…` function or such an output."""
        return self._secret_outputs(set())

    def _secret_outputs(self, given_secrets: set[str]) -> set[str]:
        """`given_secrets` names the parameters to which the calling template passes a secret."""
        marks = {
            f"parameters('{name}')"
            for name in self.parameters
            if name in given_secrets or self.is_secure(name)
        }

        def is_secret(value: Value) -> bool:
            text = orjson.dumps(value).decode()
            return bool(_LISTS_SECRETS.search(text)) or any(mark in text for mark in marks)

        defaults = {name: each.get("defaultValue") for name, each in self.parameters.items()}
        while True:
            more = {f"variables('{name}')" for name, each in self.variables.items() if is_secret(each)}
            more |= {f"parameters('{name}')" for name, each in defaults.items() if is_secret(each)}
            for module, passed in self._modules:
                for name in module._secret_outputs({key for key, each in passed.items() if is_secret(each)}):
                    # The last three are uses of all of a module's outputs at once.
                    more |= {f".outputs.{name}.", f".outputs.{name},", ".outputs,", ".outputs)", ".outputs]"}
            if more <= marks:
                break
            marks |= more
        outputs = self.document.get("outputs", {})
        return {name for name, each in outputs.items() if self._has_secure(each, set()) or is_secret(each)}

    def may_declare(self, type_: str, *, in_modules: bool) -> bool:
        """False only if no resource has this type, under any condition. `in_modules` leaves out the file's own."""
        return any(
            (each["type"].lower() == type_.lower() and not (in_modules and template is self))
            # Templates that are linked, and children that are nested in JSON, are not searched.
            or "templateLink" in each.get("properties", ())
            or "resources" in each
            for template in self._with_modules
            for each in template.resources()
        )

    def resources(self) -> Iterator[Props]:
        listed = self.document.get("resources", [])
        listed = listed.values() if isinstance(listed, dict) else listed
        return (each for each in listed if not each.get("existing"))

    @cached_property
    def _modules(self) -> list[tuple["Template", Props]]:
        """Each module, and the parameters that it is passed."""
        nested = (each.get("properties") for each in self.resources() if each["type"].lower() == NESTED)
        return [
            (Template(each["template"]), passed if isinstance(passed := each.get("parameters"), dict) else {})
            for each in nested
            if isinstance(each, dict) and isinstance(each.get("template"), dict)
        ]

    @property
    def _with_modules(self) -> list["Template"]:
        return [self, *(each for module, _ in self._modules for each in module._with_modules)]

    def _definition(self, reference: str) -> Props:
        """Follow a reference such as `#/definitions/login/properties/password`."""
        found = self.document if reference else {}
        for key in reference.split("/")[1:]:
            found = found.get(key, {}) if isinstance(found, dict) else {}
        return found

    def _has_secure(self, declared: Value, seen: set[str]) -> bool:
        """Whether a type is secure, or has a secure member at any depth."""
        if not isinstance(declared, dict):
            return False
        inside = [
            declared.get("items"),
            declared.get("additionalProperties"),
            *declared.get("prefixItems", ()),
            *declared.get("properties", {}).values(),
            *declared.get("discriminator", {}).get("mapping", {}).values(),
        ]
        if (reference := declared.get("$ref")) and reference not in seen:
            seen.add(reference)
            inside.append(self._definition(reference))
        return declared.get("type", "").lower() in _SECURE or any(
            self._has_secure(each, seen) for each in inside
        )


def _without_generator(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _without_generator(each) for key, each in value.items() if key != "_generator"}
    return list(map(_without_generator, value)) if isinstance(value, list) else value
