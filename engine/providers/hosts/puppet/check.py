"""Walks every branch of a plan and of all that it reaches by name, and refuses what can't be evaluated."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.spelling import did_you_mean
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.binding import check_names
from engine.providers.hosts.puppet.calls import Function
from engine.providers.hosts.puppet.compiler import RELATIONSHIPS
from engine.providers.hosts.puppet.evaluator import misplaced
from engine.providers.hosts.puppet.loader import Loader
from engine.providers.hosts.puppet.parser import parse_template
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.puppet.values import located, suggestion


@dataclass(frozen=True, slots=True)
class CheckContext:
    in_apply: bool = False
    variables: frozenset[str] | None = None
    """Those that may have a value. None where facts or a caller can add others."""


class Checker:
    """A subclass adds what plans refer to, and the plain resource types."""

    def __init__(
        self,
        loader: Loader,
        functions: Mapping[bool, Mapping[str, Function]],
        members: Collection[str],
        types: Collection[str],
    ) -> None:
        """`functions` has those outside an `apply` block under False, and those inside one under True."""
        self._loader, self._functions, self._members, self._types = loader, functions, members, types
        self._todo: list[tuple[s.Node, CheckContext]] = []
        self._seen: set[tuple[Location, str, bool]] = set()

    def check_resource(self, type_: str, attributes: Iterable[str], location: Location) -> None:
        raise StackdeckError(f"the resource type {type_} is not supported")

    def check_literal(self, type_: str, attribute: str, value: Any, location: Location) -> None:
        """Check a value that is written out for an attribute of a plain resource."""

    def check_references(self, node: s.Node) -> None:
        """Check and reach whatever else a node names."""

    def reach(self, definition: s.Definition, in_apply: bool = False) -> None:
        if (key := (definition.location, definition.name, in_apply)) in self._seen:
            return
        self._seen.add(key)
        if in_apply or definition.kind == "template":
            self._todo += [(each, CheckContext(in_apply)) for each in s.children(definition)[::-1]]
        else:
            place = CheckContext(False, frozenset(variables_of(definition)))
            self._todo += [(each, place) for each in s.children(definition)[::-1]]

    def add(self, node: s.Node, variables: Iterable[str]) -> None:
        self._todo.append((node, CheckContext(False, frozenset({*variables, *variables_of(node)}))))

    def finish(self) -> None:
        while self._todo:
            node, place = self._todo.pop()
            try:
                below = self._check(node, place)
                self.check_references(node)
            except StackdeckError as error:
                raise located(error, node.location) from None
            self._todo += below[::-1]

    def _check(self, node: s.Node, place: CheckContext) -> list[tuple[s.Node, CheckContext]]:
        below = s.children(node)
        match node:
            case s.Variable(name=name) if place.variables is not None:
                if ("0" if name.isdigit() else name) not in place.variables:
                    known = suggestion(name, place.variables - {"0"})
                    raise StackdeckError(
                        f"${name} is not a parameter, and nothing assigns it",
                        hint=f"{known} For the shell's own variable, use single quotes.".strip(),
                    )
            case s.Call():
                self._call(node, place)
                if node.name == "new":
                    below = below[1:]
            case s.Parameter(type=s.Node() as type_):
                self._loader.type(type_)
            case s.TypeName(name=name) if not self._loader.named_type(name):
                raise self._loader.missing_type(name)
            case s.Index(subject=s.TypeName(name=name)):
                below = list(node.keys)
                is_resource = name.lower() in (*self._types, "class") or self._loader.find(
                    "define", name.lower()
                )
                if not (is_resource or name == "Struct" or self._loader.named_type(name)):
                    raise self._loader.missing_type(name)
            case s.Apply() if not place.in_apply:
                return [*((each, place) for each in node.arguments), (node.body, CheckContext(in_apply=True))]
            case s.Resource() if place.in_apply:
                for title, attributes in node.bodies:
                    self._resource(node.type, literals(title), attributes, title.location)
            case s.Defaults() if place.in_apply:
                self._resource(node.type, [], node.attributes, node.location)
            case s.Relation() if place.in_apply:
                pass
            case s.Definition(kind="lambda"):
                if place.variables is not None:
                    place = replace(
                        place, variables=place.variables | {each.name for each in node.parameters}
                    )
            case s.Unsupported() | s.Definition() | s.Apply() | s.Resource() | s.Defaults() | s.Relation():
                raise misplaced(node)
        return [(each, place) for each in below]

    def _call(self, node: s.Call, place: CheckContext) -> None:
        name, first = node.name, literals(node.arguments[0]) if node.arguments else []
        if (
            name in self._members
            and node.arguments
            and (node.is_method or name not in self._functions[False])
        ):
            return
        if not (function := self._functions[place.in_apply].get(name)):
            self._module_function(node, place)
            return
        has_splat = any(isinstance(each, s.Unary) and each.operator == "*" for each in node.arguments)
        function.check_call(name, None if has_splat else len(node.arguments), node.block is not None)
        match name, first:
            case "new", _:
                from engine.providers.hosts.puppet.functions.conversion import CONVERSIONS

                type_ = getattr(node.arguments[0], "subject", node.arguments[0])
                if isinstance(type_, s.TypeName) and type_.name not in (*CONVERSIONS, "Error"):
                    raise StackdeckError(f"making a new {type_.name} is not supported")
            case "epp" | "inline_epp", [text]:
                template = (
                    self._loader.template(text) if name == "epp" else parse_template(text, node.location)
                )
                check_names(template, literal_keys(node.arguments[-1]))
                self.reach(template, place.in_apply)
            case "file" | "file::read", [reference] if not reference.startswith("/"):
                self._loader.file(reference, "files")
            case "include" | "contain" | "require", _:
                self._resource(
                    "class", [n for each in node.arguments for n in literals(each)], (), node.location
                )
            case "create_resources" | "ensure_resource", [type_name]:
                self._resource(type_name.lower(), [], (), node.location)

    def _module_function(self, node: s.Call, place: CheckContext) -> None:
        name = node.name
        if name in self._functions[not place.in_apply]:
            raise StackdeckError(
                f"`{name}` can't be used {'in' if place.in_apply else 'outside'} an `apply` block"
            )
        if not (definition := self._loader.find("function", name)):
            raise self._loader.missing_function(name) or StackdeckError(
                f"the function {name} is unknown or not supported",
                hint=did_you_mean(name, [*self._functions[place.in_apply], *self._members]),
            )
        if node.block:
            raise StackdeckError(f"{name} takes no lambda")
        self.reach(definition, place.in_apply)

    def _resource(
        self, type_: str, titles: list[str], attributes: tuple[s.Attribute, ...], location: Location
    ) -> None:
        named = [each for each in attributes if each.name != "*" and each.name not in RELATIONSHIPS]
        if type_ == "class":
            definitions = [self._class(title.lower().removeprefix("::")) for title in titles]
        elif type_ not in self._types and (defined := self._loader.find("define", type_)):
            definitions = [defined]
        else:
            self.check_resource(type_, (), location)
            for each in named:
                self.check_resource(type_, [each.name], each.location)
                for value in _written_values(each.value):
                    self.check_literal(type_, each.name, value, each.location)
            return
        for definition in definitions:
            check_names(definition, [each.name for each in named if each.name != "name"])
            self.reach(definition, in_apply=True)

    def _class(self, name: str) -> s.Definition:
        if not (definition := self._loader.find("class", name)):
            raise StackdeckError(
                f"there is no class {name}", hint="MODULE::NAME is in MODULE/manifests/NAME.pp."
            )
        return definition


def variables_of(node: s.Node) -> set[str]:
    """The variables that a definition or an expression declares or assigns. `0` stands for those of a match."""
    names = s.assigned(node, s.Apply) | {each.name for each in getattr(node, "parameters", ())}
    has_match = any(
        getattr(each, "operator", "") in ("=~", "!~")
        or (isinstance(each, s.Literal) and isinstance(each.value, Regexp))
        for each in s.walk(node)
    )
    return names | ({"0"} if has_match else set())


def literals(node: s.Node) -> list[str]:
    """The texts that a node is, or that are its items."""
    items = node.items if isinstance(node, s.Array) else (node,)
    return [each.value for each in items if isinstance(each, s.Literal) and isinstance(each.value, str)]


def _written_values(node: s.Node) -> list[Any]:
    """The values that a node may have and that need no evaluation: a literal, an array of them, or a selector's."""
    if isinstance(node, s.Case):
        return [value for _, body in node.options for value in _written_values(body)]
    items = node.items if isinstance(node, s.Array) else (node,)
    values = [e.value for e in items if isinstance(e, s.Literal) and isinstance(e.value, str | int | float)]
    if len(values) < len(items):
        return []
    return [values] if isinstance(node, s.Array) else values


def literal_keys(node: Any) -> list[str]:
    return [text for key, _ in node.pairs for text in literals(key)] if isinstance(node, s.Hash) else []
