"""Messages for the user: errors, warnings, and what a program prints."""

import enum
from dataclasses import dataclass

from engine.model.urn import Urn


@dataclass(frozen=True, slots=True)
class Location:
    """A place in one of the user's files. The path is relative to the project where it lies inside it."""

    path: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True, slots=True)
class Frame:
    """One of the user's own lines on the way to an error."""

    location: Location
    code: str
    function: str = ""


class Severity(enum.StrEnum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    severity: Severity
    message: str
    hint: str = ""
    urn: Urn | None = None
    location: Location | None = None
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
    missing_config: str | None = None
    """A required config key that is not set, so that a front end can ask the user for it."""
    missing_config_is_secret: bool = False

    @property
    def is_error(self) -> bool:
        return self.severity is Severity.ERROR

    @property
    def headline(self) -> str:
        """`Deployment "web" (__main__.py:14): unknown field spec.replica`."""
        if self.urn and self.location:
            return f"{self.urn.label} ({self.location}): {self.message}"
        subject = self.urn.label if self.urn else self.location
        return f"{subject}: {self.message}" if subject else self.message
