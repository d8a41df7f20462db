"""Where a run keeps its Unix sockets."""

import tempfile
from contextlib import AbstractContextManager

# A socket's whole path must fit in about 100 bytes.
_MAX_PARENT = 60


def private_folder() -> AbstractContextManager[str]:
    """Create a temporary folder that other users can't enter."""
    parent = tempfile.gettempdir()
    return tempfile.TemporaryDirectory(
        prefix="stackdeck-", dir=parent if len(parent.encode()) <= _MAX_PARENT else "/tmp"
    )
