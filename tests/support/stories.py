"""How long the random tests run, and from which seed. CONTRIBUTING.md describes the variables."""

import os

# Read on import, because a test doesn't see the variables of Stackdeck.
_STORIES, _SEED = os.environ.get("STACKDECK_STORIES"), os.environ.get("STACKDECK_SEED")


def count(default: int) -> int:
    return int(_STORIES or default)


def seed(default: int) -> int:
    return int(_SEED or default)
