"""Reaches into the SDK's private modules. A name that this SDK lacks raises, and the shortcut is then left out."""

from __future__ import annotations

import sys
from typing import Any


def sdk_module(name: str) -> Any:
    return sys.modules[f"pulumi.{name}"]


def replace(module: str, name: str, function: Any) -> Any:
    """Replace a function of the SDK, and return the one that was there."""
    stock = getattr(sdk_module(module), name)
    setattr(sdk_module(module), name, function)
    return stock
