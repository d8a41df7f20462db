"""Components whose members come from a provider.

The members are registered as if the program had declared them, so transforms apply to them.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from engine.model.goal import Goal, Member, Outcome, RegisterResult
from engine.model.urn import Urn
from engine.model.values import REFERENCE_SIGNATURE, SIGNATURE, UNKNOWN, Props
from engine.programs.goals import Registration
from engine.programs.integers import LargeIntegers
from engine.programs.origin import IN_COMPONENT
from engine.protocol.wire import write_props


class Construction:
    def __init__(
        self, register: Callable[[Registration], Awaitable[RegisterResult]], integers: LargeIntegers
    ) -> None:
        self._integers = integers
        self._register = register
        self._members: dict[Urn, list[Urn]] = {}
        self._enclosing: dict[Urn, list[Urn]] = {}
        self._of_plugins: set[Urn] = set()

    def expand_dependencies(self, goal: Goal) -> Goal:
        """Turn each dependency on such a component into dependencies on all of its members too."""
        if self._members.keys().isdisjoint(goal.dependencies):
            return goal

        def stored(urns: Iterable[Urn]) -> tuple[Urn, ...]:
            """Add the members of built-in components. Those of a plugin's are kept apart, as Pulumi omits them."""
            return tuple(
                sorted({*urns, *self.expanded(each for each in urns if each not in self._of_plugins)})
            )

        dependencies = stored(goal.dependencies)
        return replace(
            goal,
            dependencies=dependencies,
            property_dependencies={name: stored(urns) for name, urns in goal.property_dependencies.items()},
            member_dependencies=tuple(sorted({*self.expanded(goal.dependencies)} - {*dependencies})),
        )

    def start_component(self, component: Urn) -> None:
        """Start a plugin's component: every resource that is registered below it becomes a member."""
        self._members[component] = []
        self._of_plugins.add(component)
        self._enclosing[component] = [*self._enclosing.get(component, ()), component]

    def record_member(self, urn: Urn, parent: Urn | None) -> None:
        if enclosing := parent and self._enclosing.get(parent):
            self._enclosing[urn] = enclosing
            for component in enclosing:
                self._members[component].append(urn)

    def expanded(self, urns: Iterable[Urn]) -> tuple[Urn, ...]:
        return tuple(sorted({each for urn in urns for each in (urn, *self._members.get(urn, ()))}))

    async def fill(self, urn: Urn, goal: Goal, members: Sequence[Member]) -> Props:
        """Register the members, and return the component's outputs."""
        tasks: list[asyncio.Task[RegisterResult]] = []

        async def register(member: Member) -> RegisterResult:
            needs = [(await tasks[position]).urn for position in member.needs]
            request = Registration(
                type=member.type,
                name=member.name,
                parent=urn,
                custom=True,
                object=write_props(self._integers.outgoing(member.inputs, marked=True)),
                dependencies=[*goal.dependencies, *needs],
                provider=str(goal.provider or ""),
                version=goal.plugin.version,
                pluginDownloadURL=goal.plugin.url,
                aliases=[{"spec": {"name": name}} for name in member.former_names],
                sourcePosition={"uri": IN_COMPONENT},
                supportsResultReporting=True,
            )
            if member.retain_on_delete:
                request.retainOnDelete = True
            return await self._register(request)

        async with asyncio.TaskGroup() as group:
            tasks += (group.create_task(register(member)) for member in members)
        results = [task.result() for task in tasks]
        self._members[urn] = [result.urn for result in results]
        return {"resources": [_reference(each) for each in results if each.outcome is Outcome.DONE]}


def _reference(result: RegisterResult) -> Props:
    return {
        SIGNATURE: REFERENCE_SIGNATURE,
        "urn": result.urn,
        "id": result.id or UNKNOWN,
        "packageVersion": "",
    }
