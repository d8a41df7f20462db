"""Lets an idle child take the page faults that its run would otherwise wait for.

A forked child shares its memory with the parent until it writes to a page, and Python writes to every object that it
uses. On Linux those faults are about a sixth of the time from a save to its plan.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

# Since Linux 5.14. An older kernel refuses them, which only costs the time that they would save.
_MADV_POPULATE_READ, _MADV_POPULATE_WRITE = 22, 23


def fault_in(is_needed: Callable[[], bool]) -> None:
    """Copy the pages that were written before the fork, and map the interpreter's code. Stops once `is_needed`."""
    if sys.platform != "linux":
        return
    # A Python that was built without libffi lacks it.
    import ctypes

    advise = ctypes.CDLL(None).madvise
    follows_guard = False
    for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
        span, mode, *_, name = line.split()
        start, end = (int(each, 16) for each in span.split("-"))
        # What follows an inaccessible page is a thread's stack, of which very little is ever used.
        is_data, follows_guard = mode == "rw-p" and not follows_guard, mode == "---p"
        is_code = mode in ("r-xp", "r--p") and Path(name).name.startswith(("python", "libpython"))
        if is_needed():
            return
        if is_data or is_code:
            advice = _MADV_POPULATE_WRITE if is_data else _MADV_POPULATE_READ
            advise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), advice)
