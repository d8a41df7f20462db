"""The annotation `pulumi.com/waitFor`: conditions of the program's own, in place of a kind's readiness."""

import re
from collections.abc import Callable
from typing import TypeAlias

import orjson

from engine.kube.client import Object
from engine.model.errors import StackdeckError
from engine.model.values import Value

# Returns what it is still waiting for, or None.
Expectation: TypeAlias = Callable[[Object], str | None]

_FORMS = "It takes jsonpath={.status.phase}=Running, condition=Ready=True, or a JSON array of such strings."
_JSONPATH = re.compile(r"jsonpath='?\{(.+?)\}'?(?:=(.+))?", re.DOTALL)
_CONDITION = re.compile(r"condition=([^=\s]+)(?:=([^=\s]+))?")


def expectations(text: str) -> list[Expectation]:
    try:
        listed = orjson.loads(text) if text.lstrip().startswith("[") else [text]
    except ValueError:
        listed = None
    if not listed or not all(isinstance(each, str) for each in listed):
        raise StackdeckError("the annotation pulumi.com/waitFor is not an array of strings", hint=_FORMS)
    return [_expectation(each.strip()) for each in listed]


def condition(live: Object, type_: str) -> Object:
    """Find a condition by type. A custom resource's status can have any shape."""
    status = live.get("status")
    listed = status.get("conditions") if isinstance(status, dict) else None
    for each in listed if isinstance(listed, list) else ():
        if isinstance(each, dict) and str(each.get("type")).lower() == type_.lower():
            return each
    return {}


def is_current(live: Object, report: Value) -> bool:
    """False if that status or condition says that it is about an earlier generation."""
    observed = report.get("observedGeneration") if isinstance(report, dict) else None
    return not isinstance(observed, int) or observed >= live["metadata"].get("generation", 0)


def cause(found: Object) -> str:
    return "".join(f": {found[key]}" for key in ("reason", "message") if found.get(key))


def _expectation(text: str) -> Expectation:
    if match := _CONDITION.fullmatch(text):
        return _on_condition(match[1], match[2] or "True")
    if match := _JSONPATH.fullmatch(text):
        return _on_path(match[1].strip(), match[2])
    raise StackdeckError(f'the annotation pulumi.com/waitFor can\'t be "{text}"', hint=_FORMS)


def _on_condition(type_: str, wanted: str) -> Expectation:
    def check(live: Object) -> str | None:
        found = condition(live, type_)
        if str(found.get("status")).lower() == wanted.lower() and is_current(live, found):
            return None
        return f"waiting for the condition {type_}={wanted}{cause(found)}"

    return check


def _on_path(path: str, wanted: str | None) -> Expectation:
    # Slow to import, and seldom needed.
    import jsonpath_rfc9535

    try:
        query = jsonpath_rfc9535.compile({"$": "", ".": "$", "[": "$"}.get(path[:1], "$.") + path)
    except jsonpath_rfc9535.JSONPathError as error:
        raise StackdeckError(
            f"the annotation pulumi.com/waitFor has a path that is not valid: {error}",
            hint="Paths follow RFC 9535. A key with dots or dashes is written ['like.this'].",
        ) from None

    def check(live: Object) -> str | None:
        values: list[Value] = query.find(live).values()
        found = [_text(each) for each in values if each is not None]
        if found and (wanted is None or set(found) == {wanted}):
            return None
        is_shown = (
            found and live["kind"] != "Secret" and not any(isinstance(each, dict | list) for each in values)
        )
        goal = f"waiting for {path}" + ("" if wanted is None else f" to be {wanted}")
        return f"{goal}: it is {', '.join(found)}" if is_shown else goal

    return check


def _text(value: Value) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()
