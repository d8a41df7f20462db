"""Resource names: `urn:pulumi:STACK::PROJECT::PARENT_TYPE$TYPE::NAME`."""

import functools
from typing import Final, Self

STACK_TYPE: Final = "pulumi:pulumi:Stack"
PROVIDER_PREFIX: Final = "pulumi:providers:"
_PREFIX: Final = "urn:pulumi:"


class Urn(str):
    """The identity of a resource within its stack. Only the name may itself contain `::`."""

    __slots__ = ()

    @classmethod
    def of(cls, stack: str, project: str, type_: str, name: str, parent: "Urn | None" = None) -> Self:
        if parent and parent.type != STACK_TYPE:
            type_ = f"{parent.qualified_type}${type_}"
        return cls(f"{_PREFIX}{stack}::{project}::{type_}::{name}")

    @classmethod
    def root(cls, stack: str, project: str) -> Self:
        return cls.of(stack, project, STACK_TYPE, f"{project}-{stack}")

    @property
    def well_formed(self) -> bool:
        return self.startswith(_PREFIX) and self.count("::") >= 3

    @property
    def stack(self) -> str:
        return self.split("::", 1)[0].removeprefix(_PREFIX)

    @property
    def project(self) -> str:
        return self.split("::", 2)[1]

    @property
    def qualified_type(self) -> str:
        return _types(self)[0]

    @property
    def type(self) -> str:
        return _types(self)[1]

    @property
    def name(self) -> str:
        return self.split("::", 3)[3]

    @property
    def kind(self) -> str:
        """The type in a word: `Deployment` for `kubernetes:apps/v1:Deployment`."""
        return "Provider" if self.is_provider else self.type.rpartition(":")[2]

    @property
    def package(self) -> str:
        """The package that serves this resource, or that this provider is for."""
        return self.type.removeprefix(PROVIDER_PREFIX).partition(":")[0]

    @property
    def label(self) -> str:
        """How messages name the resource: `Deployment "web"`."""
        return f'{self.kind} "{self.name}"'

    @property
    def pattern(self) -> str:
        """The `--target` that matches this resource and no other."""
        return str(self).replace("*", "\\*")

    @property
    def is_root(self) -> bool:
        return STACK_TYPE in self and self.qualified_type == STACK_TYPE

    @property
    def is_provider(self) -> bool:
        return PROVIDER_PREFIX in self and self.type.startswith(PROVIDER_PREFIX)

    @property
    def is_default_provider(self) -> bool:
        return self.is_provider and (self.name == "default" or self.name.startswith("default_"))

    def renamed(self, name: str) -> "Urn":
        return Urn(f"{self.removesuffix(self.name)}{name}")


@functools.lru_cache(maxsize=1 << 15)
def _types(urn: str) -> tuple[str, str]:
    """Return a URN's qualified type and type. Cached, because a preview asks about fifty times for each URN."""
    qualified = urn.split("::", 3)[2]
    return qualified, qualified.rpartition("$")[2]
