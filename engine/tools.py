"""Finds the external programs that Stackdeck runs, and installs them on first use.

Each package has a prefix of its own, which counts only once it holds a marker file. The marker is written
last and under a lock, so an install that was cut short, or is under way elsewhere, is never used.
"""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from engine.home import stackdeck_home
from engine.model.errors import StackdeckError

Progress = Callable[[str, int, int | None], None]
"""Takes a label, how much is done, and the total (None for a stage with no measure), on any thread."""


@dataclass(frozen=True, slots=True)
class Package:
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


CHANNEL = "conda-forge"
KUBERNETES_VERSION = "1.34.3"
TOOLS = {
    "etcd": Package("etcd", "3.4.16"),
    "kube-apiserver": Package("kubernetes-server", KUBERNETES_VERSION),
    "kube-controller-manager": Package("kubernetes-server", KUBERNETES_VERSION),
    "kubectl": Package("kubernetes-client", KUBERNETES_VERSION),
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


def install_tools(folder: Path, progress: Progress | None = None) -> None:
    """Make `folder` usable as STACKDECK_TOOLS. It depends on nothing outside it."""
    folder = folder.absolute()
    for name in TOOLS:
        target = _installed(name, folder / ".packages", progress or no_progress).relative_to(folder)
        link = folder / name
        if not link.is_symlink() or link.readlink() != target:
            draft = folder / f".{name}.{os.getpid()}"
            draft.symlink_to(target)
            draft.replace(link)


def _installed(name: str, root: Path, progress: Progress) -> Path:
    package = TOOLS[name]
    prefix = root / f"{package.name}-{package.version}"
    program, marker = prefix / "bin" / name, prefix / ".complete"
    if marker.exists() and program.exists():
        return program
    progress(f"Installing {package}", 0, None)
    try:
        root.mkdir(parents=True, exist_ok=True)
        with (root / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (marker.exists() and program.exists()):
                marker.unlink(missing_ok=True)
                _install(name, prefix, root / ".cache", progress)
                marker.touch()
    except OSError as error:
        raise StackdeckError(
            f"can't install {package} in {root}: {error.strerror or error}",
            hint="Make room there, or set STACKDECK_HOME to a folder that you can write to.",
        ) from error
    return program


def _install(name: str, prefix: Path, cache: Path, progress: Progress) -> None:
    import asyncio

    for leftover in (prefix, cache):
        shutil.rmtree(leftover, ignore_errors=True)
    # A loop on a thread of its own works whether or not the caller's thread is running one.
    loop = asyncio.new_event_loop()
    task = loop.create_task(_download(name, prefix, cache, progress))
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(loop.run_until_complete, task).result()
            finally:
                # After Ctrl+C, don't wait for the rest of the download.
                loop.call_soon_threadsafe(task.cancel)
    finally:
        loop.close()
        # The prefix holds hard links or copies, and a pinned package is never needed twice.
        shutil.rmtree(cache, ignore_errors=True)


async def _download(name: str, prefix: Path, cache: Path, progress: Progress) -> None:
    import rattler
    from rattler import exceptions

    package = TOOLS[name]
    by_hand = f"put your own {name} in a folder, and name that folder in STACKDECK_TOOLS"
    # Downloads run side by side, so they are told apart by the token that each is given at its start.
    received: dict[int, int] = {}

    class Reporter(rattler.InstallerReporter):
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            received[download_idx] = progress
            report(sum(received.values()))

    def report(done: int) -> None:
        progress(f"Downloading {package}", min(done, size), size or None)

    try:
        records = await rattler.solve(
            [CHANNEL],
            [f"{package.name} =={package.version}"],
            gateway=rattler.Gateway(cache_dir=cache / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        size = sum(record.size or 0 for record in records)
        await rattler.install(
            records, prefix, cache_dir=cache / "packages", show_progress=False, reporter=Reporter()
        )
        report(size)
    except exceptions.SolverError as error:
        raise StackdeckError(
            f"{CHANNEL} has no {package} for this platform ({rattler.Subdir.current()})",
            hint=f"To go on, {by_hand}.",
        ) from error
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        raise StackdeckError(
            f"can't download {package} from {CHANNEL}: {str(error).strip().splitlines()[0]}",
            hint=f"Check the network and try again. To work offline, {by_hand}.",
        ) from error


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        print("usage: python -m engine.tools FOLDER", file=sys.stderr)
        return 2

    def announce(label: str, done: int, total: int | None) -> None:
        if total is None:
            print(label, file=sys.stderr)

    try:
        install_tools(Path(arguments[0]), announce)
    except StackdeckError as error:
        print(f"error: {error}\n  {error.diagnostic.hint}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
