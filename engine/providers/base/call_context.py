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

from engine.model.diagnostic import Diagnostic, Severity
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
    """The interface. Its own methods discard what they are told, for a caller that wants that."""

    @property
    def is_preview(self) -> bool:
        return False

    def read(self, sources: Mapping[str, str]) -> None:
        """Report files that were read, as absolute paths and digests. A change to one invalidates the plan."""

    def warn(self, message: str, hint: str = "") -> None:
        """Report a warning. Call it only from the event loop."""

    def report(self, diagnostic: Diagnostic) -> None:
        """Report an error or a warning at a line of a file that this resource reads. Raise after an error."""

    def log(self, severity: Severity, message: str, urn: str = "") -> None:
        """Report a plugin's log line about `urn`, or else about this resource. It never fails an operation."""

    def fetching(self, label: str, done: int, total: int | None) -> None:
        """Report the progress of a download. See `Fetching`."""

    def learn(self, value: Value) -> None:
        """Mask the secrets in `value` from here on."""

    def aligned(self, old: Record, new: Record) -> tuple[Record, Record]:
        """Mark the known secrets alike in two records that are about to be compared."""
        return old, new

    def holds_secret(self, text: str) -> bool:
        """Whether `text` contains a known secret. Some text, such as an invoke's arguments, has no marks."""
        return False

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` once per operation for each `key`, and share the result."""
        return await work()

    async def changed_dependencies(
        self, target: Target | None, component: tuple[str, str] | None = None
    ) -> Sequence[Record]:
        """Return what this operation changes at `target` before this resource, or before `component` (type, name)."""
        return ()

    async def approve_parts(self, parts: Sequence[Part]) -> None:
        """Raise unless this resource's approved step, or else the user, allows it to have these parts."""

    def approve_part_deletes(self, parts: Sequence[Part]) -> None:
        """Raise unless this resource's approved step showed the delete of each of these very parts."""

    def derived(self, component: str, texts: Iterable[str]) -> None:
        """Treat `texts`, which were derived from secrets, as secret in everything that `component` declares."""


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
