"""The release of Pulumi that Stackdeck stands in for, and the ranges in which a program or a plugin asks for one."""

import operator
import re
from collections.abc import Callable
from typing import Any

from engine.model.errors import StackdeckError

PULUMI_VERSION = "3.272.0"

_CONDITION = re.compile(
    r"(?P<sign>[<>!=]=?)?(?:(?P<exact>\d+\.\d+\.\d+)(?P<early>-[\w.-]+)?(?:\+[\w.-]+)?"
    r"|(?P<prefix>\d+(?:\.\d+)?)(?:\.x){1,2})",
    re.ASCII,
)
_SIGNS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!": operator.ne,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def require_pulumi_version(wanted: str) -> None:
    """Raise unless `PULUMI_VERSION` is in the range. A space in it means "and", and `||` means "or"."""
    if not wanted:
        return
    groups = [re.sub(r"(?<=[<>!=])\s+", "", group).split() for group in wanted.split("||")]
    matches = [[_CONDITION.fullmatch(text) for text in group] for group in groups]
    if not all(group and all(group) for group in matches):
        raise StackdeckError(f'"{wanted}" is not a range of versions such as ">=3.5.0 <4.0.0"')
    if not any(all(match and _holds(match) for match in group) for group in matches):
        raise StackdeckError(f'Pulumi "{wanted}" is required, and Stackdeck stands in for {PULUMI_VERSION}')


def _holds(condition: re.Match[str]) -> bool:
    bound = [int(part) for part in (condition["exact"] or condition["prefix"]).split(".")]
    own = [int(part) for part in PULUMI_VERSION.split(".")][: len(bound)]
    # A prerelease comes before the release with its numbers.
    return _SIGNS[condition["sign"] or "="]((own, True), (bound, not condition["early"]))
