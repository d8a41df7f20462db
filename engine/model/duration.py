"""Durations as Go writes them, such as `90s` or `1h30m`."""

import re

_PART = re.compile(r"(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h)")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


def is_duration(text: str) -> bool:
    return _PART.sub("", text) in ("", "0")


def seconds_in(duration: str) -> float:
    """Return the length of a valid duration. An empty one is zero."""
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(duration))
