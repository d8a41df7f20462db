"""The servers that stand in for S3, Google Cloud Storage, Azure Blob Storage and PostgreSQL, under .tools/.

Usage: python -m tests.support.store_programs. Tests themselves download nothing.
"""

import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from engine.support.tools import CondaPackage, install_package
from tests.support.sdks import TOOLS, go_environment, node_environment


def _postgres_folder() -> Path:
    """Root runs PostgreSQL as `nobody`, who can't reach a checkout in a folder such as /root."""
    tools = TOOLS.resolve()
    is_open = all(each.stat().st_mode & stat.S_IXOTH for each in (tools, *tools.parents) if each.exists())
    return tools / "peers" if is_open or os.geteuid() else Path("/opt/stackdeck-tests")


_PEERS = TOOLS / "peers"
_POSTGRES, _SEAWEEDFS = CondaPackage("postgresql", "18.6"), CondaPackage("seaweedfs", "4.18")
_AZURITE, _FAKE_GCS = "3.37.0", "1.56.1"
_PROGRAMS = {
    "postgres": _postgres_folder() / f"postgresql-{_POSTGRES.version}/bin/postgres",
    "weed": _PEERS / f"seaweedfs-{_SEAWEEDFS.version}/bin/weed",
    "azurite-blob": _PEERS / f"azurite-{_AZURITE}/node_modules/.bin/azurite-blob",
    "fake-gcs-server": _PEERS / f"fake-gcs-server-{_FAKE_GCS}/fake-gcs-server",
}


def program(name: str) -> Path:
    if not _PROGRAMS[name].exists():
        pytest.fail(f"{_PROGRAMS[name]} is missing. Run: make stores")
    return _PROGRAMS[name]


def _install_conda_packages() -> None:
    install_package(_POSTGRES, _postgres_folder())
    install_package(_SEAWEEDFS, _PEERS)


def _install_azurite() -> None:
    folder = _PEERS / f"azurite-{_AZURITE}"
    if not (marker := folder / ".complete").exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = ["npm", "install", "--loglevel=error", "--prefix", str(folder), f"azurite@{_AZURITE}"]
        subprocess.run(command, env=os.environ | node_environment(), check=True)
        marker.touch()


def _install_fake_gcs() -> None:
    target = _PROGRAMS["fake-gcs-server"]
    if not target.exists():
        online = {name: os.environ.get(name, "") for name in ("GOPROXY", "GOSUMDB")}
        # The tag leaves out gRPC's xDS, which the server doesn't use and which is slow to compile.
        command = ["go", "install", "-tags=disable_grpc_modules", "-ldflags=-s -w"]
        subprocess.run(
            [*command, f"github.com/fsouza/fake-gcs-server@v{_FAKE_GCS}"],
            env=os.environ | go_environment() | online | {"GOBIN": str(target.parent)},
            check=True,
        )


def install() -> None:
    os.umask(0o022)
    with ThreadPoolExecutor() as pool:
        for started in [
            pool.submit(each) for each in (_install_fake_gcs, _install_conda_packages, _install_azurite)
        ]:
            started.result()


if __name__ == "__main__":
    install()
