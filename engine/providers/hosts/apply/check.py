"""Refuses what can't be applied. Nothing here touches a host."""

from collections.abc import Collection, Iterable, Mapping

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.spelling import did_you_mean
from engine.model.values import Value
from engine.providers.hosts.apply.accounts import Group, User
from engine.providers.hosts.apply.attributes import ATTRIBUTES, RELATIONSHIPS
from engine.providers.hosts.apply.command import Exec
from engine.providers.hosts.apply.declaration import Declaration
from engine.providers.hosts.apply.file import File
from engine.providers.hosts.apply.file_line import FileLine
from engine.providers.hosts.apply.handler import Handler
from engine.providers.hosts.apply.notify import Notify
from engine.providers.hosts.apply.order import CatalogStep, ordered
from engine.providers.hosts.apply.package import Package
from engine.providers.hosts.apply.service import Service
from engine.providers.hosts.catalog import Catalog, CatalogResource

HANDLERS: Mapping[str, type[Handler]] = {
    "file": File,
    "file_line": FileLine,
    "package": Package,
    "service": Service,
    "exec": Exec,
    "user": User,
    "group": Group,
    "notify": Notify,
}
TYPES = frozenset(HANDLERS)


def check_declaration(type: str, attribute_names: Iterable[str], location: Location) -> None:
    """Check what is known of a resource before its values are."""
    if type not in TYPES:
        raise StackdeckError(
            f"the resource type {type} is not supported", hint=_hint(type, HANDLERS), location=location
        )
    for name in attribute_names:
        if name not in ATTRIBUTES[type] and name not in RELATIONSHIPS:
            raise StackdeckError(
                f"the attribute {name} of {type} is not supported",
                hint=_hint(name, ATTRIBUTES[type]),
                location=location,
            )


def check_value(type: str, name: str, value: Value, location: Location) -> None:
    """Check one value of a supported attribute, before the others are known."""
    if fault := _fault(type, name, value):
        raise StackdeckError(f"{type}: {fault}", location=location)


def checked_steps(catalog: Catalog) -> list[CatalogStep]:
    """Check a catalog, and return its resources in the order in which they are applied."""
    declarations = list(map(_checked, catalog.resources))
    seen: dict[tuple[str, str], Declaration] = {}
    for wanted in declarations:
        for name in wanted.resource.title, wanted.name:
            if (first := seen.setdefault((wanted.type, name), wanted)) is not wanted:
                raise wanted.error(
                    f"it is already declared, as {first.resource.reference} at {first.resource.location}"
                )
    return ordered(declarations, catalog.edges)


def _checked(resource: CatalogResource) -> Declaration:
    check_declaration(resource.type, resource.parameters, resource.location)
    wanted = Declaration(resource)
    for name, value in wanted.values.items():
        rule, is_secret = ATTRIBUTES[resource.type][name], wanted.is_secret(name)
        if is_secret and not rule.may_be_secret:
            raise wanted.error(f"{name} can't be Sensitive, since every user of the host could read it")
        if fault := _fault(resource.type, name, value):
            raise wanted.error(fault)
    HANDLERS[resource.type].validate(wanted)
    return wanted


def _fault(type: str, name: str, value: Value) -> str:
    if (rule := ATTRIBUTES[type][name]).accepts(value):
        return ""
    # These may hold a secret that was not marked as one.
    given = "" if rule.may_be_secret or name == "source" else f", and not {value!r}"
    return f"{name} must be {rule.description}{given}"


def _hint(name: str, known: Collection[str]) -> str:
    return did_you_mean(name, known) or f"These are: {', '.join(known)}."
