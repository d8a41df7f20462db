import pytest

from tests.e2e.plugins.helpers import Shelf, install_plugin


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
    install_plugin(home, "shelf")
    return uninstalled
