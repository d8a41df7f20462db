"""Finds the external programs that Stackdeck runs, and installs them on first use.

Each package has a prefix of its own, which counts only once it holds a marker file. The marker is written
last and under a lock, so an install that was cut short, or is under way elsewhere, is never used.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.support.files import exclusive
from engine.support.guard import Guard
from engine.support.home import stackdeck_home

Progress = Callable[[str, int, int | None], None]
"""Takes a label, how much is done, and the total (None for a stage with no measure)."""


@dataclass(frozen=True, slots=True)
class CondaPackage:
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


CHANNEL = "conda-forge"
KUBERNETES_VERSION = "1.34.3"
TOOLS = {
    "etcd": CondaPackage("etcd", "3.4.16"),
    "kube-apiserver": CondaPackage("kubernetes-server", KUBERNETES_VERSION),
    "kube-controller-manager": CondaPackage("kubernetes-server", KUBERNETES_VERSION),
    "kubectl": CondaPackage("kubernetes-client", KUBERNETES_VERSION),
    "helm": CondaPackage("kubernetes-helm", "3.19.0"),
}


def no_progress(label: str, done: int, total: int | None) -> None:
    """The `Progress` of a caller that shows none."""


def find_tool(name: str, progress: Progress | None = None) -> Path:
    """The program `name`: from the folder STACKDECK_TOOLS if it is there, else from a pinned package."""
    if folder := os.environ.get("STACKDECK_TOOLS"):
        chosen = Path(folder).expanduser().absolute() / name
        if chosen.is_file():
            if not os.access(chosen, os.X_OK):
                raise StackdeckError(f"{chosen} is not executable", hint="Run `chmod +x` on it.")
            return chosen
    return _installed(name, stackdeck_home() / "tools", progress or no_progress)


def find_user_tool(name: str, progress: Progress | None = None) -> Path:
    """Like `find_tool`, but prefers a program on PATH to installing one."""
    path = os.pathsep.join(filter(None, map(os.environ.get, ("STACKDECK_TOOLS", "PATH"))))
    found = shutil.which(name, path=path)
    return Path(found).absolute() if found else find_tool(name, progress)


def install_tools(folder: Path, progress: Progress | None = None, names: Sequence[str] = ()) -> None:
    """Install `names`, or all tools, into a self-contained `folder` for use as STACKDECK_TOOLS."""
    folder = folder.absolute()
    for name in names or TOOLS:
        target = _installed(name, folder / ".packages", progress or no_progress).relative_to(folder)
        link = folder / name
        if not link.is_symlink() or link.readlink() != target:
            draft = folder / f".{name}.{os.getpid()}"
            draft.symlink_to(target)
            draft.replace(link)


def _installed(name: str, root: Path, progress: Progress) -> Path:
    return install_package(TOOLS[name], root, progress, name) / "bin" / name


def install_package(
    package: CondaPackage, root: Path, progress: Progress = no_progress, program: str = ""
) -> Path:
    """Install a package if needed, and return its prefix. It is reinstalled if `program` is missing from it."""
    prefix = root / f"{package.name}-{package.version}"
    marker = prefix / ".complete"

    def is_complete() -> bool:
        return marker.exists() and (not program or (prefix / "bin" / program).exists())

    if is_complete():
        return prefix
    progress(f"Installing {package}", 0, None)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with exclusive(root / ".lock", wait_forever=True) as lock:
            if not is_complete():
                marker.unlink(missing_ok=True)
                _install(package, program or package.name, prefix, lock, progress)
                marker.touch()
    except OSError as error:
        raise StackdeckError(
            f"can't install {package} in {root}: {error.strerror or error}",
            hint="Make room there, or set STACKDECK_HOME to a folder that you can write to.",
        ) from error
    return prefix


def _install(package: CondaPackage, name: str, prefix: Path, lock: int, progress: Progress) -> None:
    """Runs rattler in a child: its threads can't be cancelled, and abort an interpreter that exits first.

    The child shares the lock, so it keeps other installs out until its guard has killed it.
    """
    cache = prefix.with_name(".cache")
    for leftover in (prefix, cache):
        shutil.rmtree(leftover, ignore_errors=True)
    arguments = [CHANNEL, f"{package.name} =={package.version}", str(prefix), str(cache)]
    report = {}
    with (
        Guard.of_tree() as guard,
        subprocess.Popen(
            [sys.executable, "-P", "-c", _DOWNLOADER, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock],
        ) as child,
    ):
        guard.watch(child.pid)
        try:
            for line in child.stdout or ():
                report = json.loads(line)
                if "done" in report:
                    progress(f"Downloading {package}", report["done"], report["total"] or None)
            child.wait()
        finally:
            child.kill()
            child.wait()
            guard.dismiss()
            # The prefix holds hard links or copies, and a pinned package is never needed twice.
            shutil.rmtree(cache, ignore_errors=True)

    by_hand = f"put your own {name} in a folder, and name that folder in STACKDECK_TOOLS"
    if "unsupported" in report:
        raise StackdeckError(
            f"{CHANNEL} has no {package} for this platform ({report['unsupported']})",
            hint=f"To go on, {by_hand}.",
        )
    if not report.get("installed"):
        cause = report.get("error") or f"the installer exited with code {child.returncode}"
        raise StackdeckError(
            f"can't download {package} from {CHANNEL}: {cause}",
            hint=f"Check the network and try again. To work offline, {by_hand}.",
        )


_DOWNLOADER = (
    "import asyncio, sys, engine.support.tools; asyncio.run(engine.support.tools._download(*sys.argv[1:]))"
)


async def _download(channel: str, spec: str, prefix: str, cache: str) -> None:
    """The child's side of `_install`. It prints a line of JSON for each percent, and one for the outcome."""
    import rattler
    from rattler.exceptions import SolverError

    def send(**report: object) -> None:
        # One write for each line, as rattler calls from several threads.
        os.write(sys.stdout.fileno(), f"{json.dumps(report)}\n".encode())

    # Downloads run in parallel, and are identified by the token returned when each starts.
    received: dict[int, int] = {}

    class Reporter(rattler.InstallerReporter):
        reported = 0

        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            received[download_idx] = progress
            if (done := sum(received.values())) - self.reported >= size / 100:
                self.reported = done
                send(done=min(done, size), total=size)

    try:
        records = await rattler.solve(
            [channel],
            [spec],
            gateway=rattler.Gateway(cache_dir=Path(cache, "repodata")),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records)
        reporter = Reporter()  # type: ignore[abstract]  # The other methods are meant to do nothing.
        await rattler.install(records, prefix, cache_dir=Path(cache, "packages"), reporter=reporter)
    except SolverError:
        send(unsupported=str(rattler.Subdir.current()))
    except Exception as error:
        # rattler's exceptions have no base class of their own.
        send(error=str(error).strip().partition("\n")[0] or repr(error))
    else:
        send(installed=True, done=size, total=size)
