"""A host and its connection options, which have Bolt's names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from engine.model.errors import StackdeckError
from engine.model.spelling import did_you_mean
from engine.model.values import UNKNOWN, Props, Secret, Value, conceal, has_unknown, reveal

SSH, LOCAL = "ssh", "local"
ACCEPT_NEW = "accept-new"

# Options that every transport takes. They apply to a job, and have no effect on the login.
JOB_OPTIONS: dict[str, Any] = {
    "cleanup": bool,
    "interpreters": dict,
    "run-as": str,
    "run-as-command": list,
    "sudo-executable": str,
    "sudo-password": str,
    "tmpdir": str,
}
_OPTIONS: dict[str, dict[str, Any]] = {
    LOCAL: JOB_OPTIONS,
    SSH: JOB_OPTIONS
    | {
        "connect-timeout": int | float,
        "host": str,
        "host-key": str,
        "host-key-check": bool | str,
        "load-config": bool,
        "password": str,
        "port": int,
        "private-key": str | dict,
        "proxyjump": str,
        "user": str,
    },
}
# Bolt options that are ignored, each with the values that match Stackdeck's behaviour. None allows any value.
_WITHOUT_EFFECT: dict[str, tuple[Value, ...] | None] = {
    "batch-mode": (True,),
    "bundled-ruby": None,
    "disconnect-timeout": None,
    "extensions": None,
    "login-shell": ("sh", "bash", "zsh", "dash", "ksh"),
    "native-ssh": (False,),
    "tty": (False,),
}
_CREDENTIALS = ("password", "sudo-password")


@dataclass(frozen=True)
class HostTarget:
    name: str
    transport: str = SSH
    options: Props = field(default_factory=dict)
    """The transport's options. Credentials are secret. In a preview, any value may be unknown."""
    vars: Props = field(default_factory=dict)
    facts: Props = field(default_factory=dict)
    features: frozenset[str] = frozenset()
    uri: str = ""

    def __str__(self) -> str:
        return self.name

    def option(self, name: str, default: Any = None) -> Any:
        return reveal(self.options.get(name, default))

    @property
    def is_known(self) -> bool:
        return not has_unknown(self.options)


def make_target(name: str, uri: str, config: Mapping[str, Any], **data: Any) -> HostTarget:
    """Build a target. `config` has a transport and options by transport, as in an inventory; the URI overrides it."""
    transport, from_uri = _parse(uri) if uri else ("", {})
    transport = transport or config.get("transport") or (LOCAL if uri == "localhost" else SSH)
    if transport not in _OPTIONS:
        raise StackdeckError(f"{name}: the transport {transport} is not supported", hint="Use ssh or local.")
    options = {**(config.get(transport) or {}), **(from_uri if transport == SSH else {})}
    options = {
        key: _checked(name, transport, key, each) for key, each in options.items() if _has_effect(key, each)
    }
    if transport == SSH and not options.get("host"):
        raise StackdeckError(f"{name} has no address", hint="Give it a uri, or a host among its ssh options.")
    return HostTarget(name, transport, options, uri=uri, **data)


def options_for(transport: str, options: Props) -> Props:
    """Keep only the options that the transport accepts."""
    return {key: each for key, each in options.items() if key in _OPTIONS[transport]}


def without_password(uri: str) -> str:
    """Remove the password from a URI, so that it can be shown as a name."""
    login, at, place = uri.rpartition("@")
    scheme, slashes, login = login.rpartition("://")
    return f"{scheme}{slashes}{login.partition(':')[0]}{at}{place}"


def _parse(uri: str) -> tuple[str, Props]:
    try:
        parts = urlsplit(uri if "://" in uri else f"//{uri}")
        user, password = (unquote(each) if each else None for each in (parts.username, parts.password))
        found = {"host": parts.hostname, "port": parts.port, "user": user, "password": password}
        if parts.path.strip("/") or parts.query or parts.fragment or any(each.isspace() for each in uri):
            raise ValueError(uri)
    except ValueError:
        raise StackdeckError(
            f"{without_password(uri)!r} is neither in the inventory nor an address",
            hint="Write it like web1.example.com, admin@192.0.2.7:2222 or ssh://[2001:db8::7].",
        ) from None
    return parts.scheme, {key: value for key, value in found.items() if value}


def _has_effect(key: str, value: Value) -> bool:
    harmless = _WITHOUT_EFFECT.get(key, ())
    return value is not None and harmless is not None and value not in harmless


def _checked(name: str, transport: str, key: str, value: Any) -> Any:
    known, plain = _OPTIONS[transport], reveal(value)
    if key not in known:
        raise StackdeckError(
            f"{name}: the {transport} option {key} is not supported",
            hint=did_you_mean(str(key), known) or f"The options are: {', '.join(sorted(known))}.",
        )
    if plain is UNKNOWN:
        return value
    is_valid = isinstance(plain, known[key]) and (not isinstance(plain, bool) or issubclass(bool, known[key]))
    match key:
        case "port":
            is_valid = is_valid and 0 < plain < 65536
        case "host-key-check":
            is_valid = plain in (True, False, ACCEPT_NEW)
        case "private-key" if isinstance(plain, dict):
            is_valid = plain.keys() == {"key-data"}
        case "run-as-command":
            is_valid = is_valid and bool(plain) and all(isinstance(each, str) for each in plain)
    if not is_valid:
        raise StackdeckError(f"{name}: the {transport} option {key} has an invalid value")
    return _concealed(key, value)


def with_credentials_concealed(options: Value) -> Value:
    return (
        {key: _concealed(key, each) for key, each in options.items()}
        if isinstance(options, dict)
        else options
    )


def _concealed(key: str, value: Value) -> Value:
    if key == "private-key" and isinstance(plain := reveal(value), dict):
        return {name: Secret(each) for name, each in plain.items()}
    return conceal(value) if key in _CREDENTIALS and value is not None else value
