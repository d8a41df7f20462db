"""Helpers that look up the random provider and inspect the files that this leaves."""

import json
import shutil

from engine.providers.terraform import binaries
from engine.providers.terraform.versions import PUBLIC_HOSTS, Source
from engine.support.tools import no_progress
from tests.e2e.terraform.installing.registry import PROGRAM, archive

PET = 'pulumi.export("pet", tf("random_pet", "pet", length=3).id)'
RANDOM = f"{PUBLIC_HOSTS[0]}/hashicorp/random"


def stub_archive(text: str) -> bytes:
    """Build an archive whose executable is just `text`, for tests that never run it."""
    return archive({PROGRAM: text})


def find(root, constraint="", source="random"):
    return binaries.find(Source.parse(source), constraint, root, no_progress)


def locked(root) -> dict:
    return json.loads((root / "stackdeck.lock").read_text())["terraform"]["hashicorp/random"]


def installed(home) -> list[str]:
    return [path.name for path in home.rglob("*") if path.is_file()]


def write_file(path, content: bytes):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def clear_downloads(home) -> None:
    shutil.rmtree(home / "stackdeck")
