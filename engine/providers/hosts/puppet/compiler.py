"""Compiles an `apply` block into the catalog of one host.

As in Puppet, a resource takes the defaults that are set when it is declared, and a class is evaluated at once. The
bodies of defined resources wait for the end of the block and run in turn, so their resources come later in the catalog.
"""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import ABSENT, UNKNOWN, has_unknown, unwrap
from engine.providers.hosts.catalog import Catalog, CatalogResource
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.calls import Function
from engine.providers.hosts.puppet.evaluator import Evaluator
from engine.providers.hosts.puppet.limits import MAX_RESOURCES, LimitError, require_size
from engine.providers.hosts.puppet.operators import index
from engine.providers.hosts.puppet.relations import edges
from engine.providers.hosts.puppet.scope import Scope
from engine.providers.hosts.puppet.values import DEFAULT, Reference, flat, kind_of, located

# For each: whether the resource that has it comes first, and whether it notifies.
RELATIONSHIPS = {
    "before": (True, False),
    "notify": (True, True),
    "require": (False, False),
    "subscribe": (False, True),
}
_MAIN = Reference("class", "main")


@dataclass(frozen=True, slots=True)
class Container:
    """The block, class or defined resource that is being evaluated."""

    reference: Reference
    outer: "Container | None" = None
    defaults: dict[str, dict[str, Any]] = field(default_factory=dict)

    def defaults_of(self, type_: str) -> dict[str, Any]:
        return (self.outer.defaults_of(type_) if self.outer else {}) | self.defaults.get(type_, {})


@dataclass(frozen=True, slots=True)
class DeclaredResource:
    attributes: dict[str, Any]
    location: Location


