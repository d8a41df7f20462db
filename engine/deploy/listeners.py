"""Keeps showing apart from doing."""

import logging

from engine.model.events import Event, Listener

_log = logging.getLogger(__name__)


def isolated(listener: Listener) -> Listener:
    """Wrap `listener` so that its failure never reaches the step that it was told about."""

    def tell(event: Event) -> None:
        try:
            listener(event)
        except Exception:
            _log.debug("an event couldn't be shown", exc_info=True)

    return tell
