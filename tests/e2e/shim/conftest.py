import os

import pytest


@pytest.fixture
def shim(offline_shop, tmp_path, monkeypatch):
    """The shim, first on PATH."""
    offline_shop.run("shim", str(tmp_path / "bin"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PULUMI_SKIP_UPDATE_CHECK", "true")
    return tmp_path / "bin/pulumi"
