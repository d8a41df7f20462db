"""The common type aliases of puppetlabs-stdlib, for a project that doesn't have that module."""

import ipaddress
import re

from engine.providers.hosts.puppet.datatypes import Test


def _matching(pattern: str) -> Test:
    return lambda value: isinstance(value, str) and bool(re.fullmatch(pattern, value, re.A))


def _between(low: int, high: int) -> Test:
    return lambda value: type(value) is int and low <= value <= high


def _address(*versions: int, has_prefix: bool | None = None) -> Test:
    def test(value: object) -> bool:
        try:
            is_address = isinstance(value, str) and ipaddress.ip_interface(value).version in versions
        except ValueError:
            return False
        return is_address and has_prefix in (None, "/" in str(value))

    return test


_LABEL = r"[a-zA-Z0-9]++(?:-++[a-zA-Z0-9]++)*+"
_FQDN = _matching(rf"{_LABEL}(?:\.{_LABEL})*+")
_PLAIN_ADDRESS = _address(4, 6, has_prefix=False)
STDLIB_TYPES: dict[str, Test] = {
    "Stdlib::Absolutepath": _matching(r"(?:/|[a-zA-Z]:[\\/]|\\\\)[^\n\0]*"),
    "Stdlib::Unixpath": _matching(r"/[^\n\0]*"),
    "Stdlib::Base64": _matching(r"[a-zA-Z0-9/+]+={0,2}"),
    "Stdlib::Ensure::File": _matching("present|file|directory|link|absent"),
    "Stdlib::Ensure::Package": _matching(".+"),
    "Stdlib::Ensure::Service": _matching("running|stopped"),
    "Stdlib::Filemode": _matching(r"[0-7]{1,4}|(?:[ugoa]*(?:[-+=][rwxXstugo]*)++,?)++"),
    "Stdlib::Fqdn": _FQDN,
    "Stdlib::Host": lambda value: _FQDN(value) or _PLAIN_ADDRESS(value),
    "Stdlib::HTTPSUrl": _matching("(?i)https://.*"),
    "Stdlib::HTTPUrl": _matching("(?i)https?://.*"),
    "Stdlib::IP::Address": _address(4, 6),
    "Stdlib::IP::Address::Nosubnet": _PLAIN_ADDRESS,
    "Stdlib::IP::Address::V4": _address(4),
    "Stdlib::IP::Address::V4::CIDR": _address(4, has_prefix=True),
    "Stdlib::IP::Address::V4::Nosubnet": _address(4, has_prefix=False),
    "Stdlib::IP::Address::V6": _address(6),
    "Stdlib::Port": _between(0, 65535),
    "Stdlib::Port::Privileged": _between(1, 1023),
    "Stdlib::Port::Unprivileged": _between(1024, 65535),
    "Stdlib::Yes_no": _matching("(?i)yes|no"),
}
