"""Reads a saved plan for display. Importing this loads no provider."""

from pathlib import Path

from engine.model.plan import Plan
from engine.state.saved_plan import load_plan


def read_masked_plan(file: Path) -> Plan:
    """Read a plan without its stack or passphrase. Its secrets are masks, so it can't be applied."""
    return load_plan(file.read_bytes(), str(file), None)
