"""Rows of the table."""

import time
from collections.abc import Callable


def seconds(value: float) -> str:
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.2f} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.1f} MB"


def row(
    work: str, ours: str, theirs: str = "", result: str = "", target: str = "", met: bool | None = None
) -> str:
    verdict = "" if met is None else "met" if met else "**missed**"
    return f"| {work} | {ours} | {theirs} | {result} | {target} | {verdict} |"


def at_most(
    work: str,
    ours: float,
    peer: str,
    theirs: float,
    limit: float | None,
    unit: Callable[[float], str] = seconds,
) -> str:
    ratio = ours / theirs
    target, met = ("", None) if limit is None else (f"≤ {limit:g}×", ratio <= limit)
    return row(work, unit(ours), f"{peer}: {unit(theirs)}", f"{ratio:.2f}×", target, met)


def faster(work: str, ours: float, peer: str, theirs: float, least: float) -> str:
    ratio = theirs / ours
    return row(
        work,
        seconds(ours),
        f"{peer}: {seconds(theirs)}",
        f"{ratio:.1f}× faster",
        f"≥ {least:g}×",
        ratio >= least,
    )


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began
