"""Follows a container's log across lost connections and restarts."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from http import HTTPStatus

from urllib3.exceptions import ReadTimeoutError

from engine.kube.client import PODS, ApiError, Object
from engine.kube.streams import Streams
from engine.model.errors import StackdeckError
from engine.model.logs import MAX_LINES, LogBatch, LogSource
from engine.providers.kubernetes.live.denied import denied
from engine.providers.kubernetes.live.log_lines import LogParser
from engine.providers.kubernetes.live.seen import SeenObjects
from engine.providers.kubernetes.pod_state import container_statuses

# Far more than is shown, so that a secret which begins in the shown part is whole: a Secret holds at most 1 MiB.
_MAX_LINE_BYTES = 1 << 21
# The kubelet answers this with 200, also for an instant at each restart. A real line starts with its time.
_NO_LOG = b"unable to retrieve container logs"
_BATCH_SECONDS = 0.05
_CHECK_SECONDS = 0.2
# A dead connection looks like a quiet log, so a silent one is opened again.
_SILENCE_SECONDS = 120.0
_RETRY_SECONDS = 2.0
_RETRY_FORBIDDEN_SECONDS = 30.0


class LogReader:
    def __init__(self, streams: Streams, seen: SeenObjects) -> None:
        self._streams = streams
        self._seen = seen
        self._parsing = asyncio.Lock()

    async def follow(self, source: LogSource, tail: int, *, previous: bool) -> AsyncGenerator[LogBatch, None]:
        parser, finished = LogParser(source.label), None
        while True:
            pod = self._seen.find(source.key)
            status = _status(pod, source.container)
            # The previous container changes before the count does, when the pod starts to back off.
            last = status.get("lastState", {}).get("terminated", {}).get("containerID") if previous else None
            instance = pod and (pod["metadata"]["uid"], status.get("restartCount", 0), last)
            if pod is None or instance == finished or not _has_log(status, previous=previous):
                yield LogBatch([], "" if previous or pod is None else _waiting(status))
                await asyncio.sleep(_CHECK_SECONDS)
                continue
            metadata, pause = pod["metadata"], _RETRY_SECONDS
            path = f"{PODS.path(metadata['namespace'], metadata['name'])}/log"
            query = {"container": source.container, "timestamps": "true", "tailLines": str(tail)}
            query |= {"previous" if previous else "follow": "true", **parser.resume()}
            try:
                stream = self._streams.lines(
                    path, query, silence=_SILENCE_SECONDS, longest=_MAX_LINE_BYTES, pause=_BATCH_SECONDS
                )
                async with aclosing(stream) as batches:
                    async for raw in batches:
                        if raw and raw[0].startswith(_NO_LOG):
                            raise StackdeckError("the node doesn't have this log")
                        yield await self._parse(parser, raw)
                        tail = MAX_LINES
                        await asyncio.sleep(_BATCH_SECONDS)
            except StackdeckError as error:
                code = error.code if isinstance(error, ApiError) else 0
                if code == HTTPStatus.FORBIDDEN:
                    yield LogBatch([], denied("read logs", "get", "pods/log", metadata["namespace"]))
                    pause = _RETRY_FORBIDDEN_SECONDS
                elif code != HTTPStatus.NOT_FOUND and not isinstance(error.__cause__, ReadTimeoutError):
                    yield LogBatch([], self._seen.mask(error.diagnostic.message))
            else:
                # The stream of a running container ends too, when a proxy finds it idle.
                if previous or "running" not in _status(self._seen.find(source.key), source.container).get(
                    "state", ()
                ):
                    finished, pause = instance, 0
            await asyncio.sleep(pause)

    async def _parse(self, parser: LogParser, raw: list[bytes]) -> LogBatch:
        """Parse a batch. All logs together take at most half of the event loop's time."""
        async with self._parsing:
            began = time.monotonic()
            lines = parser.parse(raw, self._seen.redactor)
            await asyncio.sleep(time.monotonic() - began)
        return LogBatch(lines)


def _status(pod: Object | None, container: str) -> Object:
    return next((each for each in container_statuses(pod or {}) if each["name"] == container), {})


def _has_log(status: Object, *, previous: bool) -> bool:
    if "terminated" in status.get("lastState", ()):
        return True
    return not previous and any(state in status.get("state", ()) for state in ("running", "terminated"))


def _waiting(status: Object) -> str:
    if _has_log(status, previous=False):
        return ""
    return f"waiting to start: {status.get('state', {}).get('waiting', {}).get('reason', 'Pending')}"
