"""The interface for watching a provider's objects. An observer has its own connections, and never writes."""

from collections.abc import AsyncGenerator, Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeAlias

from engine.model.live import LiveEvent, LiveObject
from engine.model.logs import LogBatch, LogSource
from engine.model.port_forward import DeclaredPort, PortForward
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.usage import Usage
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

    def logs(self, source: LogSource, tail: int, *, previous: bool) -> AsyncGenerator[LogBatch, None]:
        """Yield a container's last `tail` lines, and then each new one once, also after a restart. It never ends."""

    def usage(self, key: str) -> AsyncGenerator[Usage | str | None, None]:
        """Yield the usage of the pods at or below `key`, or why it can't be read, or None if there is none.

        The first item comes without a request.
        """

    def ports(self, key: str) -> list[DeclaredPort]:
        """Return the ports of a Service, or of the pods at or below `key`. Raise if none can be forwarded to."""

    async def forward(self, key: str, port: str, local_port: int) -> PortForward:
        """Forward a port of loopback, or any free one for 0, to the port with this number or name."""

    def forwards(self) -> Iterable[PortForward]: ...

    async def close_forward(self, local_port: int) -> None: ...

    def shell(self, key: str, container: str) -> AbstractContextManager[list[str]]:
        """Return a command that opens a shell in the container. It is valid only inside the block."""

    async def close(self) -> None: ...


# Takes a provider's config, and a callback for when the observed objects change.
ObserverFactory: TypeAlias = Callable[[Props, Callable[[], None]], Observer]
