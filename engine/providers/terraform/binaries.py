"""Finds a provider's program on this machine, or downloads it. Every call blocks.

An archive is unpacked into a folder named after its checksum, so two builds of one version are never confused.
The checksums of a downloaded release are saved next to that folder, for other projects' lock files.
"""

import json
import lzma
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

from engine.model.access import AccessError
from engine.model.errors import StackdeckError
from engine.providers.terraform import lockfile
from engine.providers.terraform.lockfile import Checksums
from engine.providers.terraform.mirrors import in_mirrors, program_in
from engine.providers.terraform.registry import PLATFORM, TerraformRegistry
from engine.providers.terraform.versions import Source, newest
from engine.support import downloads
from engine.support.files import write_atomically
from engine.support.home import stackdeck_home
from engine.support.tools import Progress

# zipfile raises RuntimeError for an encrypted archive and for an unsupported compression method.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, RuntimeError, UnicodeError)


@dataclass(frozen=True, slots=True)
class Binary:
    source: Source
    version: str
    """Empty for an executable in STACKDECK_TOOLS whose name has no version."""
    path: Path


def find(
    source: Source, constraint: str, root: Path, progress: Progress, *, may_record: bool = True
) -> Binary:
    """Find a provider: the version in the lock file, else the newest local one, else the registry's newest.

    Without `may_record`, one that would have to be added to the lock file is refused.
    """
    locked = lockfile.locked(root, source)
    wanted = newest(locked, constraint) or constraint
    tools = dict(_in_tools(source))
    # An unversioned executable matches any constraint. It must always win, since the state can't record its version.
    if (version := "" if "" in tools else newest(tools, wanted)) is not None:
        return Binary(source, version, tools[version])

    mirrored, downloaded = dict(in_mirrors(source, root)), dict(_downloaded(source, locked))
    if not (version := newest({*mirrored, *downloaded}, wanted) or ""):
        if not may_record:
            _require_locked(source, locked.get(wanted, {}))
        version, checksums = _download(source, wanted, locked, progress)
    elif version in downloaded and (version in locked or version not in mirrored):
        checksums = downloaded[version]
    elif (place := mirrored[version]).suffix == ".zip":
        checksums = _from_mirror(source, version, place, locked.get(version, {}), progress)
    else:
        return Binary(source, version, place)
    if may_record:
        lockfile.record(root, source, version, checksums)
    else:
        _require_locked(source, locked.get(version, {}))
    program = program_in(_cache_folder(source) / version / checksums[PLATFORM], source)
    if program is None:
        raise StackdeckError(
            f"{_label(source, version)} is incomplete", hint=f"Remove {_cache_folder(source) / version}."
        )
    return Binary(source, version, program)


def _require_locked(source: Source, recorded: Checksums) -> None:
    if PLATFORM not in recorded:
        raise AccessError(
            f"the provider {source} has to be added to {lockfile.NAME}, which is not allowed in the browser",
            hint="Run `stackdeck preview` in a terminal once.",
        )


def _label(source: Source, version: str) -> str:
    return f"the provider {source} {version}"


def _in_tools(source: Source) -> Iterator[tuple[str, Path]]:
    folder = os.environ.get("STACKDECK_TOOLS")
    for path in Path(folder).expanduser().absolute().glob("terraform-provider-*") if folder else ():
        if match := re.fullmatch(rf"terraform-provider-{source.name}(?:_v([^_]+)(_x\d)?)?", path.name):
            yield match[1] or "", path


def _cache_folder(source: Source) -> Path:
    return stackdeck_home() / "terraform" / source.hosts[0] / source.namespace / source.name


def _downloaded(source: Source, locked: dict[str, Checksums]) -> Iterator[tuple[str, Checksums]]:
    """Yield the downloaded versions whose checksums match the lock file."""
    for file in sorted(_cache_folder(source).glob("*/*.json")):
        with suppress(*downloads.DOWNLOAD_ERRORS):
            version, checksums = file.parent.name, {**json.loads(file.read_bytes()), PLATFORM: file.stem}
            if _agree(checksums, locked.get(version, {})) and file.with_suffix("").is_dir():
                yield version, checksums


