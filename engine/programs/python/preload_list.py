"""Keeps the names of the library modules and classes that a project's runs used, for the next warm parent to load."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from engine.programs.python.parent_process import preload_file
from engine.programs.python_child.preloading import read_list
from engine.support.files import write_atomically


def extend_preload_list(project: str, names: Mapping[str, Sequence[str]]) -> None:
    """Add names of each kind. It blocks. A list that can't be written only makes the next start slower."""
    file = preload_file(project)
    kept = read_list(str(file)) or {"created": time.time()}
    added = {kind: sorted({*kept.get(kind, ()), *more}) for kind, more in names.items()}
    if kept | added != kept:
        with suppress(OSError):
            write_atomically(file, json.dumps(kept | added).encode(), mode=0o600)
