"""Other versions of Pulumi's Python SDK, installed once under .tools/.

Usage: python -m tests.support.python_sdks. Tests themselves download nothing.
"""

import shutil
import site
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import pytest

from tests.support.sdks import TOOLS

# What each version needs in place of the pinned packages. The newest is whatever installs today.
_PACKAGES = {
    # It sends no stack traces.
    "3.150": ["--no-deps", "pulumi==3.150.0", "protobuf==4.25.8", "six==1.17.0", "pulumi-kubernetes==4.19.0"],
    "3.200": ["--no-deps", "pulumi==3.200.0", "protobuf==5.29.5", "pulumi-kubernetes==4.23.0"],
    "3.239": ["--no-deps", "pulumi==3.239.0"],
    "newest": ["pulumi"],
    # It raises an error wherever a failed resource is used.
    "3.260": ["--no-deps", "pulumi==3.260.0"],
}
OTHER_VERSIONS = ["3.200", "3.239", "newest"]


def make_venv(folder: Path, *, sdk: str | None = "pinned") -> Path:
    """Return its site-packages. The SDK is borrowed, so nothing is installed."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/python*/site-packages")
    if sdk in _PACKAGES and not _folder(sdk).exists():
        pytest.fail(f"{TOOLS} lacks the SDK {sdk}. Run: make python-sdks")
    if sdk:
        other = [str(_folder(sdk))] if sdk in _PACKAGES else []
        (packages / "borrowed.pth").write_text("\n".join([*other, site.getsitepackages()[0]]))
    return packages


def number(sdk: str) -> str:
    path = [str(_folder(sdk))] if sdk in _PACKAGES else sys.path
    return next(iter(metadata.distributions(name="pulumi", path=path))).version


def _folder(sdk: str) -> Path:
    return TOOLS / "python-sdks" / sdk / "site-packages"


def _install(sdk: str) -> None:
    if not _folder(sdk).exists():
        shutil.rmtree(partial := _folder(sdk).with_name("partial"), ignore_errors=True)
        options = ["--quiet", "--disable-pip-version-check", "--no-warn-conflicts", f"--target={partial}"]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *_PACKAGES[sdk]], check=True)
        partial.rename(_folder(sdk))


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        list(pool.map(_install, _PACKAGES))
