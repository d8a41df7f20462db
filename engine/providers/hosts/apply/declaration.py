"""A resource of a catalog, with its attributes in the forms that the types need."""

import posixpath

from engine.model.errors import StackdeckError
from engine.model.values import Props, Value, has_secret, reveal
from engine.providers.hosts.apply.attributes import NAMED_BY, as_list, as_word
from engine.providers.hosts.catalog import CatalogResource


class Declaration:
    def __init__(self, resource: CatalogResource) -> None:
        self.resource = resource
        self.type = resource.type
        self.values: Props = {NAMED_BY[self.type]: resource.title, **reveal(dict(resource.parameters))}
        """With secrets in the clear."""

    def __contains__(self, attribute: str) -> bool:
        return attribute in self.values

    @property
    def name(self) -> str:
        """What the resource is called on the host. An exec has only its title."""
        if self.type == "file":
            return normal_path(self.text("path"))
        return self.resource.title if self.type == "exec" else self.text("name")

    def text(self, attribute: str, default: str = "") -> str:
        return as_word(self.values.get(attribute, default))

    def flag(self, attribute: str, *, default: bool = False) -> bool:
        return as_word(self.values.get(attribute, default)) in ("true", "yes")

    def items(self, attribute: str) -> list[Value]:
        return as_list(self.values.get(attribute))

    def is_secret(self, *attributes: str) -> bool:
        return has_secret([self.resource.parameters.get(each) for each in attributes])

    def error(self, message: str, hint: str = "") -> StackdeckError:
        return StackdeckError(
            f"{self.resource.reference}: {message}", hint=hint, location=self.resource.location
        )


def normal_path(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