class Compiler(Evaluator):
    def __init__(
        self, plan: Evaluator, functions: Mapping[str, Function], types: Collection[str], *, knows_facts: bool
    ) -> None:
        """`types` are the plain resource types. Without `knows_facts`, any variable may be a fact."""
        super().__init__(plan.loader, functions)
        self._plan, self._types, self._knows_facts = plan, types, knows_facts
        self.declared: dict[Reference, DeclaredResource] = {}
        self.contained: list[tuple[Reference, Reference]] = []
        self.omitted: list[tuple[str, Location]] = []
        """The resources that are left out of the catalog, since a value of theirs is unknown."""
        self._related: list[tuple[Reference, Reference, bool, Location]] = []
        self._classes: dict[str, Scope] = {}
        self._waiting: deque[tuple[s.Definition, dict[str, Any], Scope, Location]] = deque()

    def learn(self, value: Any) -> None:
        self._plan.learn(value)

    def log(self, level: str, value: Any) -> None:
        self._plan.log(level, value)

    def on_skip(self, location: Location, *, ends_body: bool) -> None:
        self._plan.on_skip(location, ends_body=ends_body)

    def member(self, value: Any, name: str) -> Function | None:
        return self._plan.member(value, name)

    def find_variable(self, name: str, scope: Scope) -> Any:
        owner, _, short = name.removeprefix("::").rpartition("::")
        if owner:
            value = self._classes[owner].variables.get(short, ABSENT) if owner in self._classes else ABSENT
        else:
            value = super().find_variable(name, scope)
        return UNKNOWN if value is ABSENT and (self.has_skipped or not self._knows_facts) else value

    async def compile(self, body: s.Node, variables: dict[str, Any], depth: int = 0) -> Catalog:
        self.top = Scope({}, Scope(variables), depth, context=Container(_MAIN))
        await self.run_body(body, self.top)
        while self._waiting:
            await self._run_definition(*self._waiting.popleft())
        resources: dict[Reference, CatalogResource] = {}
        for reference, each in self.declared.items():
            if reference.type not in self._types:
                continue
            given = self._without_relationships(reference, each.attributes, each.location)
            if has_unknown(given):
                self.omitted.append((str(reference), each.location))
            else:
                values = {name: value for name, value in given.items() if value is not None}
                resources[reference] = CatalogResource(reference.type, reference.title, values, each.location)
        positions = {reference: at for at, reference in enumerate(resources)}
        return Catalog(tuple(resources.values()), edges(positions, self.contained, self._resolved()))

    def _resolved(self) -> list[tuple[Reference, Reference, bool]]:
        known = {each: each for each in (_MAIN, *self.declared)}
        for reference, each in self.declared.items():
            if isinstance(name := each.attributes.get("path" if reference.type == "file" else "name"), str):
                known.setdefault(Reference(reference.type, name), reference)
        found = []
        for first, then, notifies, location in self._related:
            a, b = (
                known.get(each) or known.get(Reference(each.type, each.title.rstrip("/")))
                for each in (first, then)
            )
            if a and b:
                found.append((a, b, notifies))
            elif not self.has_skipped:
                raise StackdeckError(f"{then if a else first} is not declared", location=location)
        return found

    async def other(self, node: s.Node, scope: Scope) -> Any:
        match node:
            case s.Resource():
                return await self._resource(node, scope)
            case s.Defaults():
                given = await self._attributes(node.attributes, scope)
                scope.context.defaults.setdefault(node.type, {}).update(given)
                return None
            case s.Relation():
                left, right = await self.evaluate(node.left, scope), await self.evaluate(node.right, scope)
                first, then = (left, right) if node.arrow.endswith(">") else (right, left)
                self.relate(first, then, "~" in node.arrow, node.location)
                return right if flat(right) else left
        return await super().other(node, scope)

    async def _resource(self, node: s.Resource, scope: Scope) -> list[Any]:
        bodies = [
            (
                flat(await self.evaluate(title, scope)),
                await self._attributes(attributes, scope),
                title.location,
            )
            for title, attributes in node.bodies
        ]
        shared = next((given for titles, given, _ in bodies if DEFAULT in titles), {})
        return [
            await self.declare(node.type, title, shared | given, scope, location)
            for titles, given, location in bodies
            for title in titles
            if title is not DEFAULT
        ]

    async def _attributes(self, attributes: tuple[s.Attribute, ...], scope: Scope) -> dict[str, Any]:
        given: dict[str, Any] = {}
        for each in attributes:
            value = await self.evaluate(each.value, scope)
            more = {each.name: value}
            if each.name == "*" and unwrap(value) is not UNKNOWN:
                if not isinstance(unwrap(value), dict):
                    raise StackdeckError(f"`*` takes a hash, and is {kind_of(value)}", location=each.location)
                more = {str(name): index(value, name) for name in unwrap(value)}
            if twice := given.keys() & more.keys():
                raise StackdeckError(f"{min(twice)} is set twice", location=each.location)
            given |= more
        return given

    async def declare(
        self, type_: str, title: Any, given: dict[str, Any], scope: Scope, location: Location
    ) -> Any:
        """Declare a resource or a class, and return its reference."""
        if unwrap(title) is UNKNOWN or ("*" in given and type_ not in self._types):
            self.has_skipped = True
            self.omitted.append((f"a {type_}", location))
            return UNKNOWN
        try:
            reference = Reference.of(type_, title)
            if reference in self.declared:
                raise StackdeckError(
                    f"{reference} is already declared at {self.declared[reference].location}"
                )
            if len(self.declared) >= MAX_RESOURCES:
                raise LimitError(f"this block has more than {MAX_RESOURCES:,} resources")
            given = scope.context.defaults_of(reference.type) | given
            self.declared[reference] = DeclaredResource(given, location)
            if reference.type != "class":
                self.contained.append((scope.context.reference, reference))
            if reference.type not in self._types:
                await self._expand(reference, given, scope, location)
        except StackdeckError as error:
            raise located(error, location) from None
        return reference

    async def _expand(
        self, reference: Reference, given: dict[str, Any], scope: Scope, location: Location
    ) -> None:
        is_class = reference.type == "class"
        name = reference.title if is_class else reference.type
        if not (definition := self.loader.find("class" if is_class else "define", name)):
            raise StackdeckError(f"there is no {'class' if is_class else 'resource type'} {name}")
        given = self._without_relationships(reference, given, location)
        inner = scope.called(self.top)
        inner.context = Container(reference, scope.context)
        own_name = given.pop("name", None) or reference.title
        inner.variables |= {
            "title": reference.title,
            "name": own_name,
            "module_name": name.partition("::")[0],
        }
        if is_class:
            self._classes[name] = inner
            await self._run_definition(definition, given, inner, location)
        else:
            self._waiting.append((definition, given, inner, location))

    async def _run_definition(
        self, definition: s.Definition, given: dict[str, Any], scope: Scope, location: Location
    ) -> None:
        try:
            await self.bind_by_name(definition, given, scope)
            await self.run_body(definition.body, scope)
        except StackdeckError as error:
            raise located(error, location) from None

    def _without_relationships(
        self, own: Reference, given: dict[str, Any], location: Location
    ) -> dict[str, Any]:
        for name, (is_first, notifies) in RELATIONSHIPS.items():
            first, then = (own, given.get(name)) if is_first else (given.get(name), own)
            self.relate(first, then, notifies, location)
        return {name: value for name, value in given.items() if name not in RELATIONSHIPS}

    def relate(self, firsts: Any, thens: Any, notifies: bool, location: Location) -> None:
        sides = [[each for each in flat(side) if each not in (None, UNKNOWN)] for side in (firsts, thens)]
        for each in flat(sides):
            if not isinstance(each, Reference):
                raise StackdeckError(
                    f"a relationship takes references, and was given {kind_of(each)}",
                    hint="Write it like Package['nginx'].",
                    location=location,
                )
        require_size(items=len(self._related) + len(sides[0]) * len(sides[1]))
        self._related += [(first, then, notifies, location) for first in sides[0] for then in sides[1]]
