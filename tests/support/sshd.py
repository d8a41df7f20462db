"""Real OpenSSH servers on loopback ports. OpenSSH comes from conda-forge, once, under .tools/.

Usage: python -m tests.support.sshd. Every server is this machine, with a home folder of its own.
"""

import getpass
import os
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from ephemeral_port_reserve import reserve

from engine.support.tools import CondaPackage, install_package
from tests.support.peer import FOLDER
from tests.support.processes import kill

OPENSSH = CondaPackage("openssh", "10.5p1")
USER = getpass.getuser() if os.geteuid() else "tester"

# Like sudo, it prompts on standard error and reads one line. It changes only the name that `whoami` gives.
SUDO = """#!/bin/sh
printf '%s\\n' "sudo $*" >> "${HOME:?}/calls"
while :; do case $1 in -p) prompt=$2; shift;; -u) user=$2; shift;; -n) silent=1;; -*) ;; *) break;; esac; shift; done
if [ -f "$HOME/sudo-password" ]; then
  [ -z "$silent" ] || { echo "sudo: a password is required" >&2; exit 1; }
  while printf %s "$prompt" >&2; IFS= read -r given || exit 1; [ "$given" != "$(cat "$HOME/sudo-password")" ]; do
    echo "Sorry, try again." >&2
  done
fi
BECAME=$user exec "$@"
"""
WHOAMI = '#!/bin/sh\necho "${BECAME:-$(id -un)}"\n'
# They could change this machine, so a server has them only as a test has written them.
GUARDED = (
    *("apt-get", "dnf", "systemctl", "swapon", "swapoff", "mkswap", "curl", "wget"),
    *("useradd", "usermod", "userdel", "groupadd", "groupmod", "groupdel", "chpasswd"),
)


def program(name: str) -> Path:
    prefix = FOLDER / f"{OPENSSH.name}-{OPENSSH.version}"
    assert (prefix / ".complete").exists(), f"{FOLDER} lacks {OPENSSH}. Run: python -m {__name__}"
    return prefix / "bin" / name


def make_key(path: Path) -> str:
    """Gives the public half."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text().strip()


class Server:
    """A job there starts in `home`, which is its HOME, and finds what is in `home/bin` first."""

    def __init__(self, folder: Path, client_key: Path) -> None:
        self.home = folder / "home"
        self.client_key = client_key
        self.port = reserve()
        self._folder = folder
        self._process = None
        (self.home / "bin").mkdir(parents=True)
        (self.home / "tmp").mkdir()
        self.new_host_key()
        self.command("sudo", SUDO)
        self.command("whoami", WHOAMI)
        for name in GUARDED:
            self.command(name, f'#!/bin/sh\necho "{name} is not for tests" >&2; exit 99\n')

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    @property
    def options(self) -> dict:
        """All the ssh options that it takes to log in."""
        return {
            "host": "127.0.0.1",
            "port": self.port,
            "user": USER,
            "private-key": str(self.client_key),
            "host-key": self.host_key,
            "tmpdir": str(self.home / "tmp"),
        }

    def new_host_key(self) -> None:
        self.host_key = make_key(self._folder / "host_key")

    def command(self, name: str, script: str) -> None:
        (self.home / "bin" / name).write_text(script)
        (self.home / "bin" / name).chmod(0o755)

    def record(self, name: str, then: str = "") -> None:
        """A command that adds its arguments to `calls`, and then runs that shell code."""
        # An `exec` resource runs without HOME.
        home = f"export HOME={shlex.quote(str(self.home))}"
        note = f'printf \'%s\\n\' "{name} $*" >> "$HOME/calls" || exit 99'
        self.command(name, f"#!/bin/sh\n{home}\n{note}\n{then}\n")

    def calls(self) -> list[str]:
        """Since it was last asked."""
        file = self.home / "calls"
        lines = file.read_text().splitlines() if file.exists() else []
        file.unlink(missing_ok=True)
        return lines

    @property
    def logins(self) -> int:
        return (self._folder / "log").read_text().count("Accepted ")

    def start(self, **more) -> "Server":
        path = f"{self.home}/bin:/usr/bin:/bin"
        settings = {
            "ListenAddress": self.address,
            "HostKey": self._folder / "host_key",
            "AuthorizedKeysFile": self.client_key.with_suffix(".pub"),
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "PermitUserRC": "no",
            "PerSourcePenalties": "no",
            "MaxStartups": "100",
            "SetEnv": f"HOME={self.home} PATH={path}",
            # A real user's job would start in their real home.
            "ForceCommand": f'cd; PATH={path} exec sh -c "$SSH_ORIGINAL_COMMAND"' if os.geteuid() else "none",
            **more,
        }
        (self._folder / "config").write_text("".join(f"{key} {each}\n" for key, each in settings.items()))
        log = self._folder / "log"
        log.write_text("")
        self._process = subprocess.Popen(
            [*_unprivileged(self._folder), program("sshd"), "-D", "-f", self._folder / "config", "-E", log]
        )
        while "Server listening" not in log.read_text():
            assert self._process.poll() is None, log.read_text()
            time.sleep(0.01)
        return self

    def cut(self) -> None:
        """Ends its connections, and what they run."""
        with suppress(psutil.NoSuchProcess):
            kill(psutil.Process(self._process.pid).children(recursive=True))

    def stop(self) -> None:
        if self._process:
            self.cut()
            self._process.kill()
            self._process.wait()
            self._process = None


def _unprivileged(folder: Path) -> list[str]:
    """As root, sshd would need an account and a folder of the system's. So it runs as a user that only it sees."""
    if os.geteuid():
        return []
    (folder / "passwd").write_text(f"{USER}:x:1000:1000::{folder}/home:/bin/sh\n")
    script = 'mount --bind "$0" /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$@"'
    return ["unshare", "--mount", "sh", "-c", script, folder / "passwd"]


@pytest.fixture
def servers(tmp_path):
    """Gives a function that makes a server, and starts it unless told not to."""
    made = []
    make_key(key := tmp_path / "keys/client")

    def server(*, started: bool = True) -> Server:
        made.append(Server(tmp_path / f"server{len(made)}", key))
        return made[-1].start() if started else made[-1]

    yield server
    for each in made:
        each.stop()


if __name__ == "__main__":
    install_package(OPENSSH, FOLDER, lambda label, _, total: total or print(label, file=sys.stderr))
