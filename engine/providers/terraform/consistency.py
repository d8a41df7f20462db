"""Checks the result of an apply against its plan: every value known in the plan must be unchanged."""

import unicodedata
from collections.abc import Iterator

from engine.model.paths import PropertyPath
from engine.model.values import UNKNOWN, Value
from engine.providers.terraform import cty
from engine.providers.terraform.schema import Block, Type


def inconsistent_paths(
    block: Block, planned: Value, actual: Value, path: PropertyPath = ()
) -> Iterator[PropertyPath]:
    """Yield the attributes and blocks that differ from the plan. Map keys may be secret, so paths omit them."""
    if not isinstance(planned, dict) or not isinstance(actual, dict):
        if planned is not UNKNOWN and planned != actual:
            yield path
        return
    for name, field in block.fields.items():
        was, now, at = planned.get(name), actual.get(name), (*path, name)
        if not field.is_block or field.inner is None:
            if not _fits(was, now, field.type):
                yield at
        elif field.nesting in ("single", "group"):
            yield from inconsistent_paths(field.inner, was, now, at)
        elif was is None or was is UNKNOWN or now is None:
            continue
        elif field.nesting == "list" and len(was) == len(now):
            for index, pair in enumerate(zip(was, now, strict=True)):
                yield from inconsistent_paths(field.inner, pair[0], pair[1], (*at, index))
        elif not _fits(was, now, field.type):
            yield at


def _fits(planned: Value, actual: Value, type_: Type) -> bool:
    if planned is UNKNOWN or planned == actual:
        return True
    if planned is None or actual is None:
        return False
    if type_ == "dynamic":
        # A part that was not known may have had no type yet.
        is_alike = planned["type"] == actual["type"] or "dynamic" in str(planned["type"])
        return is_alike and _fits(cty.untyped(planned, type_), actual["value"], actual["type"])
    if isinstance(type_, str):
        return type_ == "string" and _normal(planned) == _normal(actual)
    kind, inner = type_[:2]
    if not isinstance(planned, type(actual)):
        return False
    if kind == "set":
        return _sets_fit(planned, actual, inner)
    if kind in ("object", "map"):
        return planned.keys() == actual.keys() and all(
            _fits(planned[key], actual[key], inner[key] if kind == "object" else inner) for key in planned
        )
    return len(planned) == len(actual) and all(
        _fits(item, actual[at], inner[at] if kind == "tuple" else inner) for at, item in enumerate(planned)
    )


def _sets_fit(planned: list[Value], actual: list[Value], type_: Type) -> bool:
    """Compare two sets. Items with unknowns may turn out equal, so a set can shrink but not grow."""
    return (
        len(actual) <= len(planned)
        and all(was in actual or any(_fits(was, now, type_) for now in actual) for was in planned)
        and all(now in planned or any(_fits(was, now, type_) for was in planned) for now in actual)
    )


def _normal(text: Value) -> str:
    """Normalise to NFC, the form in which Terraform compares strings."""
    return unicodedata.normalize("NFC", str(text))
