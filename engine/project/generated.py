"""A generated package in a project. A list of digests tells its files from those that the user added or edited."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.support.files import exclusive, make_folder, write_atomically
from engine.support.sources import SDK_LIST

_FORMAT = 1

Digests = dict[str, list[str]]
"""By file name. While it is being replaced, a file may have the old or the new one."""


def write_package(folder: Path, files: Mapping[str, str], *, force: bool = False) -> None:
    """Write the package. `force` also replaces edited generated files; the user's own files are never replaced."""
    contents = {name: text.encode() for name, text in files.items()}
    wanted = {name: [_digest(data)] for name, data in contents.items()}
    try:
        make_folder(folder.parent)
        with exclusive(folder.parent):
            known = _known(folder)
            present = {
                file.name: _digest(file.read_bytes())
                for file in (folder.iterdir() if folder.exists() else ())
                if file.name in known or file.name in wanted
            }
            _require_ours(folder, present, known, force=force)
            # First, so that a write that is cut short leaves no file that looks like the user's.
            _write_list(
                folder, wanted | {name: [each, *wanted.get(name, ())] for name, each in present.items()}
            )
            for name, data in contents.items():
                if [present.get(name)] != wanted[name]:
                    write_atomically(folder / name, data)
            for name in present.keys() - wanted.keys():
                (folder / name).unlink()
            _write_list(folder, wanted)
    except OSError as error:
        raise StackdeckError(
            f"{folder.name} can't be written: {error.strerror}",
            hint="Fix that, and run the command again.",
        ) from None


def _known(folder: Path) -> Digests:
    if (module := folder.with_suffix(".py")).exists():
        raise StackdeckError(f"the package would hide {module.name}", hint="Rename that file.")
    try:
        document = json.loads((folder / SDK_LIST).read_bytes())
        if document["format"] != _FORMAT:
            raise StackdeckError(f"{folder.name} was written by a newer Stackdeck", hint="Upgrade Stackdeck.")
        return {name: list(digests) for name, digests in document["files"].items()}
    except (FileNotFoundError, NotADirectoryError):
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return {}
        problem = "exists already, and Stackdeck didn't write it"
    except (ValueError, LookupError, TypeError, AttributeError):
        problem = f"has a damaged {SDK_LIST}"
    raise StackdeckError(f"{folder.name} {problem}", hint="Move it out of the way. Nothing was written.")


def _require_ours(folder: Path, present: Mapping[str, str], known: Digests, *, force: bool) -> None:
    if foreign := sorted(present.keys() - known.keys()):
        raise StackdeckError(
            f"{folder.name}/{foreign[0]} is in the way, and Stackdeck didn't write it",
            hint="Rename it. Nothing was written.",
        )
    edited = sorted(name for name, digest in present.items() if digest not in known[name])
    if edited and not force:
        others = f", like {len(edited) - 1} more" if len(edited) > 1 else ""
        raise StackdeckError(
            f"{folder.name}/{edited[0]} has been edited{others}",
            hint="Nothing was written. --force discards the edits.",
        )


def _write_list(folder: Path, digests: Digests) -> None:
    text = json.dumps({"format": _FORMAT, "files": digests}, indent=1, sort_keys=True)
    write_atomically(folder / SDK_LIST, f"{text}\n".encode())


def _digest(data: bytes) -> str:
    """Hash `data` ignoring line endings, which Git may change."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()
