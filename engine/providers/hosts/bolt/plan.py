"""Loads a YAML plan and validates everything that doesn't depend on its parameters."""

from dataclasses import dataclass

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.providers.hosts.bolt.document import Map, parse
from engine.providers.hosts.bolt.expression import Expression, compiled
from engine.providers.hosts.bolt.modules import Modules
from engine.providers.hosts.bolt.parameters import NAME, Parameters

_REMOTE = ("catch_errors", "run_as")
# The keys that each kind of step needs, and those that it may have.
_STEPS = {
    "command": (("targets",), (*_REMOTE, "env_vars")),
    "script": (("targets",), (*_REMOTE, "env_vars", "arguments", "pwsh_params")),
    "task": (("targets",), (*_REMOTE, "parameters", "noop")),
    "plan": ((), (*_REMOTE, "parameters")),
    "upload": (("targets", "destination"), _REMOTE),
    "download": (("targets", "destination"), _REMOTE),
    "eval": ((), ()),
    "message": ((), ()),
    "verbose": ((), ()),
}
_COMPONENT = "a Python component: a pulumi.ComponentResource that declares"


@dataclass(frozen=True, slots=True)
class BoltStep:
    kind: str
    name: str
    body: Expression
    location: Location


@dataclass(frozen=True, slots=True)
class BoltPlan:
    name: str
    parameters: Parameters
    steps: tuple[BoltStep, ...]
    result: Expression


def load_plan(modules: Modules, name: str) -> BoltPlan:
    found = {each.suffix: each for each in modules.named("plan", name)}
    if ".pp" in found:
        raise StackdeckError(
            f"the plan {name} is in the Puppet language, which is not supported",
            hint=f"Write it as {found['.pp'].stem}.yaml, with a step such as `- {{task: NAME, targets: $targets}}` "
            f"for each run_task, run_command or run_plan. With loops or conditions, write {_COMPONENT} "
            "hosts.Task and hosts.Command.",
            location=Location(modules.files.label(found[".pp"])),
        )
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
    parameters = Parameters.read(f"the plan {name}", declared)
    if (written := top.typed("steps", list)) is None or not all(isinstance(each, Map) for each in written):
        raise top.error("a plan needs `steps`: a list of maps", "steps")
    names, steps = set(parameters.declared), []
    for body in written:
        steps.append(_step(body, names))
        names |= {steps[-1].name} - {""}
    return BoltPlan(name, parameters, tuple(steps), compiled(top.get("return"), names))


def _step(body: Map, names: set[str]) -> BoltStep:
    if "resources" in body:
        raise body.error(
            "a `resources` step needs Puppet on the targets, and is not supported",
            "resources",
            f"Write it as `command` or `task` steps, or as {_COMPONENT} hosts.Package, hosts.File and hosts.Service.",
        )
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
    return BoltStep(kind, name, compiled(body, names), body.location)
