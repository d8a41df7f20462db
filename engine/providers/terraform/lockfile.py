"""`stackdeck.lock`, beside Pulumi.yaml: the version and the checksums of each provider that came as an archive."""

import json
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.providers.terraform.versions import Source
from engine.support.files import exclusive, write_atomically

NAME = "stackdeck.lock"
FORMAT = 1

Checksums = dict[str, str]
"""SHA-256 of the archive, by platform."""


def locked(root: Path, source: Source) -> dict[str, Checksums]:
    """Return the recorded checksums by version."""
    return _read(root).get(str(source), {})


def record(root: Path, source: Source, version: str, checksums: Checksums) -> None:
    """Add checksums to the lock file, never overwriting recorded ones."""
    try:
        with exclusive(root):
            providers = _read(root)
            versions = providers.setdefault(str(source), {})
            if versions.get(version) != (wanted := checksums | versions.get(version, {})):
                versions[version] = wanted
                text = json.dumps({"format": FORMAT, "terraform": providers}, indent=2, sort_keys=True)
                write_atomically(root / NAME, f"{text}\n".encode())
    except OSError as error:
        raise StackdeckError(f"can't write {root / NAME}: {error.strerror}") from None


def _read(root: Path) -> dict[str, dict[str, Checksums]]:
    try:
        document = json.loads((root / NAME).read_bytes())
        if document["format"] != FORMAT:
            raise StackdeckError(f"{NAME} is in a newer format", hint="Upgrade Stackdeck.")
        return {
            source: {version: {**checksums} for version, checksums in versions.items()}
            for source, versions in document["terraform"].items()
        }
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise StackdeckError(f"{NAME} can't be read: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise StackdeckError(
            f"{NAME} is damaged", hint="Restore it from version control, or remove it."
        ) from None
