"""The configured providers of one open stack, kept from one preview to the next."""

import asyncio
import importlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

import orjson

from engine.model.errors import StackdeckError
from engine.model.values import Props, masked, reveal
from engine.providers.base import Provider

Factory: TypeAlias = Callable[[Props], Provider]

_MOST_KEPT = 64


class ProviderPool:
    def __init__(self, factories: Mapping[str, Factory]) -> None:
        self._factories = factories
        self._is_loaded = False
        self._providers: dict[tuple[str, bytes], Provider] = {}

    async def load_ahead(self) -> None:
        """Imports the Kubernetes client, which takes 0.25 s, without holding up the event loop."""
        if not self._is_loaded and "kubernetes" in self._factories:
            await asyncio.to_thread(importlib.import_module, "engine.providers.kubernetes_package")
        self._is_loaded = True

    def get(self, package: str, config: Props) -> Provider:
        if package not in self._factories:
            raise StackdeckError(
                f'the provider "{package}" is not supported',
                hint=f"Stackdeck has providers for: {', '.join(sorted(self._factories.keys() - {'pulumi'}))}.",
            )
        key = package, orjson.dumps(masked(reveal(config)), option=orjson.OPT_SORT_KEYS)
        if key not in self._providers:
            self._providers[key] = self._factories[package](config)
        return self._providers[key]

    def prune(self) -> None:
        """Between runs: let go of providers whose files have changed, and of the oldest beyond a limit."""
        surplus = list(self._providers)[:-_MOST_KEPT]
        for key, provider in list(self._providers.items()):
            if key in surplus or provider.outdated():
                self._providers.pop(key).close()

    def forget(self) -> None:
        for provider in self._providers.values():
            provider.forget()

    def close(self) -> None:
        while self._providers:
            self._providers.popitem()[1].close()


def built_in(project_root: Path, program_folder: Path, sandbox_kubeconfig: Path | None) -> dict[str, Factory]:
    def kubernetes(config: Props) -> Provider:
        from engine.providers.kubernetes_package import KubernetesPackage

        return KubernetesPackage(config, project_root, program_folder, sandbox_kubeconfig)

    return {"kubernetes": kubernetes}
