"""The demos' projects."""

import secrets
import shutil
from pathlib import Path

from engine.project.config import load_settings, set_config
from engine.project.project import Project, load_project
from engine.project.scaffold import create_project
from engine.project.template import LIBRARY
from engine.sandbox import sandbox_passphrase
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.support.home import stackdeck_home

DEMO_STACK = "dev"


def prepare_demo(folder: Path | None) -> Path:
    """Create the demo project unless it exists, and return its folder. An existing one is left as it is."""
    folder = folder or stackdeck_home() / "demo"
    if not (folder / "Pulumi.yaml").exists():
        create_project("wordpress", folder, "wordpress")
    project = load_project(folder)
    if project.name == "wordpress" and not project.stack_file(DEMO_STACK).exists():
        _set_password(project, DEMO_STACK, "dbPassword")
    return project.root


def prepare_platform_demo(folder: Path | None) -> Path:
    """Create the demo of three projects unless its folder has one of them, and return that folder."""
    folder = folder or stackdeck_home() / "library"
    if any((folder / each.name).exists() for each in LIBRARY.iterdir()):
        return folder
    shutil.copytree(LIBRARY, folder, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    project = load_project(folder / "database")
    for stack in project.configured_stacks():
        _set_password(project, stack, "password")
    return folder


def _set_password(project: Project, stack: str, key: str) -> None:
    vault = Vault(Keyring([sandbox_passphrase()]), load_settings(project, stack).secrets_provider)
    set_config(project, stack, key, secrets.token_urlsafe(12), vault=vault)
