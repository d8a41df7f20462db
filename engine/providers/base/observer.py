"""The interface of a provider's watching side. It has connections of its own, and never writes."""

from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeAlias

from engine.model.live import LiveEvent, LiveObject
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.values import Marker, Props


class Observer(Protocol):
    """Whatever it gives has its secrets masked."""

    async def follow(self, records: Sequence[Record], redactor: Redactor) -> None:
        """From now on watch these, and what they own."""

    def objects(self) -> Iterable[LiveObject]: ...

    def cached(self, record: Record) -> Props | Marker:
        """See `ObjectCache`. It is for the engine, so nothing in it is masked."""

    def problems(self) -> Iterable[str]: ...

    def body(self, key: str) -> Props: ...

    def events(self, key: str, keys: Callable[[], Collection[str]]) -> AsyncGenerator[list[LiveEvent], None]:
        """All events about `keys`, which lie near `key`, newest first; and again whenever there is another."""

    def logs(self, key: str, container: str, *, previous: bool) -> AsyncGenerator[list[str], None]:
        """The last lines, then new ones as they come, until the container ends."""

    def shell(self, key: str, container: str) -> AbstractContextManager[list[str]]:
        """A command that opens a shell there. It is good only inside the block."""

    async def close(self) -> None: ...


# Takes a provider's config, and what to call when the picture has changed.
ObserverFactory: TypeAlias = Callable[[Props, Callable[[], None]], Observer]
