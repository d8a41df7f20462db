"""The interface for watching a provider's objects. An observer has its own connections, and never writes."""

from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeAlias

from engine.model.live import LiveEvent, LiveObject
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.values import Marker, Props


class Observer(Protocol):
    """Secrets are masked in everything that it returns, except by `cached`."""

    async def follow(self, records: Sequence[Record], redactor: Redactor) -> None:
        """Watch these resources and what they own, instead of the previous ones."""

    def objects(self) -> Iterable[LiveObject]: ...

    def cached(self, record: Record) -> Props | Marker:
        """See `ObjectCache`. It is for the engine, so nothing in it is masked."""

    def is_loading(self) -> bool:
        """Whether `objects` lacks some only because they haven't been listed yet."""

    def problems(self) -> Iterable[str]: ...

    def body(self, key: str) -> Props: ...

    def events(self, key: str, keys: Callable[[], Collection[str]]) -> AsyncGenerator[list[LiveEvent], None]:
        """Yield all events about `keys`, newest first, whenever there is a new one. They are in `key`'s namespace."""

    def logs(self, key: str, container: str, *, previous: bool) -> AsyncGenerator[list[str], None]:
        """Yield a container's last log lines, then new ones as they come, until it ends."""

    def shell(self, key: str, container: str) -> AbstractContextManager[list[str]]:
        """Return a command that opens a shell in the container. It is valid only inside the block."""

    async def close(self) -> None: ...


# Takes a provider's config, and a callback for when the observed objects change.
ObserverFactory: TypeAlias = Callable[[Props, Callable[[], None]], Observer]
