"""The passphrase of state that lives with the sandbox, and of the demo's config."""

import os
import secrets
from contextlib import suppress

from engine.support.files import write_atomically
from engine.support.home import stackdeck_home


def sandbox_passphrase() -> str:
    """Random, made on first use, and readable by this user alone. It outlives a reset, as the demo does."""
    path = stackdeck_home() / "sandbox.passphrase"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        write_atomically(draft, secrets.token_urlsafe(24).encode(), mode=0o600)
        # A link fails if another process came first, whose passphrase may be in use already.
        with suppress(FileExistsError):
            path.hardlink_to(draft)
        draft.unlink()
    return path.read_text()
