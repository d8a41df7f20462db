"""The CPU and memory that pods use."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Amounts:
    used: float
    request: float | None
    """None if no container has one."""
    limit: float | None
    """None if any container has none."""


@dataclass(frozen=True, slots=True)
class Usage:
    """Sums over the pods that have been measured."""

    measured: int
    running: int
    cpu: Amounts
    """In cores."""
    memory: Amounts
    """In bytes."""
