"""Local ports that lead to pods."""

from dataclasses import dataclass

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, slots=True)
class DeclaredPort:
    number: int
    name: str = ""
    protocol: str = "TCP"


@dataclass(frozen=True, slots=True)
class PortForward:
    local_port: int
    kind: str
    name: str
    port: int
    """The Service's port, or else the container's."""
    pod: str
    """The pod that was chosen last."""
    error: str = ""
    """Why the last connection failed."""

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.local_port}"
