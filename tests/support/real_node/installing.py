"""Unpacks Debian's packages into .tools, without installing them on the machine."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from engine.support.files import exclusive
from engine.support.tools import TOOLS, install_package, install_tools
from tests.support.cluster import CHECKOUT_TOOLS

FOLDER = CHECKOUT_TOOLS.parent.resolve() / "real-node"
_PACKAGES = ("containerd", "runc", "containernetworking-plugins", "nftables", "busybox-static", "tini")


def made_once(name: str, inputs: object, make: Callable[[Path], None]) -> Path:
    """Return the file or folder that `make` creates at the path it is given. It is made again if `inputs` change."""
    path = FOLDER / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        with (
            exclusive(FOLDER / f".{name}.lock", wait_forever=True),
            tempfile.TemporaryDirectory(dir=FOLDER, prefix=".draft-") as drafts,
        ):
            if not path.exists():
                make(Path(drafts, name))
                Path(drafts, name).rename(path)
    return path


def unpack_debian(packages: Sequence[str], target: Path, *, standalone: bool = False) -> None:
    """Unpack packages, with the dependencies that this machine lacks or, if `standalone`, with all of them."""
    with tempfile.TemporaryDirectory() as temporary:
        # With its own lists and cache, apt changes nothing and takes none of the machine's locks.
        state = Path(temporary)
        for folder in ("lists", "archives"):
            (state / folder / "partial").mkdir(parents=True)
        if standalone:
            (state / "status").touch()
        else:
            shutil.copy("/var/lib/dpkg/status", state / "status")
        settings = {
            "Dir::State": state,
            "Dir::State::lists": state / "lists",
            "Dir::State::status": state / "status",
            "Dir::Cache": state,
            "Dir::Cache::archives": state / "archives",
            "APT::Sandbox::User": "root",
        }
        (state / "no-hooks").write_text("#clear APT::Update;\n#clear DPkg;\n")
        apt = [
            "apt-get",
            "-qq",
            "-c",
            str(state / "no-hooks"),
            *(f"-o{key}={value}" for key, value in settings.items()),
        ]
        # One unreachable source fails `update`, though the others may have every package.
        subprocess.run([*apt, "update"], check=False)
        download = ["install", "--download-only", "--reinstall", "--no-install-recommends", "--yes"]
        subprocess.run([*apt, *download, *packages], check=True)
        for archive in sorted(state.glob("archives/*.deb")):
            subprocess.run(["dpkg", "-x", archive, target], check=True)


def debian_root() -> Path:
    return made_once("debian", _PACKAGES, lambda target: unpack_debian(_PACKAGES, target))


def debian_program(name: str) -> str:
    found = shutil.which(name, path=debian_path())
    assert found, f"{debian_root()} lacks {name}"
    return found


def debian_path() -> str:
    return os.pathsep.join(str(debian_root() / each) for each in ("usr/bin", "usr/sbin", "bin"))


def kubernetes_program(name: str) -> str:
    """The kubelet, the scheduler and kube-proxy come in the API server's package."""
    package = TOOLS.get(name, TOOLS["kube-apiserver"])
    return str(install_package(package, CHECKOUT_TOOLS / ".packages") / "bin" / name)


def install() -> None:
    install_tools(CHECKOUT_TOOLS)
    debian_root()
