"""A provider's errors and warnings, each with the attribute that it is about."""

from collections.abc import Iterable
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path
from engine.providers.base.call_context import call_context
from engine.providers.terraform.messages import pb

_ERROR = 1


def path_of(given: Any) -> PropertyPath:
    return tuple(map(_path_part, given.steps))


def _path_part(step: Any) -> str | int:
    if step.HasField("index"):
        return int(step.index)
    return str(step.key if step.HasField("key") else step.attribute)


def is_error(diagnostic: Any) -> bool:
    return bool(diagnostic.severity == _ERROR)


def error_of(summary: str) -> Any:
    return pb.Diagnostic(severity=_ERROR, summary=summary)


def raise_errors(diagnostics: Iterable[Any]) -> None:
    """Report the warnings, and raise if there are errors."""
    errors = []
    for each in diagnostics:
        text = ": ".join(
            filter(None, [format_path(path_of(each.path)), each.summary.strip(), each.detail.strip()])
        )
        if is_error(each):
            errors.append(text)
        else:
            call_context().warn(text)
    if errors:
        raise StackdeckError("\n".join(dict.fromkeys(errors)))
