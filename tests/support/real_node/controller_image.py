"""Builds the controller's image without a container builder, from what its Dockerfile names.

The packages, the extras, the copied files, the tools, the variables, the user and the command are read from the
Dockerfile. These differ from a real build:

- The base is this machine's Debian release with Debian's Python, and not python:3.11-slim.
- Debian's packages are unpacked, so none of their scripts has run. The account and the CA bundle are written here.
- pip runs outside the image, and helm and kubectl are copied from .tools.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from engine.support.files import exclusive
from engine.support.tools import TOOLS, install_tools
from tests.support.cluster import CHECKOUT_TOOLS
from tests.support.real_node import images
from tests.support.real_node.installing import made_once, unpack_debian
from tests.support.real_node.settings import LAYOUT

_NAME = "localhost/stackdeck:1"
_CHECKOUT = Path(__file__).resolve().parents[3]
_DOCKERFILE = (_CHECKOUT / "engine/gitops/Dockerfile").read_text().replace("\\\n", " ")
_BASE = (
    "base-files",
    "bash",
    "coreutils",
    "dash",
    "libc-bin",
    "libstdc++6",
    "netbase",
    "python3",
    "python3-pip",
    "python3-venv",
)
_PIP = (sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore")


def _find(pattern: str) -> str:
    found = re.search(pattern, _DOCKERFILE, re.MULTILINE)
    assert found, f"the Dockerfile has nothing like {pattern}"
    return found[1]


def dependencies_layer() -> Path:
    """All that needs the network, which the node lacks. It is kept in .tools."""
    packages = [*_BASE, *_find(r"--no-install-recommends ([^&]+)").split()]
    project = tomllib.loads((_CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in _find(r"/source\[(.+)\]").split(",")]
    requirements = [*project["dependencies"], *(each for extra in extras for each in extra)]
    constraints = _CHECKOUT / "constraints.txt"
    uid, user = _find(r"useradd --uid (\d+)"), _find(r"--create-home (\w+)")

    def make(layer: Path) -> None:
        root = layer.with_name("root")
        unpack_debian(packages, root, standalone=True)
        (root / "etc/passwd").write_text(
            f"root:x:0:0::/root:/bin/sh\n{user}:x:{uid}:{uid}::/home/{user}:/bin/sh\n"
        )
        (root / "home" / user).mkdir()
        shutil.chown(root / "home" / user, int(uid), int(uid))
        authorities = b"".join(each.read_bytes() for each in root.glob("usr/share/ca-certificates/*/*.crt"))
        (root / "etc/ssl/certs/ca-certificates.crt").write_bytes(authorities)
        version = (root / "usr/bin/python3").readlink().name.removeprefix("python")
        target = root / f"usr/local/lib/python{version}/dist-packages"
        flags = [f"--target={target}", f"--python-version={version}", "--only-binary=:all:"]
        subprocess.run([*_PIP, *flags, f"--constraint={constraints}", *requirements], check=True)
        subprocess.run(
            ["chroot", root, "/usr/bin/python3", "-m", "compileall", "-qq", f"/usr/lib/python{version}"],
            check=True,
        )
        images.pack(root, layer)

    return made_once("controller", (packages, requirements, constraints.read_text(), uid, user), make)


def _add_stackdeck(root: Path, source: Path, site_packages: str) -> None:
    for line in re.findall(r"^COPY (.+)", _DOCKERFILE, re.MULTILINE):
        *names, destination = line.split()
        target = source / Path(destination).relative_to("/source")
        target.mkdir(parents=True, exist_ok=True)
        for name in names:
            if (_CHECKOUT / name).is_dir():
                shutil.copytree(_CHECKOUT / name, target, dirs_exist_ok=True)
            else:
                shutil.copy(_CHECKOUT / name, target)
    flags = ["--no-deps", "--no-index", "--no-build-isolation", f"--target={root / site_packages}"]
    subprocess.run([*_PIP, *flags, source], check=True)
    script = (root / site_packages / "bin/stackdeck").read_text()
    (root / "usr/local/bin").mkdir()
    (root / "usr/local/bin/stackdeck").write_text("#!/usr/bin/python3\n" + script[script.index("import ") :])
    (root / "usr/local/bin/stackdeck").chmod(0o755)


def _add_tools(folder: Path) -> None:
    names = shlex.split(_find(r"stackdeck tools install ([^&]+)"))[1:]
    for package in (f"{TOOLS[name].name}-{TOOLS[name].version}" for name in names):
        shutil.copytree(CHECKOUT_TOOLS / ".packages" / package, folder / ".packages" / package, symlinks=True)
    install_tools(folder, names=names)


def loaded() -> str:
    """Return the image's name, once it is in the node. The first test to ask builds it."""
    marker = LAYOUT.root / "controller-image"
    with exclusive(marker.with_suffix(".lock"), wait_forever=True):
        if not marker.exists():
            _load()
            marker.touch()
    return _NAME


def _load() -> None:
    variables = re.findall(r"^ENV (\S+)", _DOCKERFILE, re.MULTILINE)
    config = {
        "Env": ["PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8", *variables],
        "User": _find(r"^USER (.+)"),
        "WorkingDir": _find(r"^WORKDIR (.+)"),
        "Entrypoint": json.loads(_find(r"^ENTRYPOINT (.+)")),
        "Cmd": json.loads(_find(r"^CMD (.+)")),
    }
    with tarfile.open(dependencies_layer()) as layer:
        site_packages = next(
            each.name for each in layer if re.fullmatch(r"./usr/local/lib/.*/dist-packages", each.name)
        )
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "root")
        _add_stackdeck(root, Path(temporary, "source"), site_packages)
        _add_tools(root / _find(r"^ENV STACKDECK_TOOLS=/(\S+)"))
        images.load([_NAME], [dependencies_layer(), images.pack(root, Path(temporary, "layer.tar"))], config)