def _from_mirror(
    source: Source, version: str, archive: Path, recorded: Checksums, progress: Progress
) -> Checksums:
    try:
        checksums = {PLATFORM: downloads.sha256(archive)}
    except OSError as error:
        raise StackdeckError(f"{archive} can't be read: {error.strerror}") from None
    _require_recorded(checksums, recorded, str(archive))
    _install(source, version, checksums[PLATFORM], progress, lambda _: archive)
    return checksums


def _download(
    source: Source, constraint: str, locked: dict[str, Checksums], progress: Progress
) -> tuple[str, Checksums]:
    registry = TerraformRegistry(source)

    def failed(error: Exception) -> StackdeckError:
        return StackdeckError(
            f"can't download the provider {source} from {registry.url}: {downloads.describe(error)}",
            hint=f"Check its source. To work offline, put terraform-provider-{source.name} in STACKDECK_TOOLS, "
            "or use one of Terraform's mirror folders.",
        )

    progress(f"Looking for the provider {source}", 0, None)
    try:
        offered = registry.versions()
        if (version := newest(offered, constraint)) is None:
            hint = f"The newest is {latest}." if (latest := newest(offered, "")) else ""
            raise StackdeckError(
                f'{registry.url} has no version of the provider {source} that fits "{constraint}"',
                hint=f"{lockfile.NAME} asks for it." if constraint in locked else hint,
            )
        release, label = registry.release(version), _label(source, version)
    except downloads.DOWNLOAD_ERRORS as error:
        raise failed(error) from None
    checksum = release.checksums[PLATFORM]
    _require_recorded(release.checksums, locked.get(version, {}), label)

    def fetch(archive: Path) -> Path:
        try:
            downloads.save(registry.open(release.url), archive, f"Downloading {label}", progress)
        except downloads.DOWNLOAD_ERRORS as error:
            raise failed(error) from None
        if downloads.sha256(archive) != checksum:
            raise StackdeckError(
                f"{label} doesn't have the checksum that its registry names, and was not installed"
            )
        return archive

    folder = _install(source, version, checksum, progress, fetch)
    # If the checksums can't be saved, they are just looked up again.
    with suppress(OSError):
        write_atomically(folder.with_suffix(".json"), json.dumps(release.checksums).encode())
    return version, release.checksums


def _install(
    source: Source, version: str, checksum: str, progress: Progress, fetch: Callable[[Path], Path]
) -> Path:
    """Install an archive atomically. `fetch` is given a temporary path, and returns the archive's path."""
    folder, label = _cache_folder(source) / version / checksum, _label(source, version)
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".download-", dir=folder.parent) as staging:
            archive, unpacked = fetch(Path(staging, "archive")), Path(staging, "unpacked")
            progress(f"Unpacking {label}", 0, None)
            _unpack(archive, downloads.Unpacker(unpacked, label), label)
            if not program_in(unpacked, source):
                raise StackdeckError(f"the archive of {label} has no terraform-provider-{source.name}")
            unpacked.rename(folder)
    except OSError as error:
        # Another Stackdeck process may have installed it first.
        if not folder.is_dir():
            raise StackdeckError(
                f"can't unpack {label} into {folder.parent}: {downloads.describe(error)}"
            ) from None
    return folder


def _unpack(archive: Path, unpacker: downloads.Unpacker, label: str) -> None:
    try:
        with zipfile.ZipFile(archive) as packed:
            for member in packed.infolist():
                name = member.filename
                unpacker.admit(name, member.file_size, is_plain=not stat.S_ISLNK(member.external_attr >> 16))
                if name and not member.is_dir():
                    is_program = name.startswith("terraform-provider-") or member.external_attr >> 16 & 0o100
                    with packed.open(member) as content:
                        unpacker.write(name, content, executable=bool(is_program))
    except _ARCHIVE_ERRORS:
        raise StackdeckError(f"the archive of {label} is damaged") from None


def _agree(found: Checksums, recorded: Checksums) -> bool:
    return all(found[platform] == recorded[platform] for platform in found.keys() & recorded.keys())


def _require_recorded(found: Checksums, recorded: Checksums, label: str) -> None:
    if not _agree(found, recorded):
        raise StackdeckError(
            f"{label} doesn't have the checksum that {lockfile.NAME} records",
            hint="Find out why it has changed. If you trust the new one, remove that version from the file.",
        )
