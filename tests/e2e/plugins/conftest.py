import pytest

from tests.e2e.plugins.helpers import LAUNCHER, Shelf


@pytest.fixture
def shop(offline_shop):
    return offline_shop


@pytest.fixture
def uninstalled(tmp_path, monkeypatch) -> Shelf:
    (tmp_path / "shelf").mkdir()
    monkeypatch.setenv("SHELF", str(tmp_path / "shelf"))
    return Shelf(tmp_path / "shelf")


@pytest.fixture
def shelf(uninstalled, home) -> Shelf:
    program = home / "pulumi/plugins/resource-shelf-v1.0.0/pulumi-resource-shelf"
    program.parent.mkdir(parents=True)
    program.write_text(LAUNCHER)
    program.chmod(0o755)
    return uninstalled
