"""The real pulumi CLI, with nothing of the user's: a temporary home, the test's backend, and no downloads."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from engine.support.tools import CondaPackage, install_package

FOLDER = Path(__file__).resolve().parents[2] / ".tools/peers"
PACKAGES = CondaPackage("pulumi-core", "3.125.0"), CondaPackage("pulumi-sdk-python", "3.125.0")

PEER = [pytest.mark.peer, pytest.mark.skipif(not shutil.which("pulumi"), reason="needs pulumi on PATH")]
needs_provider = pytest.mark.skipif(
    not shutil.which("pulumi-resource-kubernetes"), reason="needs pulumi-resource-kubernetes on PATH"
)

_PASSED_ON = ("PATH", "HOME", "PULUMI_HOME", "PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE", "KUBECONFIG")
_CLOUD_PREFIXES = ("AWS_", "AZURE_", "GOOGLE_", "STORAGE_EMULATOR_HOST")


def is_recent() -> bool:
    """Whether pulumi is at least 3.260. conda-forge's, which CI has, is older."""
    environment = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "PULUMI_SKIP_UPDATE_CHECK": "true"}
    printed = subprocess.run(
        ["pulumi", "version"], env=environment, capture_output=True, text=True, check=True
    )
    return tuple(map(int, printed.stdout.lstrip("v").split(".")[:2])) >= (3, 260)


class Pulumi:
    def __init__(self, folder: Path, patience: float = 200) -> None:
        self.folder = folder
        self.patience = patience

    def start(self, *arguments: str, env: dict | None = None) -> subprocess.Popen:
        environment = {
            **{
                name: value
                for name, value in os.environ.items()
                if name in _PASSED_ON or name.startswith(_CLOUD_PREFIXES)
            },
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
            "PULUMI_PYTHON_CMD": sys.executable,
            "PYTHONDONTWRITEBYTECODE": "1",
            **(env or {}),
        }
        assert (
            environment["PULUMI_BACKEND_URL"].startswith("file://")
            or "127.0.0.1" in environment["PULUMI_BACKEND_URL"]
            or "127.0.0.1" in environment.get("STORAGE_EMULATOR_HOST", "")
            or "127.0.0.1" in environment["AWS_ENDPOINT_URL"]
        )
        return subprocess.Popen(
            ["pulumi", "--non-interactive", *arguments],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if "--json" not in arguments else subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments: str, fails: bool = False, env: dict | None = None) -> str:
        """Gives what it printed."""
        with self.start(*arguments, env=env) as process:
            try:
                output, errors = process.communicate(timeout=self.patience)
            finally:
                process.kill()
        assert bool(process.returncode) == fails, output + (errors or "")
        return output

    def json(self, *arguments: str):
        return json.loads(self.run(*arguments, "--json"))


def install() -> None:
    """Link pulumi and its Python host into `.tools/peers/pulumi`, without the Python that comes with them."""
    links = FOLDER / "pulumi"
    links.mkdir(parents=True, exist_ok=True)
    for package in PACKAGES:
        for program in install_package(package, FOLDER).glob("bin/pulumi*"):
            (links / program.name).unlink(missing_ok=True)
            (links / program.name).symlink_to(program)


if __name__ == "__main__":
    install()
