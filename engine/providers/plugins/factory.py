"""Makes the providers that are plugins. Nothing heavy is imported until the first is wanted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from engine.model.errors import StackdeckError
from engine.model.values import Props
from engine.providers.base import Provider

if TYPE_CHECKING:
    from engine.providers.plugins.host import Host

# They work out values, and reach nothing.
_HARMLESS = ("null", "random", "time", "tls")


@dataclass(frozen=True, slots=True)
class Setting:
    """Where plugins run."""

    project: str
    folder: Path
    python: Callable[[], Path]
    """Finds the program's interpreter. Blocks."""
    environment: Mapping[str, str] = field(default_factory=dict)
    sandboxed: bool = False


class Plugins:
    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._host: Host | None = None

    def provider(self, package: str, config: Props, locator: Provider | None) -> Provider:
        if self._setting.sandboxed and package not in _HARMLESS:
            raise StackdeckError(
                f'with --sandbox only the sandbox may be reached, and the plugin "{package}" could reach anything',
                hint=f"Run without --sandbox. These plugins work with it: {', '.join(_HARMLESS)}.",
            )
        from engine.providers.plugins.host import Host
        from engine.providers.plugins.provider import PluginProvider

        self._host = self._host or Host(self._setting)
        return PluginProvider(self._host, package, config, locator)

    def rest(self) -> None:
        if self._host:
            self._host.drop_spares()

    async def close(self) -> None:
        host, self._host = self._host, None
        if host:
            await host.close()
