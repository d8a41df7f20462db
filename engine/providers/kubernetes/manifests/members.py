"""From objects to the members of a component, named and ordered as Pulumi's provider has them."""

import graphlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from engine.kube.client import KubeClient
from engine.model.errors import StackdeckError
from engine.model.goal import Member
from engine.model.paths import with_value
from engine.model.values import Props
from engine.providers.base.secret_inputs import with_data_concealed
from engine.providers.kubernetes.manifest import NAME, NAMESPACE, field

_DEPENDS_ON = "config.kubernetes.io/depends-on"
_CLUSTER_WIDE = re.compile(
    r"Cluster\w+|\w+Class|\w+WebhookConfiguration|Namespace|PersistentVolume|CustomResourceDefinition|APIService"
)
_SKIP_AWAIT = ("metadata", "annotations", "pulumi.com/skipAwait")


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, body: Props) -> "Identity":
        group = field(body, "apiVersion").rpartition("/")[0]
        namespace, name = (str(field(body, *path) or "") for path in (NAMESPACE, NAME))
        return cls("" if group == "core" else group, field(body, "kind"), namespace, name)

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def __str__(self) -> str:
        return f"{self.kind} {self.id}"


def type_of(body: Props) -> str:
    version = field(body, "apiVersion")
    return f"kubernetes:{version if '/' in version else f'core/{version}'}:{field(body, 'kind')}"


def defined_kind(body: Props) -> tuple[str, str] | None:
    """Return the group and kind that a CRD adds, or None for any other object."""
    if field(body, "kind") != "CustomResourceDefinition":
        return None
    return field(body, "spec", "group"), field(body, "spec", "names", "kind")


def with_secrets_concealed(body: Props) -> Props:
    return with_data_concealed(body) if Identity.of(body)[:2] == ("", "Secret") else body


async def placed(objects: Sequence[Props], namespace: str, api: KubeClient | None) -> list[Props]:
    """Give `namespace` to each object that needs one and has none. An unknown kind's scope is guessed by name."""
    scopes = {
        kind: field(each, "spec", "scope") == "Namespaced" for each in objects if (kind := defined_kind(each))
    }
    found = []
    for body in objects:
        identity = Identity.of(body)
        if not identity.namespace and identity[:2] not in scopes:
            resource = await api.resource(field(body, "apiVersion"), identity.kind) if api else None
            scopes[identity[:2]] = (
                resource.namespaced if resource else not _CLUSTER_WIDE.fullmatch(identity.kind)
            )
        needs_namespace = not identity.namespace and scopes[identity[:2]]
        found.append(with_value(body, NAMESPACE, namespace) if needs_namespace else body)
    return found


def members_of(objects: Sequence[Props], prefix: str, namespace: str, *, skip_await: bool) -> list[Member]:
    """Return the members in order: each after its namespace, its CRD, and what its depends-on annotation names."""
    bodies: dict[Identity, Props] = {}
    for body in objects:
        identity = Identity.of(body)
        if not isinstance(field(body, *NAME), str) or not identity.name:
            raise StackdeckError(f"a {identity.kind} in it has no metadata.name")
        if identity in bodies:
            raise StackdeckError(f"it has {identity} twice")
        bodies[identity] = body
    definitions = {defined_kind(body): identity for identity, body in bodies.items()}
    needs = {}
    for identity, body in bodies.items():
        implied = Identity("", "Namespace", "", identity.namespace), definitions.get(identity[:2])
        named = list(_named_needs(identity, body))
        if absent := [each for each in named if each not in bodies]:
            raise StackdeckError(f"{identity} depends on {absent[0]}, which is not among these objects")
        needs[identity] = [each for each in (*implied, *named) if each and each in bodies]
    try:
        order = {each: at for at, each in enumerate(graphlib.TopologicalSorter(needs).static_order())}
    except graphlib.CycleError as error:
        raise StackdeckError(
            f"these depend on each other: {', '.join(map(str, error.args[1][1:]))}"
        ) from None

    def member(identity: Identity) -> Member:
        body = with_secrets_concealed(bodies[identity])
        # Before its CRD was there, a custom resource may have been named for the other scope.
        other = identity._replace(namespace="" if identity.namespace else namespace)
        was_guessed = "." in identity.group and identity.namespace in ("", namespace)
        name, former = (f"{prefix}:{each.id}" if prefix else each.id for each in (identity, other))
        return Member(
            type=type_of(body),
            name=name,
            former_names=(former,) if was_guessed else (),
            inputs=_not_awaited(body) if skip_await else body,
            needs=tuple(order[each] for each in needs[identity]),
        )

    return list(map(member, order))


def _not_awaited(body: Props) -> Props:
    if field(body, *_SKIP_AWAIT[:2]) is None:
        body = with_value(body, _SKIP_AWAIT[:2], {})
    return dict(with_value(body, _SKIP_AWAIT, "true"))


def _named_needs(identity: Identity, body: Props) -> Iterator[Identity]:
    text = field(body, "metadata", "annotations", _DEPENDS_ON)
    for reference in text.split(",") if isinstance(text, str) and text else ():
        match reference.strip().split("/"):
            case [group, "namespaces", namespace, kind, name]:
                yield Identity(group, kind, namespace, name)
            case [group, kind, name]:
                yield Identity(group, kind, "", name)
            case _:
                raise StackdeckError(
                    f"{identity} has a {_DEPENDS_ON} that can't be read",
                    hint="Write GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME, with commas between.",
                )
