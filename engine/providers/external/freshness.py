"""Decides when a provider's responses can be cached, and when its process must be restarted.

A provider's check, diff or plan may depend on anything: a Dockerfile, a chart's folder, the clock, a server.
So each preview calls it again, unless its responses are known to depend on the request alone.
"""

import hashlib
import os
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from engine.model.values import Props, leaves
from engine.providers.base.call_context import call_context
from engine.support.sources import FileStamp, digest, file_stamp

T = TypeVar("T")

# Not Google's, which hashes a bucket object's source file, nor tls or time, which read the clock.
DETERMINISTIC_PROVIDERS = frozenset(
    {"aws", "aws-native", "azure", "azure-native", "azurerm", "null", "random"}
)

_MAX_RESPONSES = 30_000
_MAX_PATH_LENGTH = 1024
# A larger file is usually a build artifact, and hashing it would slow each preview.
_MAX_SOURCE_BYTES = 1 << 20

# For each credentials file: the environment variable that overrides its path, and the default path.
_AWS = {"AWS_SHARED_CREDENTIALS_FILE": "~/.aws/credentials", "AWS_CONFIG_FILE": "~/.aws/config"}
_AZURE = {"": "~/.azure/azureProfile.json"}
_GOOGLE = {"GOOGLE_APPLICATION_CREDENTIALS": "~/.config/gcloud/application_default_credentials.json"}
_KUBERNETES = {"KUBECONFIG": "~/.kube/config", "KUBE_CONFIG_PATH": "", "KUBE_CONFIG_PATHS": ""}
_CREDENTIALS = {
    **dict.fromkeys(["aws", "aws-native", "awscc"], _AWS),
    **dict.fromkeys(["azure", "azure-native", "azuread", "azurerm"], _AZURE),
    **dict.fromkeys(["gcp", "google", "google-beta", "google-native"], _GOOGLE),
    **dict.fromkeys(["helm", "kubernetes"], _KUBERNETES),
}


class PreviewCache(Generic[T]):
    """Caches a provider's responses during previews. An update always calls the provider."""

    def __init__(self) -> None:
        self._responses: OrderedDict[bytes, T] = OrderedDict()

    async def get(self, method: str, message: bytes, fetch: Callable[[], Awaitable[T]]) -> T:
        if not call_context().is_preview:
            return await fetch()
        key = hashlib.sha256(method.encode() + message).digest()
        response = self._responses.pop(key) if key in self._responses else await fetch()
        self._responses[key] = response
        if len(self._responses) > _MAX_RESPONSES:
            self._responses.popitem(last=False)
        return response

    def forget(self) -> None:
        self._responses.clear()


class StartupFiles:
    """The files that a provider's process reads at start. If one changes, the process must be restarted."""

    def __init__(self) -> None:
        self._stamps: dict[str, FileStamp | None] = {}

    def add(self, paths: Iterable[str | Path]) -> None:
        for path in map(os.path.expanduser, paths):
            self._stamps.setdefault(path, file_stamp(path))

    def add_credentials(self, provider: str) -> None:
        for variable, default in _CREDENTIALS.get(provider, {}).items():
            self.add(filter(None, (os.environ.get(variable) or default).split(os.pathsep)))

    @property
    def have_changed(self) -> bool:
        return any(file_stamp(path) != stamp for path, stamp in self._stamps.items())


def referenced_files(inputs: Props, folder: Path, root: Path) -> dict[str, str]:
    """Hash the project files that the inputs name, and the Dockerfile of any folder that they name. Blocks."""
    found = {}
    for text in {
        leaf for leaf in leaves(inputs) if isinstance(leaf, str) and 0 < len(leaf) < _MAX_PATH_LENGTH
    }:
        with suppress(OSError, ValueError):
            path = Path(os.path.normpath(folder / text))
            if path.is_relative_to(root):
                path = path / "Dockerfile" if path.is_dir() else path
                if path.is_file() and path.stat().st_size <= _MAX_SOURCE_BYTES:
                    found[str(path)] = digest(str(path))
    return found
