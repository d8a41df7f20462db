"""What a provider has to say beside its answers. Any of its methods may call `call_context()`, in any thread."""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from engine.model.diagnostic import Severity
from engine.model.parts import Part
from engine.model.plan import Target
from engine.model.record import Record
from engine.model.values import Value

T = TypeVar("T")


class CallContext:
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

    def aligned(self, old: Record, new: Record) -> tuple[Record, Record]:
        """Mark the known secrets alike in two records that are about to be compared."""
        return old, new

    def holds_secret(self, text: str) -> bool:
        """For text that has lost its mark on the way, as an invoke's arguments have."""
        return False

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Callers with one key share a result for the length of the operation."""
        return await work()

    async def changed_dependencies(
        self, target: Target | None, component: tuple[str, str] | None = None
    ) -> Sequence[Record]:
        """What this operation changes at `target` ahead of this resource, or of the component of that type and name."""
        return ()

    async def approve_parts(self, parts: Sequence[Part]) -> None:
        """Raises unless this resource's approved step, or else the user, allows it to have these parts."""

    def derived(self, component: str, texts: Iterable[str]) -> None:
        """These were made from secrets. They are secret in whatever the component of that name declares."""


_current: ContextVar[CallContext | None] = ContextVar("call_context", default=None)


def call_context() -> CallContext:
    return _current.get() or CallContext()


@contextmanager
def using_context(by: CallContext) -> Iterator[None]:
    token = _current.set(by)
    try:
        yield
    finally:
        _current.reset(token)
