import json
import os
import shutil
import subprocess

import pytest

from engine.providers.terraform.versions import PUBLIC_HOSTS
from tests.e2e.terraform.installing.helpers import write_file
from tests.e2e.terraform.installing.registry import serving
from tests.support.terraform import tofu


@pytest.fixture(autouse=True)
def registry(small_providers, home, monkeypatch):
    """An empty registry, on a machine with no provider installed."""
    shutil.rmtree(home / ".terraform.d")
    with serving() as server:
        monkeypatch.setenv("STACKDECK_TERRAFORM_REGISTRY", server.url)
        yield server


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


@pytest.fixture
def run_tofu(registry, root, home):
    """Return a function that runs OpenTofu against the test registry."""
    services = f'services = {{ "providers.v1" = "{registry.url}/api/v1/" }}'
    settings = write_file(home / "tofu.rc", f'host "{PUBLIC_HOSTS[0]}" {{\n{services}\n}}'.encode())

    def run(constraint, *arguments):
        wanted = {"source": "hashicorp/random", "version": constraint}
        (root / "main.tf.json").write_text(
            json.dumps({"terraform": {"required_providers": {"random": wanted}}})
        )
        (lock := root / ".terraform.lock.hcl").unlink(missing_ok=True)
        environment = os.environ | {"TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1"}
        done = subprocess.run(
            [tofu(), *arguments],
            cwd=root,
            env=environment,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        return lock.read_text() if lock.exists() else done.stdout + done.stderr

    return run
