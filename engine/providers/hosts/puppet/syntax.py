"""The nodes of a parsed file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

from engine.model.diagnostic import Location

_T = TypeVar("_T")


@dataclass_transform(eq_default=False)
def _node(cls: type[_T]) -> type[_T]:
    return dataclass(frozen=True, eq=False, repr=False)(cls)


@_node
class Node:
    location: Location


@_node
class Literal(Node):
    value: Any


@_node
class Variable(Node):
    name: str


@_node
class TypeName(Node):
    name: str


@_node
class Interpolation(Node):
    parts: tuple[Node, ...]


@_node
class Array(Node):
    items: tuple[Node, ...]


@_node
class Hash(Node):
    pairs: tuple[tuple[Node, Node], ...]


@_node
class Unary(Node):
    operator: str
    operand: Node


@_node
class Binary(Node):
    operator: str
    left: Node
    right: Node


@_node
class Assignment(Node):
    target: Variable | Array
    value: Node


@_node
class Index(Node):
    subject: Node
    keys: tuple[Node, ...]


@_node
class Body(Node):
    statements: tuple[Node, ...]


@_node
class If(Node):
    condition: Node
    then: Node
    otherwise: Node


@_node
class Case(Node):
    subject: Node
    options: tuple[tuple[tuple[Node, ...], Node], ...]
    is_selector: bool


@_node
class Parameter(Node):
    name: str
    type: Node | None
    default: Node | None
    takes_rest: bool


@_node
class Definition(Node):
    kind: str
    """`plan`, `function`, `class`, `define`, `type`, `template` or `lambda`."""
    name: str
    parameters: tuple[Parameter, ...]
    body: Node
    returns: Node | None = None
    is_open: bool = False
    """True for a template that declares no parameters. It accepts any."""


@_node
class Call(Node):
    name: str
    arguments: tuple[Node, ...]
    block: Definition | None = None
    is_method: bool = False


@_node
class Render(Node):
    value: Node


@_node
class Apply(Node):
    arguments: tuple[Node, ...]
    body: Node


@_node
class Attribute(Node):
    name: str
    """`*` if the value is a hash of attributes."""
    value: Node


@_node
class Resource(Node):
    type: str
    bodies: tuple[tuple[Node, tuple[Attribute, ...]], ...]


@_node
class Defaults(Node):
    type: str
    attributes: tuple[Attribute, ...]


@_node
class Relation(Node):
    arrow: str
    left: Node
    right: Node


@_node
class Unsupported(Node):
    what: str


def children(node: Node) -> list[Node]:
    return [] if isinstance(node, Literal | Variable) else _nodes_in(vars(node).values())


def _nodes_in(values: Iterable[Any]) -> list[Node]:
    found = []
    for each in values:
        if isinstance(each, Node):
            found.append(each)
        elif isinstance(each, tuple):
            found += _nodes_in(each)
    return found


def walk(node: Node, without: type | tuple[type, ...] = ()) -> Iterator[Node]:
    """Yield a node and all below it, in the order of the file, but nothing below a node of the kinds `without`."""
    todo = [node]
    while todo:
        yield (each := todo.pop())
        if not isinstance(each, without):
            todo += children(each)[::-1]


def assigned(node: Node, without: type | tuple[type, ...] = ()) -> set[str]:
    """The variables that are assigned anywhere below a node."""
    targets = (each.target for each in walk(node, without) if isinstance(each, Assignment))
    return {each.name for target in targets for each in walk(target) if isinstance(each, Variable)}
