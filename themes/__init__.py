"""Colour themes as YAML, and the workbench's stylesheet."""

from pathlib import Path

FOLDER = Path(__file__).parent
STYLESHEET = FOLDER / "workbench.tcss"
