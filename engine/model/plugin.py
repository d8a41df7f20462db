"""Which release of a package an SDK was generated for, and where its plugin comes from."""

import functools
import re
from dataclasses import dataclass
from typing import Self

from engine.model.values import Props, reveal

INTERNAL = "__internal"
"""The key in a provider's inputs that is reserved for the engine."""
DYNAMIC = ("pulumi-python", "pulumi-nodejs")
"""The packages whose providers are code in the program."""
PLUGIN = "plugin"
HOSTS = "hosts"
BICEP = "bicep"
TERRAFORM = "terraform"
TERRAFORM_STATE = "__terraform"
"""The output that holds what a Terraform provider needs beside the attributes."""
NO_IDS = ("", "-", "none", "static")
"""The placeholder ids of resources that exist only in the state."""
ENV_MAPPINGS = "envVarMappings"
_SERVED_BY = "stackdeck"


@dataclass(frozen=True, slots=True)
class BasePlugin:
    """The plugin behind a parameterised package."""

    name: str
    version: str
    parameter: str
    """In base64."""


@dataclass(frozen=True, slots=True)
class Extension:
    """A package whose types are added to another package's provider."""

    name: str
    version: str
    value: str
    """Its parameter, in base64."""


@dataclass(frozen=True, slots=True)
class PluginSpec:
    version: str = ""
    url: str = ""
    checksums: tuple[tuple[str, str], ...] = ()
    """SHA-256 in hex, by platform."""
    base: BasePlugin | None = None
    env_mappings: tuple[tuple[str, str], ...] = ()
    """Pairs of variables. The plugin gets the value of the first under the name of the second."""
    extension: Extension | None = None
    extended: str = ""
    """The package whose provider serves `extension`."""

    @classmethod
    def of(cls, inputs: Props) -> Self:
        """Read the spec from a provider's inputs, where Pulumi stores it."""
        internal = reveal(inputs.get(INTERNAL) or {})
        version = reveal(inputs.get("version"))
        url = internal.get("pluginDownloadURL") or reveal(inputs.get("pluginDownloadURL"))
        return cls(
            version if isinstance(version, str) else "",
            url if isinstance(url, str) else "",
            tuple(sorted(internal.get("pluginChecksums", {}).items())),
            BasePlugin(internal["name"], internal.get("version") or "", internal["parameterization"])
            if "parameterization" in internal
            else None,
            tuple(sorted(internal.get(ENV_MAPPINGS, {}).items())),
        )

    def put_into(self, inputs: Props) -> Props:
        internal: Props = {"pluginDownloadURL": self.url, "pluginChecksums": dict(self.checksums)}
        internal[ENV_MAPPINGS] = dict(self.env_mappings)
        internal = {key: value for key, value in internal.items() if value}
        if base := self.base:
            internal |= {"name": base.name, "version": base.version, "parameterization": base.parameter}
        own = {"version": self.version, INTERNAL: inputs.get(INTERNAL, {}) | internal}
        return inputs | {key: value for key, value in own.items() if value}

    @property
    def default_name(self) -> str:
        """The name of its default provider, as Pulumi spells it."""
        return _default_name(self.version, self.url)


@functools.lru_cache(maxsize=256)
def _default_name(version: str, url: str) -> str:
    path = "/".join(re.sub(r"[^\w.-]", "_", part, flags=re.ASCII) for part in url.split("/") if part)
    return "_".join(filter(None, ["default", *re.split(r"[.+]|(?<=\d)-", version), path]))


def settings_of(inputs: Props) -> Props:
    """Return a provider's inputs without the engine's own key."""
    return {key: value for key, value in inputs.items() if key != INTERNAL}


def served_by(inputs: Props) -> str:
    """What `stackdeck:providers` had chosen for this provider. Empty for the package's usual one."""
    return str(reveal(inputs.get(INTERNAL) or {}).get(_SERVED_BY, ""))


def with_served_by(inputs: Props, choice: str) -> Props:
    return inputs | {INTERNAL: inputs.get(INTERNAL, {}) | {_SERVED_BY: choice}} if choice else inputs
