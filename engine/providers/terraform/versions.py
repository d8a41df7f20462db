"""Where a provider comes from, and which of its versions are wanted."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from engine.model.errors import StackdeckError

# OpenTofu's registry has the providers of Terraform's, so either name means the same provider.
PUBLIC_HOSTS = ("registry.opentofu.org", "registry.terraform.io")

_SOURCE = re.compile(
    r"(?:(?:([a-z0-9][a-z0-9.-]*(?::\d+)?)/)?([a-z0-9][\w-]*)/)?([a-z0-9][a-z0-9-]*)", re.ASCII
)
_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(-[\w.-]+)?", re.ASCII)
_CONDITION = re.compile(r"\s*(~>|>=|<=|!=|[=<>])?\s*v?(\d+(?:\.\d+){0,2})(-[\w.-]+)?\s*", re.ASCII)
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, "<": operator.lt, ">": operator.gt}


@dataclass(frozen=True, slots=True)
class Source:
    host: str
    """Empty for the public registry."""
    namespace: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _SOURCE.fullmatch(text.lower())
        if match is None:
            raise StackdeckError(f"{text!r} is not a provider's source", hint="Write it like hashicorp/aws.")
        return cls("" if match[1] in (None, *PUBLIC_HOSTS) else match[1], match[2] or "hashicorp", match[3])

    @property
    def hosts(self) -> tuple[str, ...]:
        return (self.host,) if self.host else PUBLIC_HOSTS

    def __str__(self) -> str:
        return "/".join(filter(None, [self.host, self.namespace, self.name]))


def newest(versions: Iterable[str], constraint: str) -> str | None:
    """Return the newest version that meets the constraint. A pre-release must be named exactly."""
    conditions = [_CONDITION.fullmatch(each) for each in constraint.split(",") if constraint]
    if not all(conditions):
        raise StackdeckError(
            f"{constraint!r} is not a version constraint", hint='Write it like "6.46.0" or "~> 6.0".'
        )
    parsed = ((match, text) for text in versions if (match := _VERSION.fullmatch(text)))
    fitting = [
        (numbers, text)
        for match, text in parsed
        for numbers in [tuple(map(int, match.groups()[:3]))]
        if (conditions or not match[4])
        and all(each and _fits(numbers, match[4], each) for each in conditions)
    ]
    return max(fitting)[1] if fitting else None


def _fits(numbers: tuple[int, ...], pre_release: str | None, condition: re.Match[str]) -> bool:
    sign, given = condition[1] or "=", tuple(map(int, condition[2].split(".")))
    bound = (*given, 0, 0)[:3]
    if sign == "=" or pre_release:
        return sign == "=" and (numbers, pre_release) == (bound, condition[3])
    if sign == "~>":
        fixed = max(1, len(given) - 1)
        return numbers >= bound and numbers[:fixed] == given[:fixed]
    # A release comes after its pre-releases.
    return bool(_COMPARISONS[sign]((numbers, True), (bound, not condition[3])))
