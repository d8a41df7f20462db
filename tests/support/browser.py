"""Chromium, which Playwright drives. `python -m tests.support.browser` installs Debian's, if root can."""

import os
import shutil
import subprocess

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
MISSING = "needs chromium on PATH; as root on Debian, `make browser` installs it"


def find_chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser")


def install() -> None:
    if find_chromium():
        return
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        print(f"The browser's tests will be skipped: each {MISSING}.")
        return
    apt = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    # One unreachable source fails `update`, though the lists may still have Chromium.
    for arguments in ["update"], ["install", "-y", "--no-install-recommends", "chromium"]:
        subprocess.run(
            [*apt, *arguments], env=environment, stdout=subprocess.DEVNULL, check=arguments[0] == "install"
        )


if __name__ == "__main__":
    install()
