"""The demo's project."""

import secrets
from pathlib import Path

from engine.project.config import load_settings, set_config
from engine.project.project import load_project
from engine.project.scaffold import create_project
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
        vault = Vault(Keyring([sandbox_passphrase()]), load_settings(project, DEMO_STACK).secrets_provider)
        set_config(project, DEMO_STACK, "dbPassword", secrets.token_urlsafe(12), vault=vault)
    return project.root
