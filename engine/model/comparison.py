"""How two stacks of a project differ. It holds no secret: each one is a mask."""

import enum
from dataclasses import dataclass

from engine.model.paths import NamedPath, PropertyPath, format_path
from engine.model.plan import Step
from engine.model.review import Review
from engine.model.urn import Urn
from engine.model.values import Value


class Section(enum.StrEnum):
    CONFIG = "config"
    OUTPUTS = "outputs"
    RESOURCES = "resources"


class Verdict(enum.StrEnum):
    SAME = "same"
    DIFFERS = "differs"
    NOT_COMPARED = "not compared"
    """A secret that could not be decrypted."""


class Noise(enum.StrEnum):
    """A reason why two stacks differ even if they are configured alike."""

    STACK_NAME = "stack name"
    NAMESPACE = "namespace"
    GENERATED_NAME = "generated name"
    ID = "id"


@dataclass(frozen=True, slots=True)
class Place:
    section: Section
    path: NamedPath = ()
    """Empty for the name of a resource."""
    urn: Urn | None = None
    """The resource in the target."""


@dataclass(frozen=True, slots=True)
class Folded:
    """A value, a key or a line of text that differs only by noise."""

    place: Place
    noise: Noise
    source: str
    target: str


@dataclass(frozen=True, slots=True)
class SecretVerdict:
    place: Place
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class ConfigValue:
    """A config value that differs, or that holds a secret. A map is split into its values, and a list is one value."""

    path: PropertyPath
    """It starts with the full key."""
    name: str
    source: Value
    target: Value
    verdict: Verdict
    secret_only_in: str = ""
    """The stack in which it is a secret, if the other has it in the clear."""


@dataclass(frozen=True, slots=True)
class Comparison:
    project: str
    source: str
    target: str
    config: tuple[ConfigValue, ...]
    review: Review
    """Of resources and outputs, with the source's values as old and the target's as new."""
    steps: tuple[Step, ...]
    """The resources that differ, without noise. DELETE means only in the source, and CREATE only in the target."""
    folded: tuple[Folded, ...]
    secrets: tuple[SecretVerdict, ...]
    """Each secret that both stacks have."""
    undeployed: tuple[str, ...]
    """The stacks that have no resources."""

    @property
    def count(self) -> int:
        """The number of differences. One that many resources share counts once."""
        return len(self.review.edits) + sum(each.verdict is Verdict.DIFFERS for each in self.config)

    def count_secrets(self, verdict: Verdict) -> int:
        return sum(each.verdict is verdict for each in self.secrets)


def config_name(path: NamedPath, project: str) -> str:
    """Spell a config path as commands take it: `tags.default`, `aws:region`."""
    namespace, _, name = str(path[0]).partition(":")
    inside = format_path((name, *path[1:]))
    return inside if namespace == project else f"{namespace}:{inside}"
