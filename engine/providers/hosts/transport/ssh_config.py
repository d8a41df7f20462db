"""The settings of `~/.ssh/config` that asyncssh leaves to its caller. Every call blocks."""

import getpass
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asyncssh.config import SSHClientConfig

from engine.model.errors import StackdeckError
from engine.providers.hosts.target import ACCEPT_NEW, HostTarget

ACCEPT_CHANGED = "no"
"""OpenSSH's policy of that name: a new key is stored, and a changed one is accepted."""

_POLICIES: dict[str, bool | str] = {
    **dict.fromkeys(("yes", "true", "ask"), True),
    **dict.fromkeys(("no", "false", "off"), ACCEPT_CHANGED),
    ACCEPT_NEW: ACCEPT_NEW,
}
_USERS_FILES = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2")
_SYSTEMS_FILES = ("/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2")


class _Config(SSHClientConfig):
    _handlers = SSHClientConfig._handlers | {
        "stricthostkeychecking": ("StrictHostKeyChecking", SSHClientConfig._set_string),
        "hashknownhosts": ("HashKnownHosts", SSHClientConfig._set_bool),
    }
    _percent_expand = SSHClientConfig._percent_expand | {"UserKnownHostsFile"}


@dataclass(frozen=True, slots=True)
class HostKeySettings:
    policy: bool | str
    """A value of the option `host-key-check`, or ACCEPT_CHANGED."""
    users_files: list[Path]
    """New keys are added to the first of these files."""
    systems_files: list[Path]
    hashes_names: bool


def host_key_settings(target: HostTarget) -> HostKeySettings:
    """Read the host key settings. As in Bolt, `host-key-check` overrides StrictHostKeyChecking."""
    place = target.option("host"), target.option("user", ()), target.option("port", ())
    config = _load(*place) if target.option("load-config", True) else {}
    checking = config.get("StrictHostKeyChecking") or "ask"
    if checking.lower() not in _POLICIES:
        raise ValueError(f"StrictHostKeyChecking is {checking}, and must be yes, no, ask or accept-new")
    users, systems = (
        [Path(each).expanduser() for each in config.get(name, usual)]
        for name, usual in (("UserKnownHostsFile", _USERS_FILES), ("GlobalKnownHostsFile", _SYSTEMS_FILES))
    )
    policy = target.option("host-key-check", _POLICIES[checking.lower()])
    return HostKeySettings(policy, users, systems, config.get("HashKnownHosts", False))


def is_alias(name: str) -> bool:
    """Whether the config has settings for this host that it doesn't have for every host."""
    try:
        own, usual = (_load(each, (), (), config_type=_Unexpanded) for each in (name, "no such host"))
    except (OSError, ValueError) as error:
        raise StackdeckError(f"can't read the SSH config: {error}") from None
    return bool(own != usual)


class _Unexpanded(_Config):
    _handlers = _Config._handlers | {"hostname": ("Hostname", SSHClientConfig._set_string)}
    _percent_expand: set[str] = set()  # noqa: RUF012


def _load(host: str, user: Any, port: Any, config_type: type[_Config] = _Config) -> Any:
    path = Path("~/.ssh/config").expanduser()
    paths = [path] if path.is_file() else []
    # A `Match final` block counts only in a second pass, which sees what the first has set.
    first = config_type.load(None, paths, False, False, False, getpass.getuser(), user, host, port)
    if first.has_match_final():
        first = config_type.load(first, paths, False, False, True, getpass.getuser(), user, host, port)
    return first.get_options(False)
