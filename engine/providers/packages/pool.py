"""The configured providers of one open stack, kept from one preview to the next."""

import asyncio
import importlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from engine.kube.settings import environment
from engine.model.errors import StackdeckError
from engine.model.plugin import BICEP, HOSTS, PLUGIN, TERRAFORM, PluginSpec, served_by
from engine.model.record import ProviderRef
from engine.model.values import Props, fingerprint
from engine.providers.base.observer import Observer, ObserverFactory
from engine.providers.base.provider import Provider
from engine.providers.packages.factory import ProviderFactory

Factory: TypeAlias = Callable[[Props], Provider]

_MAX_KEPT = 64


class ProviderPool:
    def __init__(
        self, factories: Mapping[str, Factory], external_factory: ProviderFactory | None = None
    ) -> None:
        """`external_factory` serves every package that has no entry in `factories`."""
        self._factories = factories
        self._external_factory = external_factory
        self._is_loaded = False
        self._providers: dict[tuple[str, bytes], Provider] = {}
        self._used: set[Provider] = set()

    def separate(self) -> "ProviderPool":
        """Return an empty pool whose providers have their own processes and connections. The caller closes it."""
        external = self._external_factory
        return ProviderPool(self._factories, external and ProviderFactory(external.environment))

    async def load_ahead(self) -> None:
        """Import the Kubernetes provider without blocking the event loop."""
        if not self._is_loaded and "kubernetes" in self._factories:
            await asyncio.to_thread(importlib.import_module, "engine.providers.packages.kubernetes")
        self._is_loaded = True

    def environment(self) -> dict[str, str]:
        """Return the environment variables that are set and that affect the built-in providers."""
        return environment()

    def get(self, package: str, config: Props, ref: ProviderRef | None = None) -> Provider:
        """Records with equal settings share a provider, unless it must know which of them it serves."""
        provider = self._kept(package, config, fingerprint(config))
        if ref and not provider.claim(ref):
            provider = self._kept(package, config, fingerprint([config, ref.urn]))
            provider.claim(ref)
        return provider

    def _kept(self, package: str, config: Props, digest: bytes) -> Provider:
        key = package, digest
        if key not in self._providers:
            self._providers[key] = self._make(package, config)
        self._used.add(self._providers[key])
        return self._providers[key]

    def _make(self, package: str, config: Props) -> Provider:
        factory = self._factories.get(package)
        if factory and served_by(config) != PLUGIN:
            return factory(config)
        if self._external_factory is None:
            raise StackdeckError(f'the provider "{package}" is not supported')
        locator = None
        # The plugin may have been chosen for the very settings that the built-in provider refuses.
        with suppress(StackdeckError):
            locator = factory(config) if factory else None
        return self._external_factory.provider(package, config, locator)

    async def schema(self, package: str, spec: PluginSpec, choice: str) -> bytes:
        """Return a package's schema. `choice` is what the stack's config puts in place of its usual provider."""
        if package == "kubernetes" and choice != PLUGIN:
            from engine.providers.kubernetes.package_schema import package_schema

            return await asyncio.to_thread(package_schema)
        if self._external_factory is None:
            raise StackdeckError(f'the provider "{package}" is not supported')
        return await self._external_factory.schema(package, spec, choice)

    def prune(self) -> None:
        """Close outdated providers, and the oldest beyond a limit. Call it before a run."""
        self._used.clear()
        surplus = list(self._providers)[:-_MAX_KEPT]
        for key, provider in list(self._providers.items()):
            if key in surplus or provider.outdated():
                self._providers.pop(key).close()

    def release_unused(self) -> None:
        """Let the providers that a completed run didn't use release their resources."""
        for provider in {*self._providers.values()} - self._used:
            provider.release_idle()
        if self._external_factory:
            self._external_factory.release_idle()

    def forget(self) -> None:
        for provider in self._providers.values():
            provider.forget()

    def prepare_update(self) -> None:
        for provider in self._providers.values():
            provider.prepare_update()

    async def close(self) -> None:
        while self._providers:
            self._providers.popitem()[1].close()
        if self._external_factory:
            await self._external_factory.close()


def sdk_leaves_inputs_unmarked(package: str, choice: str) -> bool:
    """`Provider.marks_sensitive_inputs`, for a resource that failed before it had a provider."""
    return package in (HOSTS, BICEP) or TERRAFORM in (package, choice)


def built_in(project_root: Path, program_folder: Path, sandbox_kubeconfig: Path | None) -> dict[str, Factory]:
    def kubernetes(config: Props) -> Provider:
        from engine.providers.packages.kubernetes import KubernetesPackage

        return KubernetesPackage(config, project_root, program_folder, sandbox_kubeconfig)

    return {"kubernetes": kubernetes}


def built_in_observers(project_root: Path, sandbox_kubeconfig: Path | None) -> dict[str, ObserverFactory]:
    def kubernetes(config: Props, on_change: Callable[[], None]) -> Observer:
        from engine.kube.settings import read_settings
        from engine.providers.kubernetes.live.observer import KubernetesObserver

        return KubernetesObserver(read_settings(config, project_root, sandbox_kubeconfig), on_change)

    return {"kubernetes": kubernetes}
