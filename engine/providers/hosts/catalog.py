"""What an `apply` block asks of one host, after its classes and defined types have been expanded."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.model.diagnostic import Location
from engine.model.values import Value


@dataclass(frozen=True, slots=True)
class CatalogResource:
    type: str
    """In lower case, such as `file_line`."""
    title: str
    parameters: Mapping[str, Value]
    """Without those that are undef, and without `require`, `before`, `notify` and `subscribe`."""
    location: Location

    @property
    def reference(self) -> str:
        return f"{self.type.capitalize()}[{self.title}]"


@dataclass(frozen=True, slots=True)
class Edge:
    """An order between two resources, by their positions in the catalog."""

    first: int
    then: int
    notifies: bool = False
    """Whether a change of `first` refreshes `then`."""


@dataclass(frozen=True, slots=True)
class Catalog:
    resources: tuple[CatalogResource, ...]
    """In the order of their declarations."""
    edges: tuple[Edge, ...] = ()
