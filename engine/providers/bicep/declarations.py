"""Compares two compiled templates, to tell which resources stay where what-if has skipped their module.

Nothing is evaluated. A declaration gives the same ids as before if its name, scope, condition and loop are the same
expressions of the same values, and none of them depends on what happens during the deployment.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache

import orjson

from engine.model.values import Props, Value
from engine.providers.bicep.template import NESTED, Template

_PLACE = ("condition", "copy", "scope", "resourceGroup", "subscriptionId")
_NAMED = re.compile(r"\b(parameters|variables)\('([^']*)'\)")
_VARIES = re.compile(
    r"\b(references?|resourceInfo|list\w*|newGuid|utcNow|deployment|deployer|parameters|variables)\("
    # A function that the template defines, and the tags of a group or a subscription.
    r"|\.\w+\(|\btags\b",
    re.IGNORECASE,
)
_ANY_TYPE = "*"


def kept_types(old: Template, old_parameters: Props, new: Template, new_parameters: Props) -> set[str]:
    """The types, in lower case, of which `new` certainly deploys each resource that `old` did."""
    before, after = _of_top(old, old_parameters), _of_top(new, new_parameters)
    doubted = {type_ for type_, key in before if key is None or (type_, key) not in after}
    return set() if _ANY_TYPE in doubted else {type_ for type_, _ in before} - doubted


def _of_top(template: Template, parameters: Props) -> set[tuple[str, str | None]]:
    given = {name.lower(): _digest(each) if "value" in each else None for name, each in parameters.items()}
    return set(_declarations(template, given, ""))


def _declarations(
    template: Template, given: dict[str, str | None], outer: str | None
) -> Iterator[tuple[str, str | None]]:
    """Yield each declaration's type, and a digest of all that decides its ids: None if that can vary."""
    key_of = _keys_in(template, given)
    for each in template.resources():
        type_, place = each["type"].lower(), [outer, *map(each.get, _PLACE)]
        if type_ != NESTED:
            yield type_, None if outer is None else key_of([*place, each.get("name")])
        elif _is_module(properties := each.get("properties", {})):
            passed = {
                name.lower(): None if isinstance(value, dict) and "reference" in value else key_of(value)
                for name, value in properties.get("parameters", {}).items()
            }
            inner = None if outer is None else key_of(place)
            yield from _declarations(Template(properties["template"]), passed, inner)
        else:
            yield _ANY_TYPE, None
        if "resources" in each:
            yield _ANY_TYPE, None


def _is_module(properties: Value) -> bool:
    """Whether a nested deployment is as the compiler writes it: inline, and with parameters of its own."""
    return (
        isinstance(properties, dict)
        and isinstance(properties.get("template"), dict)
        and isinstance(properties.get("parameters", {}), dict)
        and properties.get("expressionEvaluationOptions") == {"scope": "inner"}
    )


def _keys_in(template: Template, given: dict[str, str | None]) -> Callable[[Value], str | None]:
    @cache
    def named(kind: str, name: str) -> str | None:
        if kind == "variables":
            return key_of(template.variables[name]) if name in template.variables else None
        if name.lower() in given:
            return given[name.lower()]
        return key_of(template.parameters[name].get("defaultValue")) if name in template.parameters else None

    def key_of(value: Value) -> str | None:
        text = orjson.dumps(value).decode()
        used = [named(*each) for each in _NAMED.findall(text)]
        return None if None in used or _VARIES.search(_NAMED.sub("", text)) else _digest([text, used])

    return key_of


def _digest(value: Value) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()
