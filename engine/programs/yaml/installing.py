"""Finds `pulumi-language-yaml` where Pulumi keeps it, or downloads it into Pulumi's plugin folder."""

import asyncio
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlsplit

from engine.model.errors import StackdeckError
from engine.support import downloads
from engine.support.home import pulumi_home

HOST = "pulumi-language-yaml"
VERSION = "1.36.0"

_SOURCE = "github://api.github.com/pulumi/pulumi-yaml"
_RELEASES = f"https://github.com/pulumi/pulumi-yaml/releases/download/v{VERSION}"
_LABEL = f"{HOST} {VERSION}"


def _pulumi_home() -> Path:
    return pulumi_home().absolute()


def installed_host() -> Path | None:
    """Look on PATH, beside `pulumi`, in the folder of Pulumi's installer, and then among the plugins."""
    if os.environ.get("PULUMI_IGNORE_AMBIENT_PLUGINS", "").lower() not in ("1", "true") and (
        found := shutil.which(HOST)
    ):
        return Path(found).absolute()
    beside = [Path(cli).resolve().parent] if (cli := shutil.which("pulumi")) else []
    plugins = sorted(
        (
            each
            for each in _pulumi_home().glob("plugins/language-yaml-v*")
            if not Path(f"{each}.partial").exists()
        ),
        key=lambda folder: [int(part) for part in re.findall(r"\d+", folder.name)],
        reverse=True,
    )
    folders = *beside, _pulumi_home() / "bin", *plugins
    return next((each / HOST for each in folders if os.access(each / HOST, os.X_OK)), None)


class HostInstaller:
    """A download goes on when a save cancels the preview that started it, and ends with `close`."""

    def __init__(self) -> None:
        self._download: asyncio.Task[Path] | None = None
        self._closed = threading.Event()

    async def host(self, announce: Callable[[str], None]) -> Path:
        if found := await asyncio.to_thread(installed_host):
            return found
        announce(f"Downloading {_LABEL}")
        if self._download is None or self._download.done():
            self._download = asyncio.create_task(asyncio.to_thread(self._install))
        return await asyncio.shield(self._download)

    async def close(self) -> None:
        self._closed.set()
        await asyncio.gather(*filter(None, [self._download]), return_exceptions=True)

    def _stop_if_closed(self, label: str, done: int, total: int | None) -> None:
        if self._closed.is_set():
            raise StackdeckError("the download was stopped")

    def _install(self) -> Path:
        folder = _pulumi_home() / f"plugins/language-yaml-v{VERSION}"
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as staging:
                archive, unpacked = Path(staging, "archive"), Path(staging, "unpacked")
                self._save(archive)
                downloads.Unpacker(unpacked, _LABEL).extract_tar(archive)
                if not os.access(unpacked / HOST, os.X_OK):
                    raise StackdeckError(f"the archive of {_LABEL} has no {HOST}")
                if folder.exists():
                    folder.rename(Path(staging, "old"))
                unpacked.rename(folder)
                Path(f"{folder}.partial").unlink(missing_ok=True)
        except OSError as error:
            raise StackdeckError(f"can't install {_LABEL} in {folder.parent}: {error.strerror}") from None
        return folder / HOST

    def _save(self, archive: Path) -> None:
        server = _server().rstrip("/")
        url = f"{server}/{HOST}-v{VERSION}-{'-'.join(downloads.this_platform())}.tar.gz"
        try:
            downloads.save(downloads.get(url), archive, _LABEL, self._stop_if_closed)
        except downloads.DOWNLOAD_ERRORS as error:
            raise StackdeckError(
                f"a YAML program needs {HOST}, which can't be downloaded from {urlsplit(server).hostname}: "
                f"{downloads.describe(error)}",
                hint=f"Install Pulumi, which includes it, or put {HOST} on PATH.",
            ) from None


def _server() -> str:
    for pair in filter(None, os.environ.get("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", "").split(",")):
        try:
            pattern, url = pair.split("=")
            if re.search(pattern, _SOURCE):
                system, architecture = downloads.this_platform()
                values = {"NAME": "yaml", "VERSION": VERSION, "OS": system, "ARCH": architecture}
                return re.sub(r"\$\{(\w+)\}", lambda found: values.get(found[1], found[0]), url)  # noqa: B023
        except (ValueError, re.error):
            raise StackdeckError("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES must be PATTERN=URL pairs") from None
    return _RELEASES
