"""What Ctrl+C, SIGTERM and a closed terminal do.

A closed terminal sends SIGHUP, often twice: once from the shell and once from the kernel. So only the first counts,
and it never abandons a step. Under `nohup` it stays ignored.
"""

import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

_hangup_actions: list[Callable[[], object]] = []
_has_hung_up = False


def run_loop(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, which misses a signal that arrives just before its loop sleeps, or on another thread."""
    import asyncio

    async def woken_by_signals() -> T:
        if threading.current_thread() is threading.main_thread():
            # Once the loop handles any signal, every signal wakes it. This one is ignored by default.
            asyncio.get_running_loop().add_signal_handler(signal.SIGURG, lambda: None)
        return await work

    return asyncio.run(woken_by_signals())


@contextmanager
def on_hangup(action: Callable[[], object]) -> Iterator[None]:
    """The innermost block's `action` runs, inside the signal's handler."""
    _hangup_actions.append(action)
    # Only the main thread can set a handler.
    if (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN
    ):
        signal.signal(signal.SIGHUP, _hang_up)
    try:
        yield
    finally:
        _hangup_actions.remove(action)


def _hang_up(*_: object) -> None:
    global _has_hung_up
    if _hangup_actions and not _has_hung_up:
        _has_hung_up = True
        _hangup_actions[-1]()


def act_as_ctrl_c() -> None:
    """End a command through its own handling of Ctrl+C, so that it releases its lock."""
    from engine.api.local import end_attached

    end_attached()
    if not callable(signal.getsignal(signal.SIGINT)):
        raise KeyboardInterrupt
    signal.raise_signal(signal.SIGINT)


@contextmanager
def on_signals(action: Callable[[], object], *numbers: signal.Signals) -> Iterator[None]:
    """Have the running loop call `action` for each of these signals."""
    soon = _on_the_loop(action)
    previous = {number: signal.signal(number, lambda *_: soon()) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def stopped_by_signals(stop: Callable[[], object], abandon: Callable[[], object]) -> Iterator[None]:
    """Call `stop` for a hangup and for the first Ctrl+C or SIGTERM, and `abandon` for a later one."""
    actions = iter([stop])
    with (
        on_signals(lambda: next(actions, abandon)(), signal.SIGINT, signal.SIGTERM),
        on_hangup(_on_the_loop(stop)),
    ):
        yield


def _on_the_loop(action: Callable[[], object]) -> Callable[[], object]:
    # `--help` loads this module, and has no other need of asyncio.
    import asyncio

    return partial(asyncio.get_running_loop().call_soon_threadsafe, action)
