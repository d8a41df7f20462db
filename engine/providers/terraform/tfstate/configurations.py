"""Chooses a provider resource for each provider configuration in a state. A state has no provider settings."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.model.values import Props, conceal, has_secret, reveal
from engine.providers.terraform.spelling import Names
from engine.providers.terraform.tfstate.addresses import AddressPart, ProviderAddress, dotted
from engine.providers.terraform.versions import Source


@dataclass(frozen=True, slots=True)
class Configuration:
    name: str
    """The name of the provider resource."""
    is_default: bool
    key: str
    """The stack's config has its settings under `terraform:KEY`."""
    given: Props | None
    """The current value of that config key."""
    inputs: Props

    @property
    def package(self) -> str:
        """The middle part of its type tokens."""
        return str(self.inputs["name"])

    @property
    def how_to_set(self) -> str:
        return f"stackdeck config set --path terraform:{self.key}.config.NAME VALUE"


def configurations(
    addresses: Iterable[ProviderAddress],
    config: Props,
    in_use: Mapping[str, Props],
    locked: Mapping[Source, str],
) -> dict[ProviderAddress, Configuration]:
    """Choose the providers. `in_use` has the inputs of the stack's default providers, which must not change."""
    packages: dict[Source, str] = {}
    distinct = list(dict.fromkeys(addresses))
    found, keys = {}, Names(each.source.name for each in distinct)
    for address in distinct:
        source = address.source
        package = packages.get(source) or _package(source, config, in_use, set(packages.values()))
        packages[source] = package
        default = _settings(config, package) or {}
        version = default.get("version") or (
            in_use[package].get("version") if package in in_use else locked.get(source)
        )
        inputs = {"source": str(source), **({"version": version} if version else {})}
        if address.is_default:
            name, key = f"default_{package}", package
        else:
            alias = [address.alias] if address.alias else []
            name = "".join(f"module.{part}." for part in address.module) + dotted(
                (AddressPart(package), *alias)
            )
            key = keys.take(name)
        given = _settings(config, key)
        inputs |= {**(given or {}), "name": package}
        if not address.is_default and has_secret(inputs):
            # A program learns only that a config value contains a secret, so the whole config is secret.
            inputs = reveal(inputs) | {"config": conceal(inputs.get("config", {}))}
        found[address] = Configuration(name, address.is_default, key, given, inputs)
    return found


def _package(source: Source, config: Props, in_use: Mapping[str, Props], taken: set[str]) -> str:
    """Choose a unique package name. Providers in different namespaces may have the same name."""
    whole = re.sub(r"[^a-z0-9]+", "-", f"{source.host} {source.namespace} {source.name}").strip("-")
    for name in source.name, whole:
        named = reveal((_settings(config, name) or {}).get("source") or in_use.get(name, {}).get("source"))
        if name not in taken and (not named or Source.parse(str(named)) == source):
            return name
    raise StackdeckError(
        f"terraform:{source.name} and terraform:{whole} both refer to a provider other than {source}",
        hint="Correct the source of one of them in the stack's config.",
    )


def _settings(config: Props, key: str) -> Props | None:
    settings = config.get(f"terraform:{key}")
    if settings is not None and not isinstance(settings, dict):
        raise StackdeckError(
            f"the config value terraform:{key} must be a map", hint="It holds source, version and config."
        )
    return settings
