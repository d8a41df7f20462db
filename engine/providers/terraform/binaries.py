"""Finds a provider's program on this machine, or downloads it. Every call blocks."""

import os
import re
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.home import stackdeck_home
from engine.model.errors import StackdeckError
from engine.providers import fetching
from engine.providers.terraform import lockfile
from engine.providers.terraform.registry import Registry
from engine.providers.terraform.versions import Source, newest
from engine.tools import Progress

_PLATFORM = "_".join(fetching.this_platform())
_CHECKSUM = ".sha256"
_CONFIGURED = re.compile(
    r'(?:^\s*plugin_cache_dir|filesystem_mirror\s*\{[^}]*?\bpath)\s*=\s*"([^"]+)"', re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class Binary:
    source: Source
    version: str
    """Empty for one in STACKDECK_TOOLS whose name has none."""
    path: Path


def find(source: Source, constraint: str, root: Path, progress: Progress) -> Binary:
    """A version in the project's lock file comes first, then the newest on this machine, then the registry's."""
    locked = lockfile.locked(root, source)
    wanted = newest(locked, constraint) or constraint
    tools = dict(_in_tools(source))
    if (version := newest(tools, wanted) or "") in tools:
        return Binary(source, version, tools[version])
    mirrored = dict(_in_mirrors(source, root))
    downloaded = {path.parent.name: path for path in _own_folder(source).glob(f"*/{_PLATFORM}")}
    if version := newest({*mirrored, *downloaded}, wanted) or "":
        place, expected = mirrored.get(version), locked.get(version, {}).get(_PLATFORM)
        if place and place.is_dir():
            return Binary(source, version, _program_in(place, source))
        if version not in downloaded:
            _install(source, version, expected, progress, lambda _: place or Path())
        folder = _own_folder(source) / version / _PLATFORM
        _require_checksum((folder / _CHECKSUM).read_text(), expected, f"the provider {source} {version}")
        lockfile.record(root, source, version, {_PLATFORM: (folder / _CHECKSUM).read_text()})
        return Binary(source, version, _program_in(folder, source))
    return _download(source, wanted, root, progress)


def _in_tools(source: Source) -> Iterator[tuple[str, Path]]:
    folder = os.environ.get("STACKDECK_TOOLS")
    for path in Path(folder).expanduser().absolute().glob("terraform-provider-*") if folder else ():
        if match := re.fullmatch(rf"terraform-provider-{source.name}(?:_v([^_]+)(_x\d)?)?", path.name):
            yield match[1] or "", path


def _in_mirrors(source: Source, root: Path) -> Iterator[tuple[str, Path]]:
    """Each version's folder or archive. What comes later wins."""
    for folder in (
        mirror / host / source.namespace / source.name for mirror in _mirrors(root) for host in source.hosts
    ):
        for archive in folder.glob(f"terraform-provider-{source.name}_*_{_PLATFORM}.zip"):
            yield archive.name.split("_")[1], archive
        yield from ((path.parent.name, path) for path in folder.glob(f"*/{_PLATFORM}") if path.is_dir())


def _mirrors(root: Path) -> list[Path]:
    data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    folders = [
        data / "terraform/plugins",
        data / "opentofu/plugins",
        "~/.terraform.d/plugins",
        "~/.terraform.d/plugin-cache",
    ]
    for file in (
        filter(None, [os.environ.get("TF_CLI_CONFIG_FILE")])
        if "TF_CLI_CONFIG_FILE" in os.environ
        else ("~/.terraformrc", "~/.tofurc")
    ):
        with suppress(OSError, ValueError):
            folders += map(os.path.expandvars, _CONFIGURED.findall(Path(file).expanduser().read_text()))
    folders += [
        *filter(None, [os.environ.get("TF_PLUGIN_CACHE_DIR")]),
        root / "terraform.d/plugins",
        root / ".terraform/providers",
    ]
    return [Path(str(folder)).expanduser().absolute() for folder in folders]


def _own_folder(source: Source) -> Path:
    return stackdeck_home() / "terraform" / source.hosts[0] / source.namespace / source.name


def _program_in(folder: Path, source: Source) -> Path:
    found = sorted(folder.glob(f"terraform-provider-{source.name}*"))
    if not found:
        raise StackdeckError(f"there is no terraform-provider-{source.name} in {folder}")
    return found[0]


def _download(source: Source, constraint: str, root: Path, progress: Progress) -> Binary:
    registry = Registry(source)
    progress(f"Looking for the provider {source}", 0, None)
    try:
        version = newest(registry.versions(), constraint)
        if version is None:
            raise StackdeckError(
                f'{registry.url} has no version of the provider {source} that fits "{constraint}"'
            )
        release, label = registry.release(version), f"the provider {source} {version}"
        recorded = lockfile.locked(root, source).get(version, {})
        for platform in sorted(recorded.keys() & release.checksums.keys()):
            _require_checksum(release.checksums[platform], recorded[platform], label)

        def fetch(draft: Path) -> Path:
            fetching.save(registry.open(release.url), draft / "archive", f"Downloading {label}", progress)
            if fetching.sha256(draft / "archive") != release.checksum:
                raise StackdeckError(
                    f"{label} doesn't have the checksum that its registry names, and was not installed"
                )
            return draft / "archive"

        folder = _install(source, version, release.checksum, progress, fetch)
        lockfile.record(root, source, version, release.checksums)
    except fetching.TROUBLE as error:
        raise StackdeckError(
            f"can't download the provider {source} from {registry.url}: {fetching.describe(error)}",
            hint=f"Check its source. To work offline, put terraform-provider-{source.name} in STACKDECK_TOOLS, "
            "or use one of Terraform's mirror folders.",
        ) from None
    return Binary(source, version, _program_in(folder, source))


def _install(
    source: Source, version: str, expected: str | None, progress: Progress, fetch: Callable[[Path], Path]
) -> Path:
    """It appears whole or not at all."""
    folder, label = _own_folder(source) / version / _PLATFORM, f"the provider {source} {version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as name:
        archive, unpacked = fetch(Path(name)), Path(name, "unpacked")
        _require_checksum(checksum := fetching.sha256(archive), expected, label)
        progress(f"Unpacking {label}", 0, None)
        _unpack(archive, fetching.Unpacker(unpacked, label), label)
        _program_in(unpacked, source)
        (unpacked / _CHECKSUM).write_text(checksum)
        # Another Stackdeck may have been quicker.
        with suppress(OSError):
            unpacked.rename(folder)
    return folder


def _unpack(archive: Path, unpacker: fetching.Unpacker, label: str) -> None:
    try:
        with zipfile.ZipFile(archive) as packed:
            for member in packed.infolist():
                unpacker.admit(
                    member.filename, member.file_size, is_plain=not stat.S_ISLNK(member.external_attr >> 16)
                )
                if not member.is_dir():
                    with packed.open(member) as content:
                        unpacker.write(
                            member.filename,
                            content,
                            executable=member.filename.startswith("terraform-provider-"),
                        )
    except (zipfile.BadZipFile, EOFError, zlib.error):
        raise StackdeckError(f"the archive of {label} is damaged") from None


def _require_checksum(found: str, expected: str | None, label: str) -> None:
    if expected not in (None, found):
        raise StackdeckError(
            f"{label} doesn't have the checksum that {lockfile.NAME} records",
            hint="Find out why it has changed. If you trust the new one, remove that version from the file.",
        )
