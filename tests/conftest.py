import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

# Seeded, and without time limits that a busy machine would miss.
settings.load_profile("ci")
# As the command line does. By default, much time goes into searching objects that live until the end.
gc.set_threshold(50_000, 2, 2)

pytest_plugins = [
    "tests.support.planted",
    "tests.support.warm_parents",
    "tests.support.cluster",
    "tests.support.projects",
    "tests.support.platforms",
    "tests.support.plugins",
    "tests.support.pulumi_cloud",
    "tests.support.s3",
    "tests.support.sshd",
    "tests.support.fleet",
    "tests.support.gitops",
    "tests.support.key_services",
    "tests.support.azure",
]

_TESTS = Path(__file__).parent
# These start a process for each command, or build programs. They run in `make test-all`.
_SLOW = {_TESTS / name for name in ("e2e", "programs/test_go.py", "programs/test_node.py")}
# `make quick` runs the tests in these that need no server.
_QUICK = {
    _TESTS / name
    for name in ("model", "planning", "review", "deploy", "operations", "project", "state", "gitops")
}
_SERVERS = {"sandbox", "s3_endpoint", "kms_endpoint", "google_kms", "azure_vault"}
_INHERITED = (
    "PULUMI_",
    "AWS_",
    "KUBE",
    "STACKDECK_",
    "XDG_",
    "TEXTUAL",
    "NO_COLOR",
    "FORCE_COLOR",
    "COLUMNS",
    "LINES",
    "HELM_",
    "TF_",
    "GOOGLE_",
    "ARM_",
    "AZURE_",
    "PG",
    "STORAGE_EMULATOR_HOST",
    "API_ENDPOINT_OVERRIDE",
    "CLOUDSDK_",
    "VAULT_",
    "SAKURA",
    "SSH_",
    "BOLT_",
    "EDITOR",
    "VISUAL",
)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the user's files, cluster or cloud account."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(_INHERITED) and name != "STACKDECK_TOOLS":
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("STACKDECK_HOME", str(folder / "stackdeck"))
    monkeypatch.setenv("PULUMI_HOME", str(folder / "pulumi"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    # Port 1 is closed, so a plugin or provider that is missing is not downloaded.
    monkeypatch.setenv("PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", ".=http://127.0.0.1:1")
    monkeypatch.setenv("STACKDECK_TERRAFORM_REGISTRY", "http://127.0.0.1:1")
    return folder


def pytest_collection_finish():
    gc.freeze()


def pytest_itemcollected(item):
    places = {item.path, *item.path.parents}
    if _SLOW & places:
        item.add_marker(pytest.mark.slow)
    elif _QUICK & places and _SERVERS.isdisjoint(item.fixturenames) and "[s3" not in item.name:
        item.add_marker(pytest.mark.quick)
