"""Makes container images from files on this machine, and loads them into the node."""

import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.support.real_node.installing import debian_program

BUSYBOX = "localhost/busybox:1"
"""Has sh, httpd, nc, wget and the rest of BusyBox. By default it runs until it is stopped."""
# The same image, under the names by which the simulated node decides what a container does.
CRASHING = "localhost/crash:1"
ENDLESS = "localhost/endless:1"
UNHEALTHY = "localhost/unhealthy:1"
MISSING = "127.0.0.1:1/does-not-exist:1"
PAUSE = "localhost/pause:1"

# A container's first process ignores SIGTERM unless it has a handler.
_IDLE = ["sh", "-c", "trap 'exit 0' TERM; sleep 2147483647 & wait"]


def load(names: Sequence[str], layers: Sequence[Path], config: dict) -> None:
    """Load an image whose layers are these tar files, in the format of `docker save`."""
    digests = []
    for layer in layers:
        with layer.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]}
    documents = {
        "config.json": {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs},
        "manifest.json": [{"Config": "config.json", "RepoTags": list(names), "Layers": digests}],
    }
    command = [debian_program("ctr"), "--namespace=k8s.io", "images", "import", "-"]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as ctr,
        tarfile.open(fileobj=ctr.stdin, mode="w|") as archive,
    ):
        for layer, digest in zip(layers, digests, strict=True):
            archive.add(layer, digest)
        for name, document in documents.items():
            data, member = json.dumps(document).encode(), tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    assert ctr.returncode == 0, f"containerd refused the image {names[0]}"


def pack(folder: Path, layer: Path) -> Path:
    subprocess.run(["tar", "--create", "--numeric-owner", "--file", layer, "-C", folder, "."], check=True)
    return layer


def load_busybox() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary, "root")
        for folder in ("bin", "etc", "tmp"):
            (root / folder).mkdir(parents=True)
        (root / "tmp").chmod(0o1777)
        (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
        busybox = shutil.copy(debian_program("busybox"), root / "bin")
        for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
            (root / "bin" / name).symlink_to("busybox")
        layer = pack(root, Path(temporary, "layer.tar"))
        load([BUSYBOX, CRASHING, ENDLESS, UNHEALTHY, PAUSE], [layer], {"Env": ["PATH=/bin"], "Cmd": _IDLE})
