"""The passphrase of state that lives with the sandbox, and of the demo's config."""

import os
import secrets
from contextlib import suppress

from engine.support.files import write_atomically
from engine.support.home import stackdeck_home


def sandbox_passphrase() -> str:
    """Return the passphrase: random, created on first use and private. Like the demo, it survives a reset."""
    path = stackdeck_home() / "sandbox.passphrase"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        write_atomically(draft, secrets.token_urlsafe(24).encode(), mode=0o600)
        # Linking fails if another process created the file first. Its passphrase may already be in use.
        with suppress(FileExistsError):
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_text()
