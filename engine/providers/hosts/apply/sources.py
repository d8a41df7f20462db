"""Reads the `puppet:///modules/` sources of files from the Bolt project."""

from collections.abc import Iterable
from urllib.parse import unquote

from engine.providers.hosts.apply.declaration import Declaration
from engine.providers.hosts.bolt.files import UploadEntry
from engine.providers.hosts.bolt.modules import Modules

MODULES = "puppet:///modules/"


def read_sources(declarations: Iterable[Declaration], modules: Modules) -> dict[str, list[UploadEntry]]:
    """Read the first source of each file that exists. An entry's name is its path below the source."""
    found: dict[str, list[UploadEntry]] = {}
    for wanted in declarations:
        if wanted.type != "file" or "source" not in wanted or wanted.text("ensure") == "absent":
            continue
        addresses = wanted.items("source")
        for address in (each for each in addresses if each.startswith(MODULES)):
            if entries := found.get(address) or _read(wanted, address, modules):
                found[address] = entries
                break
        else:
            if all(each.startswith(MODULES) for each in addresses):
                hint = f"{MODULES}MODULE/NAME is the file MODULE/files/NAME."
                raise wanted.error(f"there is no source {' or '.join(addresses)}", hint)
    return found


def _read(wanted: Declaration, address: str, modules: Modules) -> list[UploadEntry]:
    module, *parts = unquote(address.removeprefix(MODULES)).split("/")
    if any(each == ".." or "\0" in each for each in parts):
        raise wanted.error(f"the source {address} is outside its module's files")
    if (folder := modules.folder(module)) is None:
        return []
    path, files = folder.joinpath("files", *parts), modules.files
    return files.entries(path, "") if files.is_file(path) or files.is_folder(path) else []
