from pathlib import Path

import pytest

from engine.project.project import load_project
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault


@pytest.fixture(autouse=True)
def homes(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKDECK_HOME", str(tmp_path / "stackdeck-home"))
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "pulumi-home"))
    monkeypatch.delenv("PULUMI_BACKEND_URL", raising=False)
    monkeypatch.delenv("PULUMI_CREDENTIALS_PATH", raising=False)


@pytest.fixture(scope="session")
def shop_vault():
    vault = Vault(Keyring(["correct horse"]))
    assert vault.cipher
    return vault


@pytest.fixture
def shop(tmp_path):
    """Writes the project `shop`, with its stack `dev` and more lines for Pulumi.yaml, and loads it."""

    def write(stack: str | bytes | None = None, project: str = ""):
        root: Path = tmp_path / "shop"
        root.mkdir(exist_ok=True)
        (root / "Pulumi.yaml").write_text(f"name: shop\nruntime: python\n{project}")
        if stack is not None:
            (root / "Pulumi.dev.yaml").write_bytes(stack.encode() if isinstance(stack, str) else stack)
        return load_project(root)

    return write
