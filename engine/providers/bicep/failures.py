"""Finds the causes in ARM's errors, which wrap them once for each level of nested deployments."""

import json
from collections.abc import Iterator
from contextlib import suppress

from engine.model.values import Props, Value
from engine.providers.bicep.resources import is_id, label, part_of

# These only say that something inside failed.
_WRAPPERS = ("DeploymentFailed", "DeploymentStackDeploymentFailed", "ResourceDeploymentFailure")


def explained(*errors: Value) -> str:
    """Return the innermost messages, one to a line, each with the nearest resource that an error names."""
    causes = [each for error in errors for each in _causes(error, "")]
    causes = [each for each in causes if each[1] not in _WRAPPERS] or causes
    lines: dict[str, str] = {}
    for target, code, message in causes:
        text = f"{message} ({code})" if code else message
        lines.setdefault(text, f"{label(part_of(target))}: {text}" if target else text)
    return "\n".join(lines.values())


def failure_of(stack: Props) -> str:
    properties = stack["properties"]
    failed = [
        {"target": each.get("id"), "details": [each["error"]]}
        for each in properties.get("failedResources") or ()
        if each.get("error")
    ]
    state = properties["provisioningState"].lower()
    return explained(*failed, properties.get("error")) or f"the deployment stack ended as {state}"


def _causes(error: Value, target: str) -> Iterator[tuple[str, str, str]]:
    if not isinstance(error, dict):
        return
    target = error["target"] if is_id(error.get("target") or "") else target
    message = str(error.get("message") or "").strip()
    inside = [*(error.get("details") or ()), error.get("error")]
    # A resource provider's own error may arrive as JSON in the message.
    with suppress(ValueError):
        inside.append(json.loads(message))
    if deeper := [cause for each in inside for cause in _causes(each, target)]:
        yield from deeper
    elif message:
        yield target, str(error.get("code") or ""), message
