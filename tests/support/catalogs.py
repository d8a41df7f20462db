"""Catalogs that are written by hand."""

from engine.model.diagnostic import Location
from engine.providers.hosts.catalog import Catalog, CatalogResource


def catalog(*resources: tuple, edges=()) -> Catalog:
    """Each resource is a type, a title and its attributes. The first is on line 1 of plan.pp."""
    return Catalog(
        tuple(
            CatalogResource(kind, str(title), attributes, Location("plan.pp", line))
            for line, (kind, title, attributes) in enumerate(resources, 1)
        ),
        tuple(edges),
    )
