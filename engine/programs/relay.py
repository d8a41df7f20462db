"""A loopback port in front of the monitor's socket, for Pulumi's .NET and Java SDKs, which connect over TCP.

Every user of the machine can reach a port, so a connection is passed on only if the program holds its other end.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress

import psutil


@asynccontextmanager
async def relaying(path: str, program: Callable[[], int]) -> AsyncIterator[str]:
    """Start the relay, and yield its address. `program` returns the pid, and is called for each connection."""
    connections: set[asyncio.Task[None]] = set()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            ports = writer.get_extra_info("peername")[1], writer.get_extra_info("sockname")[1]
            if await asyncio.to_thread(_holds, program(), ports):
                answers, calls = await asyncio.open_unix_connection(path)
                await asyncio.gather(_copy(reader, calls), _copy(answers, writer))

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(relay(reader, writer)))
        task.add_done_callback(connections.discard)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)


def _holds(pid: int, ports: tuple[int, int]) -> bool:
    """Whether that process or a descendant has a connection from the first port to the second."""
    with suppress(psutil.Error):
        program = psutil.Process(pid)
        for process in program, *program.children(recursive=True):
            for each in process.net_connections("tcp"):
                if each.laddr and each.raddr and (each.laddr.port, each.raddr.port) == ports:
                    # .NET dials IPv4 from an IPv6 socket.
                    return all(end.ip.endswith("127.0.0.1") for end in (each.laddr, each.raddr))
    return False


async def _copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
    with closing(target), suppress(OSError):
        while chunk := await source.read(1 << 16):
            target.write(chunk)
            await target.drain()
