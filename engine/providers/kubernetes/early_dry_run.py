"""Sends an update's dry run while its object is still being read, which saves a round trip.

The body depends on the object only if that has drifted. Then the early answer is dropped, and another is asked for.
"""

import asyncio

from engine.kube.client import KubeClient, Object
from engine.support.tasks import mark_error_retrieved


class EarlyDryRun:
    def __init__(self, api: KubeClient, path: str, body: Object, manager: str) -> None:
        self._body = body
        self._manager = manager
        self.answer = asyncio.ensure_future(api.apply(path, body, manager, force=False, dry_run=True))
        self.answer.add_done_callback(mark_error_retrieved)

    def is_for(self, body: Object, manager: str, *, force: bool) -> bool:
        return body is self._body and manager == self._manager and not force

    def close(self) -> None:
        self.answer.cancel()
