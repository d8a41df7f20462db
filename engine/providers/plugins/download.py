"""Downloads a plugin from the same sources as Pulumi, and installs it atomically. Every call blocks."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from engine.model.errors import StackdeckError
from engine.providers.plugins.cache import folder_of, partial_marker, program_name
from engine.support import downloads
from engine.support.tools import Progress

_PULUMI = "github://api.github.com/pulumi"
_FALLBACK = "https://get.pulumi.com/releases/plugins"


def this_platform() -> str:
    return "-".join(downloads.this_platform())


def install(
    name: str,
    version: str,
    server: str,
    checksums: Mapping[str, str],
    progress: Progress,
    file: Path | None = None,
) -> None:
    """Install a plugin, replacing any existing copy. With `file`, unpack that archive and download nothing."""
    folder, label = folder_of(name, version), f"the plugin {name} {version}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as staging:
            archive, unpacked = file or Path(staging, "archive"), Path(staging, "unpacked")
            if file is None:
                _download(name, version, server, archive, progress)
            _require_checksum(archive, checksums.get(this_platform()), label)
            progress(f"Unpacking {label}", 0, None)
            downloads.Unpacker(unpacked, label).extract_tar(archive)
            if not any((unpacked / each).is_file() for each in (program_name(name), "PulumiPlugin.yaml")):
                raise StackdeckError(f"the archive of {label} has no {program_name(name)}")
            if folder.exists():
                folder.rename(Path(staging, "old"))
            unpacked.rename(folder)
            partial_marker(folder).unlink(missing_ok=True)
    except OSError as error:
        raise StackdeckError(f"can't install {label}: {error.filename or folder}: {error.strerror}") from None


def _download(name: str, version: str, server: str, archive: Path, progress: Progress) -> None:
    label, problems = f"Downloading the plugin {name} {version}", []
    progress(label, 0, None)
    for source in _sources(name, server):
        try:
            return downloads.save(_open(source, name, version), archive, label, progress)
        except downloads.DOWNLOAD_ERRORS as error:
            problems.append(f"{urlsplit(source).hostname}: {downloads.describe(error)}")
    raise StackdeckError(
        f"can't download the plugin {name} {version}: {'; '.join(problems)}",
        hint=f"Try `stackdeck plugin install resource {name} {version}` with --server URL or --file ARCHIVE, "
        f"or put {program_name(name)} on PATH.",
    )


def _sources(name: str, server: str) -> list[str]:
    """Return the URLs to try. A matching PATTERN=URL in PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES replaces them all."""
    sources = [server] if server else [f"{_PULUMI}/pulumi-{name}", _FALLBACK]
    for pattern, url in _overrides():
        if any(pattern.search(source) for source in sources):
            return [url]
    return sources


def _overrides() -> Iterator[tuple[re.Pattern[str], str]]:
    for pair in filter(None, os.environ.get("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", "").split(",")):
        try:
            pattern, url = pair.split("=")
            yield re.compile(pattern), url
        except (ValueError, re.error):
            raise StackdeckError("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES must be PATTERN=URL pairs") from None


def _open(source: str, name: str, version: str) -> Any:
    system, architecture = downloads.this_platform()
    asset, parts = f"{program_name(name)}-v{version}-{this_platform()}.tar.gz", urlsplit(source)
    if parts.scheme in ("http", "https"):
        for key, value in {"NAME": name, "VERSION": version, "OS": system, "ARCH": architecture}.items():
            source = source.replace(f"${{{key}}}", quote(value))
        return downloads.get(f"{source.rstrip('/')}/{quote(asset)}")
    if parts.scheme == "gitlab":
        release = f"https://{parts.netloc}/api/v4/projects/{parts.path.strip('/')}/releases/v{version}"
        return downloads.get(f"{release}/downloads/{quote(asset)}", os.environ.get("GITLAB_TOKEN"))
    if parts.scheme != "github":
        raise StackdeckError(f"plugins from {parts.scheme or source}:// are not supported")
    owner, _, repository = parts.path.strip("/").partition("/")
    repository, token = f"{owner}/{repository or f'pulumi-{name}'}", os.environ.get("GITHUB_TOKEN")
    if parts.netloc == "api.github.com" and (owner == "pulumi" or not token):
        return downloads.get(f"https://github.com/{repository}/releases/download/v{version}/{quote(asset)}")
    api = f"https://{parts.netloc}/repos/{repository}/releases"
    with downloads.get(f"{api}/tags/v{version}", token, "application/json") as answer:
        ids = {each["name"]: each["id"] for each in json.load(answer)["assets"]}
    if asset not in ids:
        raise ValueError(f"the release has no {asset}")
    return downloads.get(f"{api}/assets/{ids[asset]}", token)


def _require_checksum(archive: Path, expected: str | None, label: str) -> None:
    if expected and (found := downloads.sha256(archive)) != expected.lower():
        raise StackdeckError(
            f"{label} doesn't have the checksum {expected}, and was not installed",
            hint=f"The archive's SHA-256 is {found}.",
        )
