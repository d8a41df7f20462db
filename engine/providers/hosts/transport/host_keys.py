"""Verifies a server's SSH host key."""

import base64
import hmac
import os
from typing import Any

import asyncssh

from engine.providers.hosts.target import ACCEPT_NEW
from engine.providers.hosts.transport.errors import HostKeyError
from engine.providers.hosts.transport.ssh_config import ACCEPT_CHANGED, HostKeySettings


class HostKeyVerifier(asyncssh.SSHClient):
    """Verifies the host key for one connection attempt. The constructor blocks."""

    def __init__(self, settings: HostKeySettings, given: str, *, has_password: bool) -> None:
        """If `given` has keys, only those are accepted."""
        self.offered: asyncssh.SSHKey | None = None
        self._settings = settings
        self._policy = settings.policy
        self._has_password = has_password
        self._is_given = bool(given)
        self._is_known = False
        self._pattern = ""
        files = [*settings.users_files, *settings.systems_files]
        text = "\n".join(each.read_text(errors="replace") for each in files if each.is_file())
        self._known = asyncssh.import_known_hosts("")
        for line in (f"* {each}" for each in given.strip().splitlines()) if given else text.splitlines():
            # Like OpenSSH, skip a line that can't be parsed.
            try:
                self._known.load(line)
            except ValueError:
                continue

    def known_keys(self, host: str, address: str, port: int | None) -> Any:
        self._pattern = f"[{host}]:{port}" if port else host
        # As in OpenSSH, match only the name: the IP address may have belonged to another server.
        found = self._known.match(host, "", port)
        self._is_known = any(found)
        return found

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        """Decide whether to accept a key. asyncssh calls this only for a key that is not known."""
        self.offered = key
        if self._is_given or isinstance(self._policy, bool):
            return not self._is_given and self._policy is False
        if self._is_known:
            # OpenSSH too sends no password to a host whose key has changed.
            return self._policy == ACCEPT_CHANGED and not self._has_password
        return self._store(key) or self._policy == ACCEPT_CHANGED

    def _store(self, key: asyncssh.SSHKey) -> bool:
        if not self._settings.users_files:
            return False
        path = self._settings.users_files[0]
        name = _hashed(self._pattern) if self._settings.hashes_names else self._pattern
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with path.open("a+b") as file:
                file.seek(max(0, file.tell() - 1))
                gap = b"" if file.read(1) in (b"", b"\n") else b"\n"
                file.write(gap + f"{name} ".encode() + key.export_public_key())
        except OSError:
            return False
        return True

    @property
    def has_known_keys(self) -> bool:
        return self._is_given or self._is_known

    def refusal(self, name: str) -> HostKeyError:
        shown = f" Its fingerprint is {self.offered.get_fingerprint()}." if self.offered else ""
        if self._is_given:
            return HostKeyError(f"{name} doesn't have the key that its option host-key gives.{shown}")
        if self._is_known:
            return HostKeyError(
                f"the host key of {name} has changed, which may be a man-in-the-middle attack.{shown}",
                hint=f"If the change is expected, run: ssh-keygen -R '{self._pattern}'",
            )
        if self._policy == ACCEPT_NEW:
            place = next(iter(self._settings.users_files), "a file: UserKnownHostsFile is none")
            return HostKeyError(f"the host key of {name} can't be added to {place}")
        return HostKeyError(
            f"the host key of {name} is not known.{shown}",
            hint=f"Give it as the option host-key, or pin the first one with `host-key-check: {ACCEPT_NEW}`.",
        )


def _hashed(name: str) -> str:
    """Hash a hostname as OpenSSH does with HashKnownHosts."""
    salt = os.urandom(20)
    parts = salt, hmac.digest(salt, name.encode(), "sha1")
    return "|".join(["", "1", *(base64.b64encode(each).decode() for each in parts)])
