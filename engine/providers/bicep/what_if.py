"""Turns the result of ARM's what-if, and the resources that a deployment stack manages, into parts."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace

from engine.model.parts import Part
from engine.model.secret_search import MIN_SECRET_LENGTH
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, conceal, leaves, map_leaves, reveal
from engine.providers.bicep.resources import by_id, id_of, is_id, part_of, type_and_name
from engine.providers.bicep.template import Template

_EXPRESSION = re.compile(r"\[[a-zA-Z][\w.]*\(.*\]", re.S)
_MAY_BE_SECRET = re.compile(r"\b(parameters|list\w*)\(")


@dataclass(slots=True)
class Forecast:
    before: list[Part] = field(default_factory=list)
    after: list[Part] = field(default_factory=list)
    deleted: list[Part] = field(default_factory=list)
    detached: list[Part] = field(default_factory=list)
    """Resources that leave the stack and stay in Azure."""
    taken_over: list[Part] = field(default_factory=list)
    """Resources that exist, and that the stack doesn't manage yet."""
    undecided: list[Part] = field(default_factory=list)
    """Managed resources of which what-if can't tell whether the template still has them."""
    gaps: list[str] = field(default_factory=list)
    """Why what-if may have missed resources."""


def forecast(
    result: Props,
    template: Template,
    managed: Sequence[str],
    recorded: Sequence[Part],
    parameters: Value,
    kept: Container[str] = (),
) -> Forecast:
    """`result` is what-if's `properties`, and `managed` has the ids that the stack manages now.

    `kept` has the types, in lower case, of which the template is known to have lost no resource.
    """
    found = Forecast(gaps=list(dict.fromkeys(_gaps(result))))
    known, secrets = by_id(recorded), _secret_texts(parameters)
    unseen = {each.lower(): known.get(each.lower()) or part_of(each) for each in managed}
    changes = {
        each["resourceId"].lower(): each
        for each in result.get("changes") or ()
        # What-if lists each other resource of the group as ignored, and so one that the template has lost.
        if is_id(each.get("resourceId") or "") and each["changeType"] not in ("Ignore", "Delete")
    }
    for key, change in changes.items():
        had = unseen.pop(key, None)
        spelled = known.get(key) or had
        id_ = id_of(spelled) if spelled else change["resourceId"]
        before, after, note = _bodies(change, had.body if had else None)
        found.after.append(part_of(id_, _marked(after, secrets), note))
        if before is not None:
            found.before.append(part_of(id_, _marked(before, secrets)))
            found.taken_over += [] if had else found.after[-1:]
    others = [
        each for each in result.get("diagnostics") or () if not each["code"].startswith("NestedDeployment")
    ]
    # If it has only skipped modules, what-if has listed all of the file's own resources.
    in_modules = not any(_gaps(result | {"diagnostics": others}))
    for part in unseen.values():
        found.before.append(part)
        type_ = type_and_name(id_of(part))[0]
        if found.gaps and template.may_declare(type_, in_modules=in_modules):
            note = "what-if can't tell whether it changes"
            if type_.lower() not in kept:
                note += ", or whether the template still has it"
                found.undecided.append(part)
            found.after.append(replace(part, body=part.body | {"properties": UNKNOWN}, note=note))
        else:
            found.deleted.append(part)
    # A stack deletes all that it stops managing or none of it, and it must not delete what the plan can't show.
    return without_deletes(found) if found.undecided else found


def without_deletes(found: Forecast) -> Forecast:
    before = [each for each in found.before if each not in found.deleted]
    return replace(found, before=before, deleted=[], detached=[*found.detached, *found.deleted])


def known_only(value: Value) -> Value:
    """Copy a body for the state, which can't hold unknowns."""
    if isinstance(value, dict):
        return {key: known_only(each) for key, each in value.items() if each is not UNKNOWN}
    if isinstance(value, list):
        return [None if each is UNKNOWN else known_only(each) for each in value]
    return value


def _gaps(result: Props) -> Iterator[str]:
    for each in result.get("diagnostics") or ():
        if each.get("level") != "Info" or "ShortCircuit" in each["code"]:
            target = type_and_name(each.get("target") or "")[1] or each.get("target")
            yield f"{target}: {each['message']}" if target else each["message"]
    for each in result.get("potentialChanges") or ():
        yield f"{each.get('resourceId') or each.get('symbolicName')} may or may not be deployed"
    for each in result.get("changes") or ():
        if not is_id(each.get("resourceId") or ""):
            name = each.get("resourceId") or each.get("symbolicName")
            yield each.get("unsupportedReason") or f"the name of {name} is known only during the deployment"


def _bodies(change: Props, recorded: Props | None) -> tuple[Props | None, Props, str]:
    """Return a resource as it is, as it will be, and a note."""
    before, after, kind = change.get("before"), change.get("after") or {}, change["changeType"]
    if kind not in ("Create", "Modify", "NoChange"):
        before, reason = before or recorded, change.get("unsupportedReason")
        note = "what-if can't tell what changes" + (f": {reason}" if reason else "")
        return before, (before or {}) | {"properties": UNKNOWN}, note
    if kind == "Create":
        before = None
    else:
        before = _hidden_under_secrets(before or {}, after)
        paths = [
            each["path"].lower()
            for each in change.get("delta") or ()
            if each["propertyChangeType"] != "NoEffect"
        ]
        after = _with_changes(before, after, paths, "")
    after = map_leaves(after, lambda leaf: UNKNOWN if _is_expression(leaf) else leaf)
    is_open = any(leaf is UNKNOWN for leaf in leaves(after))
    return before, after, "what-if can't evaluate some of its values" if is_open else ""


def _with_changes(before: Value, after: Value, paths: Sequence[str], at: str) -> Value:
    """Take from `after` only the paths that what-if calls changes: the rest is defaults and read-only values."""
    if at in paths:
        return after
    if at and not any(path.startswith((f"{at}.", f"{at}[")) for path in paths):
        return before
    if not isinstance(before, dict) or not isinstance(after, dict):
        return after
    merged = {
        key: _with_changes(
            before.get(key, ABSENT), after.get(key, ABSENT), paths, f"{at}.{key}".lower().removeprefix(".")
        )
        for key in before | after
    }
    return {key: each for key, each in merged.items() if each is not ABSENT}


def _hidden_under_secrets(before: Value, after: Value) -> Value:
    """What-if doesn't evaluate secure parameters and keys, but it does show the value that one of them has set."""
    if isinstance(before, dict) and isinstance(after, dict):
        return {key: _hidden_under_secrets(each, after.get(key)) for key, each in before.items()}
    is_secret = any(_is_expression(leaf) and _MAY_BE_SECRET.search(leaf) for leaf in leaves(after))
    return conceal(before) if is_secret else before


def _is_expression(value: Value) -> bool:
    return isinstance(value, str) and bool(_EXPRESSION.fullmatch(value))


def _secret_texts(parameters: Value) -> set[str]:
    inside = [reveal(leaf) for leaf in leaves(parameters) if isinstance(leaf, Secret)]
    return {leaf for leaf in leaves(inside) if isinstance(leaf, str) and leaf}


def _marked(body: Props, secrets: set[str]) -> Value:
    def is_secret(text: str) -> bool:
        return text in secrets or any(len(each) >= MIN_SECRET_LENGTH and each in text for each in secrets)

    return map_leaves(body, lambda leaf: Secret(leaf) if isinstance(leaf, str) and is_secret(leaf) else leaf)
