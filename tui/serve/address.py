"""Where the server listens, and the URL by which browsers reach it."""

import ipaddress
import re
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from engine.model.errors import StackdeckError

_URL = re.compile(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Site:
    """The server as browsers see it."""

    scheme: str
    hosts: tuple[str, ...]
    """The accepted values of the Host header. The first is the one in links."""

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.hosts[0]}"

    @property
    def is_secure(self) -> bool:
        return self.scheme == "https"


@dataclass(frozen=True, slots=True)
class Address:
    """Making one checks that nothing would cross a network unencrypted."""

    host: str
    port: int
    has_tls: bool = False
    behind_proxy: bool = False
    public_url: str = ""

    def __post_init__(self) -> None:
        if not (self._ip.is_loopback or self.has_tls or self.behind_proxy):
            raise StackdeckError(
                f"{self.host} is not a loopback address, so it needs TLS",
                hint="Add --tls-cert and --tls-key, or --behind-proxy and --public-url.",
            )
        if not self.public_url and (self.behind_proxy or self._ip.is_unspecified):
            what = "--behind-proxy" if self.behind_proxy else f"--host {self.host}"
            raise StackdeckError(f"{what} needs --public-url", hint="Give the URL that browsers will open.")
        if self.public_url and not self.site(self.port).is_secure:
            raise StackdeckError("--public-url must start with https://")
        if self.public_url and not (self.has_tls or self.behind_proxy):
            raise StackdeckError("--public-url needs --tls-cert and --tls-key, or --behind-proxy")

    @property
    def _ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        try:
            return ipaddress.ip_address("127.0.0.1" if self.host == "localhost" else self.host)
        except ValueError:
            raise StackdeckError(
                "--host must be an IP address", hint="A host name goes in --public-url."
            ) from None

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if self._ip.version == 6 else socket.AF_INET
        try:
            return socket.create_server((str(self._ip), self.port), family=family)
        except OSError as error:
            raise StackdeckError(
                f"can't listen on port {self.port} of {self.host}: {str(error.strerror).partition(' (')[0]}",
                hint="Choose another with --port or --host. Port 0 takes a free one.",
            ) from None

    def site(self, port: int) -> Site:
        """`port` is the one that the server listens on."""
        if self.public_url:
            found = _URL.fullmatch(self.public_url.lower())
            if not found or int(found[3] or 0) > 65535:
                raise StackdeckError("--public-url must be https://HOST or https://HOST:PORT, with no path")
            scheme, names = found[1], [found[2]]
            port = int(found[3] or _DEFAULT_PORTS[scheme])
        else:
            scheme = "https" if self.has_tls else "http"
            names = [f"[{self._ip}]" if self._ip.version == 6 else str(self._ip)]
            if self._ip.is_loopback:
                names.insert(0 if self.host == "localhost" else 1, "localhost")
        suffix = "" if port == _DEFAULT_PORTS[scheme] else f":{port}"
        return Site(scheme, tuple(name + suffix for name in names))


def load_tls(certificate: Path | None, key: Path | None) -> ssl.SSLContext | None:
    if not certificate and not key:
        return None
    if not (certificate and key):
        raise StackdeckError("give both --tls-cert and --tls-key")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError:
        raise StackdeckError(
            f"{certificate} and {key} are not a certificate and its key",
            hint="Both must be readable PEM files, and the key must not be encrypted.",
        ) from None
    return context
