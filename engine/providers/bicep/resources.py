"""Azure resources as the parts of a Deployment. A part's body always has the resource's `id`."""

import re
from collections.abc import Iterable

from engine.model.parts import Part
from engine.model.values import Props, reveal

GROUP = "Microsoft.Resources/resourceGroups"

_HOLDS_DATA = re.compile(
    r"""microsoft\.(
        resources/resourcegroups | containerregistry/registries | operationalinsights/workspaces
        | storage/storageaccounts | search/searchservices | synapse/workspaces | kusto/clusters
        | (sql|dbfor\w+)/(servers|flexibleservers|managedinstances|servergroupsv2)
        | documentdb/\w+ | cache/redis\w* | (eventhub|servicebus)/namespaces | keyvault/managedhsms
        | appconfiguration/configurationstores | netapp/netappaccounts | datalakestore/accounts
        | keyvault/.*/(keys|secrets)
        | (?!network/).*/(\w*databases|\w*vaults|disks|snapshots|volumes|containers|collections|graphs|shares
            |\w*keyspaces|tables|queues|topics|eventhubs|sqlpools|backups)
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def type_and_name(id_: str) -> tuple[str, str]:
    """Split an id. The name begins with the resource group, and has the resource that it extends, if any."""
    segments = id_.strip("/").split("/")
    type_, names = "", list[str]()
    for key, value in zip(segments[::2], segments[1::2], strict=False):
        if key.lower() == "providers":
            if type_ and type_ != GROUP:
                names.insert(-1, type_.rpartition("/")[2])
            type_ = value
        elif type_:
            type_, names = f"{type_}/{key}", [*names, value]
        elif key.lower() == "resourcegroups":
            type_, names = GROUP, [value]
    return type_, "/".join(names)


def is_id(text: str) -> bool:
    """False for an expression that what-if couldn't evaluate."""
    return text.startswith("/") and "[" not in text and all(type_and_name(text))


def holds_data(id_: str) -> bool:
    return bool(_HOLDS_DATA.fullmatch(type_and_name(id_)[0]))


def part_of(id_: str, body: Props | None = None, note: str = "") -> Part:
    type_, name = type_and_name(id_)
    # The other properties that only repeat the id are left out.
    rest = {key: each for key, each in (body or {}).items() if key not in ("id", "name", "type")}
    return Part(f"bicep:{type_.replace('/', ':', 1)}", name, {"id": id_, **rest}, holds_data(id_), note=note)


def id_of(part: Part) -> str:
    return str(reveal(part.body)["id"])


def by_id(parts: Iterable[Part]) -> dict[str, Part]:
    """The keys are in lower case, since Azure's answers spell one id in several ways."""
    return {id_of(part).lower(): part for part in parts}


def label(part: Part) -> str:
    return f"{part.type.rpartition(':')[2]} {part.id}"


def labels(parts: Iterable[Part]) -> str:
    return ", ".join(map(label, parts))
