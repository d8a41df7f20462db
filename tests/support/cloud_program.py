"""Programs as data, and a runner that declares them to the engine the way an SDK does.

    [thing("db", size=1), thing("web", link=out("db", "uid"), protect=True), export(url=out("web", "name"))]

A keyword that is a resource option is taken as one; any other is an input. Resources refer to each other by name.
"""

import asyncio
import dataclasses
from dataclasses import dataclass, field

from engine.model.diagnostic import Diagnostic, Location, Severity
from engine.model.goal import Goal, Outcome
from engine.model.hooks import Hook
from engine.model.plugin import PluginSpec
from engine.model.record import ProviderRef
from engine.model.urn import STACK_TYPE
from engine.model.values import UNKNOWN, UNKNOWN_TEXT, has_unknown, leaves, map_leaves
from engine.programs.runner import RunResult
from engine.support.sources import current_digests
from tests.support.cloud import THING, TICKET

PROVIDER = "pulumi:providers:cloud"
GROUP = "shop:index:Group"

_LINKS = ("key", "type", "parent", "provider", "depends_on", "deleted_with", "inside", "after", "read_id")
_OPTIONS = {each.name for each in dataclasses.fields(Goal)} - {"name", "plugin", *_LINKS} | {"version"}


@dataclass(frozen=True)
class Out:
    resource: str
    key: str


@dataclass(frozen=True)
class Resource:
    name: str
    key: str
    """What others call it, where its name won't do."""
    type: str = THING
    inputs: dict = field(default_factory=dict)
    """A function among them is called on each run."""
    options: dict = field(default_factory=dict)
    parent: str | None = None
    provider: str | None = None
    depends_on: tuple = ()
    deleted_with: str | None = None
    inside: Out | None = None
    """It is declared in an `apply` on this."""
    after: str | None = None
    """It is declared once that has been answered, though nothing tells the engine so."""
    read_id: object = None

    def needs(self):
        values = leaves([self.inputs, self.inside, self.read_id])
        named = [self.parent, self.provider, self.deleted_with, self.after, *self.depends_on]
        return sorted({each.resource for each in values if isinstance(each, Out)} | set(filter(None, named)))


@dataclass(frozen=True)
class Export:
    values: dict


@dataclass(frozen=True)
class Raise:
    """The program fails here, once all that stands above has been answered."""


out = Out


def thing(name, /, **keywords):
    links = {"key": name} | {key: keywords.pop(key) for key in _LINKS if key in keywords}
    options = {key: keywords.pop(key) for key in _OPTIONS if key in keywords}
    return Resource(name, inputs=keywords, options=options, **links)


def ticket(name, /, **keywords):
    return thing(name, type=TICKET, **keywords)


def provider(name, /, **keywords):
    return thing(name, type=PROVIDER, **keywords)


def component(name, /, **keywords):
    return thing(name, **{"type": GROUP, "custom": False, **keywords})


def export(**values):
    return Export(values)


class ScriptedRunner:
    def __init__(self):
        self.script = ()
        """Or a coroutine function, which is given the registrar and the root's URN."""
        self.runs = 0

    async def warm_up(self, program):
        pass

    async def validate(self, program):
        pass

    async def close(self):
        pass

    async def run(self, run, registrar):
        self.runs += 1
        sources = current_digests(["__main__.py"], run.program.root)
        root = await registrar.register(Goal(STACK_TYPE, f"{run.program.project}-{run.stack}", custom=False))
        if callable(self.script):
            await self.script(registrar, root.urn)
            return RunResult(True, sources)
        return RunResult(await _Run(registrar, root.urn, run.preview).play(self.script), sources)


class _Run:
    def __init__(self, registrar, root, preview):
        self._registrar = registrar
        self._root = root
        self._preview = preview
        self._tasks = {}

    async def play(self, script):
        line = next((line for line, item in enumerate(script, 1) if isinstance(item, Raise)), None)
        script = script[:line]
        hooks = [item for item in script if isinstance(item, Hook)]
        for hook in hooks:
            await self._registrar.add_hook(hook)
        async with asyncio.TaskGroup() as group:
            for number, item in enumerate(script, 1):
                if isinstance(item, Resource):
                    self._tasks[item.key] = group.create_task(self._declare(item, number))
        exports = {
            key: each for item in script if isinstance(item, Export) for key, each in item.values.items()
        }
        await self._registrar.register_outputs(self._root, self._resolved(exports))
        if line:
            self._registrar.report(
                Diagnostic(Severity.ERROR, "it raised", location=Location("__main__.py", line))
            )
        elif hooks:
            await self._registrar.wait_for_deletes()
        return line is None

    async def _declare(self, resource, line):
        """Gives None for what was never declared."""
        answers = {key: await self._tasks[key] for key in resource.needs()}
        if None in answers.values() or has_unknown(self._resolved(resource.inside)):
            return None

        def sources(value):
            return {answers[each.resource].urn for each in leaves(value) if isinstance(each, Out)}

        explicit, read_id = answers.get(resource.provider), self._resolved(resource.read_id)
        dependencies = sources([resource.inputs, resource.read_id])
        goal = Goal(
            resource.type,
            resource.name,
            inputs=self._resolved(resource.inputs),
            parent=answers[resource.parent].urn if resource.parent else self._root,
            provider=explicit and ProviderRef(explicit.urn, explicit.id or UNKNOWN_TEXT),
            dependencies=tuple(sorted(dependencies | {answers[key].urn for key in resource.depends_on})),
            property_dependencies={
                key: tuple(sorted(urns)) for key, each in resource.inputs.items() if (urns := sources(each))
            },
            deleted_with=answers[resource.deleted_with].urn if resource.deleted_with else None,
            read_id="" if read_id is UNKNOWN else read_id,
            location=Location("__main__.py", line),
            deferred=resource.inside is not None,
            plugin=PluginSpec(resource.options.get("version", "")),
            **{name: value for name, value in resource.options.items() if name != "version"},
        )
        return await self._registrar.register(goal)

    def _resolved(self, value):
        def resolve(leaf):
            if not isinstance(leaf, Out):
                return leaf() if callable(leaf) else leaf
            answer = self._tasks[leaf.resource].result()
            if answer is None or answer.outcome is not Outcome.DONE:
                return UNKNOWN
            if leaf.key == "id":
                return answer.id or UNKNOWN
            return answer.outputs.get(leaf.key, UNKNOWN if self._preview else None)

        return map_leaves(value, resolve)
