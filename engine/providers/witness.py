"""What a provider has to say beside its answers. Any of its methods may call `witness()`, in any thread."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from engine.model.diagnostic import Severity
from engine.model.values import Value


class Witness:
    """The engine's knows which resource is being worked on. This one forgets what it hears."""

    @property
    def is_preview(self) -> bool:
        return False

    def read(self, sources: Mapping[str, str]) -> None:
        """Absolute paths and their digests. A save of one brings a new preview, and ends an approval."""

    def warn(self, message: str, hint: str = "") -> None:
        """Only from the event loop."""

    def log(self, severity: Severity, message: str, urn: str = "") -> None:
        """What a plugin says, about `urn` or else this resource. It never fails an operation."""

    def fetching(self, label: str, done: int, total: int | None) -> None:
        """See `Fetching`."""

    def learn(self, value: Value) -> None:
        """Its secrets are masked from now on."""

    def holds_secret(self, text: str) -> bool:
        """For text that has lost its mark on the way, as an invoke's arguments have."""
        return False

    def derived(self, component: str, texts: Iterable[str]) -> None:
        """These were made from secrets. They are secret in whatever the component of that name declares."""


_current: ContextVar[Witness | None] = ContextVar("witness", default=None)


def witness() -> Witness:
    return _current.get() or Witness()


@contextmanager
def witnessed(by: Witness) -> Iterator[None]:
    token = _current.set(by)
    try:
        yield
    finally:
        _current.reset(token)
