"""Loads a plan. A YAML plan's values become the syntax nodes that a plan in the Puppet language has."""

from dataclasses import dataclass
from typing import Any, cast

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.providers.hosts.bolt.document import Map, Text, parse
from engine.providers.hosts.bolt.modules import Modules
from engine.providers.hosts.bolt.parameters import NAME, Parameter, Parameters
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.datatypes import make_type
from engine.providers.hosts.puppet.parser import parse_code, parse_text

_FACTS = "plan facts(TargetSpec $targets) { return apply_prep($targets, _catch_errors => true) }"
_REMOTE = ("catch_errors", "run_as")
# The keys that each kind of step needs, and those that it may have.
_STEPS = {
    "command": (("targets",), (*_REMOTE, "env_vars")),
    "script": (("targets",), (*_REMOTE, "env_vars", "arguments", "pwsh_params")),
    "task": (("targets",), (*_REMOTE, "parameters", "noop")),
    "plan": ((), (*_REMOTE, "parameters")),
    "upload": (("targets", "destination"), _REMOTE),
    "download": (("targets", "destination"), _REMOTE),
    "resources": (("targets",), (*_REMOTE, "noop")),
    "eval": ((), ()),
    "message": ((), ()),
    "verbose": ((), ()),
}


@dataclass(frozen=True, slots=True)
class BoltStep:
    kind: str
    name: str
    body: s.Node
    """A hash of the step's keys."""
    location: Location
    resources: s.Node | None = None
    """What a `resources` step applies."""


@dataclass(frozen=True, slots=True)
class BoltPlan:
    name: str
    parameters: Parameters
    steps: tuple[BoltStep, ...]
    result: s.Node
    """A YAML plan's `return`, or the whole `Definition` of a plan in the Puppet language."""


def load_plan(modules: Modules, name: str) -> BoltPlan:
    found = {each.suffix: each for each in modules.named("plan", name)}
    definition = modules.loader.find("plan", name) if ".pp" in found else None
    if name == "facts" and not found:
        definition = cast(
            s.Definition, parse_code(_FACTS, Location("the built-in plan facts", 1)).statements[0]
        )
    if definition:
        types = {
            p.name: modules.loader.type(p.type) if p.type else make_type("Any") for p in definition.parameters
        }
        typed = {key: Parameter(each, None, each.is_sensitive) for key, each in types.items()}
        return BoltPlan(name, Parameters(f"the plan {name}", typed), (), definition)
    if ".yml" in found and ".yaml" not in found:
        raise StackdeckError(
            "a plan's file must end in .yaml", location=Location(modules.files.label(found[".yml"]))
        )
    if ".yaml" not in found:
        raise modules.unknown("plan", name)
    top = parse(modules.files.read(found[".yaml"]), modules.files.label(found[".yaml"]))
    top.allow_only("description", "parameters", "private", "return", "steps", "version")
    for each in (declared := top.map("parameters")):
        declared.map(each).allow_only("default", "description", "type")
    parameters = Parameters.read(f"the plan {name}", declared, modules.loader)
    if (written := top.typed("steps", list)) is None or not all(isinstance(each, Map) for each in written):
        raise top.error("a plan needs `steps`: a list of maps", "steps")
    names, steps = set(parameters.declared), []
    for body in written:
        steps.append(_step(body, names))
        names |= {steps[-1].name} - {""}
    return BoltPlan(name, parameters, tuple(steps), as_node(top.get("return"), top.location))


def as_node(value: Any, at: Location) -> s.Node:
    """Convert any value of a YAML plan. Its quotes say whether a text is code."""
    if isinstance(value, Map):
        places = {key: value.places.get(key, at) for key in value}
        return s.Hash(
            value.location, tuple((s.Literal(places[k], k), as_node(v, places[k])) for k, v in value.items())
        )
    if isinstance(value, list):
        return s.Array(at, tuple(as_node(each, at) for each in value))
    if not isinstance(value, Text):
        return s.Literal(at, value)
    text, at = str(value), value.location
    if value.style == '"':
        return parse_text(text, at)
    if value.style != "|":
        return parse_code(text, at) if not value.style and text.startswith("$") else s.Literal(at, text)
    try:
        return parse_code(text, Location(at.path, (at.line or 0) + 1))
    except StackdeckError as error:
        about, hint = error.diagnostic, "A `|` block is Puppet code; for text, use `>` or quotes."
        raise StackdeckError(about.message, hint=about.hint or hint, location=about.location) from None


def _step(body: Map, names: set[str]) -> BoltStep:
    for older in ("nodes", "target"):
        if older in body and "targets" not in body:
            body["targets"], body.places["targets"] = body.pop(older), body.places[older]
    kinds = [each for each in _STEPS if each in body]
    if len(kinds) != 1:
        raise body.error(f"a step needs exactly one of: {', '.join(_STEPS)}")
    needed, optional = _STEPS[kind := kinds[0]]
    body.allow_only(kind, "name", "description", "targets", *needed, *optional)
    for key in needed:
        if body.get(key) is None:
            raise body.error(f"this {kind} step needs `{key}`")
    name = str(body.typed("name", str, ""))
    if "name" in body and not NAME.fullmatch(name.lstrip("_")):
        raise body.error("a step's name may contain only lowercase letters, digits and underscores", "name")
    if name in names:
        raise body.error(f"{name} is already the name of a parameter or a step", "name")
    resources = _resources(body) if kind == "resources" else None
    return BoltStep(kind, name, as_node(body, body.location), body.location, resources)


def _resources(step: Map) -> s.Node:
    """Take the resources out of a step. Each requires the one before it."""
    written, declared = step.typed("resources", list, []), []
    del step["resources"]
    for body in written:
        keys = [key for key in body if key != "parameters"] if isinstance(body, Map) else []
        if sorted(keys) == ["title", "type"]:
            type_, title = body.typed("type", str, ""), body["title"]
        elif len(keys) == 1:
            type_, title = keys[0], body[keys[0]]
        else:
            raise step.error("a resource needs `TYPE: TITLE`, or a `type` and a `title`", "resources")
        at, given = body.location, body.map("parameters")
        attributes = tuple(
            s.Attribute(given.places[key], key, as_node(each, at)) for key, each in given.items()
        )
        declared.append(s.Resource(at, type_.lower(), ((as_node(title, at), attributes),)))
    chain: s.Node = s.Array(step.location, ())
    for each in declared:
        chain = s.Relation(each.location, "->", chain, each)
    return chain
