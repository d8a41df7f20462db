"""The installed plugins. Every function blocks."""

from pathlib import Path

from engine.providers.plugins.cache import installed as installed_plugins
from engine.providers.plugins.cache import remove as remove_plugin
from engine.support.tools import Progress

__all__ = ["install_plugin", "installed_plugins", "remove_plugin"]


def install_plugin(
    name: str, version: str, server: str, checksum: str, progress: Progress, file: Path | None
) -> None:
    from engine.providers.plugins import download

    download.install(name, version, server, {download.this_platform(): checksum}, progress, file)
