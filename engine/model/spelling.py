"""Hints for names that are mistyped."""

import difflib
from collections.abc import Iterable


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest the closest known name. Empty if none is close."""
    return "".join(f'Did you mean "{each}"?' for each in difflib.get_close_matches(name, list(known), 1))
