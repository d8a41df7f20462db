"""The test plugin, installed in the test's home."""

import pytest

from tests.e2e.plugins.helpers import PluginFiles, install_plugin


@pytest.fixture
def plugin_files(tmp_path, monkeypatch) -> PluginFiles:
    (tmp_path / "fake").mkdir()
    monkeypatch.setenv("FAKE_PLUGIN_DIR", str(tmp_path / "fake"))
    return PluginFiles(tmp_path / "fake")


@pytest.fixture
def plugin(plugin_files, home) -> PluginFiles:
    install_plugin(home, "fake")
    return plugin_files
