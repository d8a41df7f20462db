"""The shortcuts, by the names that `--debug` shows."""

from __future__ import annotations

from collections.abc import Callable

from ..channel import LinkChannel
from . import inputs, look_ups, outputs, registration, stack_traces

LINK = "socket link"
"""Calls go over the link in place of gRPC. The other shortcuts are checked over it, so they need it."""

SHORTCUTS: dict[str, Callable[[LinkChannel], None]] = {
    "no debug messages": lambda _: registration.skip_debug_messages(),
    "no unused URNs": lambda _: registration.skip_unused_urns(),
    "no thread per resource": registration.register_without_threads,
    "stack first": lambda _: registration.register_stack_first(),
    "direct copies of options": lambda _: registration.copy_options_directly(),
    "short stack traces": lambda _: stack_traces.install(),
    "cached types": lambda _: look_ups.install(),
    "plain inputs at once": lambda _: inputs.install(),
    "outputs on demand": lambda _: outputs.install(),
}
