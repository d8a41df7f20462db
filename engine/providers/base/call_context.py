"""The context of a provider call, through which a provider reports warnings, logs, secrets and the files it reads.

Every call has one, and `call_context()` raises if it doesn't. A facade sets a `FacadeContext` around each of its
methods, and an operation replaces that with one for the resource that it is working on.
"""

import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from engine.model.diagnostic import Severity
from engine.model.parts import Part
from engine.model.plan import Target
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.values import Value
from engine.secrets.masking import Facade

T = TypeVar("T")
F = TypeVar("F", bound=Facade)

_log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class FacadeContext(CallContext):
    """The context of calls outside a preview or an update. It learns secrets, and sends messages to the debug log."""

    secrets: Redactor

    def warn(self, message: str, hint: str = "") -> None:
        self.log(Severity.WARNING, message)

    def log(self, severity: Severity, message: str, urn: str = "") -> None:
        _log.debug("%s", self.secrets.mask(message))

    def learn(self, value: Value) -> None:
        self.secrets.learn(value)

    def holds_secret(self, text: str) -> bool:
        return self.secrets.mask(text) != text


_current: ContextVar[CallContext] = ContextVar("call_context")


def call_context() -> CallContext:
    try:
        return _current.get()
    except LookupError:
        raise RuntimeError(
            "a provider was called without a context: wrap the call in using_context()"
        ) from None


@contextmanager
def using_context(context: CallContext) -> Iterator[None]:
    token = _current.set(context)
    try:
        yield
    finally:
        _current.reset(token)


def provides_context(facade: type[F]) -> type[F]:
    """Run every public method of a facade in a `FacadeContext` with its `_secrets`.

    Tasks and `asyncio.to_thread` calls that a method starts inherit the context. A generator that it returns doesn't.
    """
    for name, method in inspect.getmembers(facade, inspect.isfunction):
        if not name.startswith("_"):
            setattr(facade, name, _in_context(method))
    return facade


def _in_context(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    async def coroutine(self: Facade, *arguments: Any, **options: Any) -> Any:
        with using_context(FacadeContext(self._secrets)):
            return await method(self, *arguments, **options)

    @functools.wraps(method)
    def function(self: Facade, *arguments: Any, **options: Any) -> Any:
        with using_context(FacadeContext(self._secrets)):
            return method(self, *arguments, **options)

    return coroutine if inspect.iscoroutinefunction(method) else function
