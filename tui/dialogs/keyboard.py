"""Delivers keys in the order they were typed, each to the screen that the keys before it have led to.

Textual sends a key to whichever screen is on top when the key arrives, and each widget has its own message queue.
Text typed right after the key that opens a dialog would therefore run as commands of the screen below. So screens
and fields put their keys into one queue instead of handling them.

- A key is delivered only after the previous one has been handled, and only when the top screen is ready for it.
- Ctrl+C doesn't wait for a screen that is busy. It discards the keys that were waiting before it.
- Delivery runs on the app's message loop, so no new key arrives in the middle of it.
"""

import asyncio
import string
from collections import deque
from typing import Any, Protocol, TypeAlias, cast, runtime_checkable
from weakref import WeakKeyDictionary

from textual import events
from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual.app import App

Typed: TypeAlias = events.Key | events.Paste

_RETRY_SECONDS = 0.005

# Textual reads Esc and a digit as the sign that Option and that digit give on a Mac, such as "¡". Without those
# entries it reports Alt and the digit, which `_as_typed` can take apart.
for _digit in string.digits:
    cast(dict[str, object], ANSI_SEQUENCES_KEYS).pop(f"\x1b{_digit}", None)


@runtime_checkable
class KeyReceiver(Protocol):
    """A screen that gets its keys from the `Keyboard`."""

    def is_busy(self) -> bool:
        """Whether keys must wait, because the work under way decides where they go."""

    async def receive(self, event: Typed) -> None: ...


class Keyboard:
    def __init__(self) -> None:
        self._queue: deque[Typed] = deque()
        self.has_waiting_keys = False
        """Whether a key that was handled now would overtake others. It is false during delivery."""

    def put(self, app: App[Any], event: Typed) -> bool:
        """Queue a key. The result is that of `post_message`."""
        event.stop()
        self._queue.extend(_as_typed(event))
        if not self.has_waiting_keys:
            self.has_waiting_keys = app.call_later(self._deliver, app)
        return self.has_waiting_keys

    async def _deliver(self, app: App[Any]) -> None:
        self.has_waiting_keys = False
        while self._queue and app.is_running:
            screen = app.screen
            if not isinstance(screen, KeyReceiver):
                self._queue.clear()
            elif not screen.is_mounted or (screen.is_busy() and not self._skip_to_interrupt()):
                self.has_waiting_keys = True
                app.set_timer(_RETRY_SECONDS, lambda: self._deliver(app))
                return
            else:
                await screen.receive(self._queue.popleft())
                # A task that the key started may open a dialog in its first step.
                await asyncio.sleep(0)
                if self._queue and app.screen is not screen:
                    # The result of a screen that closed is passed on by the app's message loop.
                    self.has_waiting_keys = app.call_later(self._deliver, app)
                    return

    def _skip_to_interrupt(self) -> bool:
        keys = [each.key if isinstance(each, events.Key) else "" for each in self._queue]
        if "ctrl+c" not in keys:
            return False
        for _ in range(keys.index("ctrl+c")):
            self._queue.popleft()
        return True


def _as_typed(event: Typed) -> list[Typed]:
    """Split Alt and a character into Esc and that character, which most terminals send as the same bytes."""
    if not (isinstance(event, events.Key) and event.key.startswith("alt+") and event.is_printable):
        return [event]
    keys: list[Typed] = [events.Key("escape", None), events.Key(event.character or "", event.character)]
    for each in keys:
        each.time = event.time
        each.stop()
    return keys


_KEYBOARDS: WeakKeyDictionary[App[Any], Keyboard] = WeakKeyDictionary()


def keyboard_of(app: App[Any]) -> Keyboard:
    return _KEYBOARDS.setdefault(app, Keyboard())
