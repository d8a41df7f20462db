"""Settings of the memory allocator and the garbage collector. What is imported at start-up is never garbage."""

import functools
import gc
from contextlib import suppress

_M_ARENA_MAX = -8


@functools.cache
def pause_collector() -> None:
    """Pause it, once in a process."""
    gc.disable()
    # A large stack is many objects that live long and form few cycles. By default a sixth of the time goes into
    # searching them.
    gc.set_threshold(50_000, 2, 2)


def resume_collector() -> None:
    """End the pause, if there is one. The objects that exist by now are never searched."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()


def share_arenas() -> None:
    """Keep glibc from giving each thread memory of its own, which it never returns. Other C libraries don't."""
    with suppress(ImportError, AttributeError):
        import ctypes

        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)
