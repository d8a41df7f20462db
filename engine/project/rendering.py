"""Renders values as YAML that Pulumi, and YAML 1.1 and 1.2 parsers, all read the same way."""

import re
import sys

import yaml

from engine.model.values import Value
from engine.project.scalars import DATE, Ambiguous, as_text, resolve

# Narrow enough to be safe inside braces too.
_PLAIN = re.compile(r"[\w/](?:[\w/.+=@-]|[: ](?=[\w/.+=@-]))*")


class Verbatim(str):
    """YAML's own syntax, such as an alias, which must not be quoted."""

    __slots__ = ()


def is_branch(value: Value) -> bool:
    """Whether `value` takes lines of its own in block style."""
    return isinstance(value, dict | list) and bool(value)


def inline(value: Value, quote: str = "") -> str:
    """`value` on one line. Text keeps the given `quote` where that can hold it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(key)}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return repr(value) if isinstance(value, float) else as_text(value)
    if isinstance(value, Verbatim | Ambiguous) or (quote not in ("'", '"') and _can_be_plain(value)):
        return value
    style = "'" if quote == "'" and value.isprintable() else '"'
    return yaml.safe_dump(value, default_style=style, allow_unicode=True, width=sys.maxsize).rstrip("\n")


def block(value: Value, step: int) -> list[str]:
    """`value` as lines, each level indented by `step`."""
    if not is_branch(value):
        return [inline(value)]
    if isinstance(value, list):
        items = (block(item, step) for item in value)
        return [("  " if row else "- ") + line for lines in items for row, line in enumerate(lines)]
    lines = []
    for key, item in value.items():
        if is_branch(item):
            lines += [f"{inline(key)}:", *(" " * step + line for line in block(item, step))]
        else:
            lines.append(f"{inline(key)}: {inline(item)}")
    return lines


def _can_be_plain(text: str) -> bool:
    if (
        not _PLAIN.fullmatch(text)
        or text in ("y", "Y", "n", "N")
        or resolve(text) != text
        or DATE.fullmatch(text)
    ):
        return False
    return not any(
        pattern.match(text) for _, pattern in yaml.SafeLoader.yaml_implicit_resolvers.get(text[0], ())
    )
