"""Finds the shortcuts that fit the installed SDK.

A sample program runs in forked children, on the SDK as it is and with shortcuts. A shortcut fits if it can be
installed, and the sample then sends the same requests, sees the same outputs and ends with the same error.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import signal
from collections.abc import Callable
from typing import Any, cast

import grpc
from google.protobuf import json_format
from pulumi.runtime.proto import resource_pb2 as pb

from . import sdk
from .link import OK, Answer, Link
from .shortcuts.table import LINK, SHORTCUTS

# For a sample that hangs.
_TIMEOUT_SECONDS = 10


def check(*, dry_run: bool) -> dict[str, str]:
    """Return why each shortcut is left out, or an empty text for one that fits."""
    # Once for all children. If it fails, it fails again in each of them.
    with contextlib.suppress(Exception):
        from .shortcuts import sample  # noqa: F401
    on_stock, with_all = _start([], dry_run), _start([*SHORTCUTS], dry_run)
    expected, found = on_stock(), with_all()
    if isinstance(expected, str):
        return {LINK: expected, **dict.fromkeys(SHORTCUTS, f"it needs the {LINK}")}
    reasons = {LINK: ""}
    for name in SHORTCUTS:
        fitting = [each for each in SHORTCUTS if reasons.get(each) == ""]
        result = expected if found == expected else _start([*fitting, name], dry_run)()
        if isinstance(result, str):
            reasons[name] = result
        else:
            reasons[name] = "" if result == expected else "a sample program gives another result with it"
    return reasons


def _start(shortcuts: list[str], dry_run: bool) -> Callable[[], list[Any] | str]:
    """Start the sample in a child. The function that is returned waits for its result, or for why it has none."""
    reading, writing = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            signal.set_wakeup_fd(-1)
            signal.alarm(_TIMEOUT_SECONDS)
            with os.fdopen(writing, "w") as pipe:
                json.dump(_run(shortcuts, dry_run), pipe, sort_keys=True, default=repr)
        finally:
            os._exit(0)
    os.close(writing)

    def result() -> list[Any] | str:
        with os.fdopen(reading) as pipe:
            text = pipe.read()
        os.waitpid(pid, 0)
        return cast("list[Any] | str", json.loads(text)) if text else "a sample program doesn't end with it"

    return result


def _run(shortcuts: list[str], dry_run: bool) -> list[Any] | str:
    try:
        return _run_sample(shortcuts, dry_run)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _run_sample(shortcuts: list[str], dry_run: bool) -> list[Any] | str:
    from .shortcuts import sample

    seen: list[Any] = []
    tasks: list[asyncio.Future[None]] = []
    spec = {"project": "sample", "stack": "dev", "dry_run": dry_run, "config": {}, "secret_keys": []}
    monitor = _Monitor(sample.__file__, sample.REFUSED)
    runtime = sdk.Runtime(cast(Link, monitor), [LINK, *shortcuts], dry_run=dry_run)
    try:
        runtime.run(lambda: tasks.append(sample.declare(seen)), spec)
    except Exception as error:
        if sample.REFUSED not in monitor.requests:
            raise
        # The SDK raises when any task has failed, which can be before the failure has reached the sample's output.
        asyncio.get_event_loop().run_until_complete(tasks[0])
        if seen[-1] != str(error):
            raise
        return [seen, monitor.requests]
    return "a sample program ends too early with it"


class _Monitor:
    """Takes the place of the link. It records each registration, and returns its inputs as its outputs."""

    def __init__(self, program: str, refused: str) -> None:
        self._program, self._refused = os.path.basename(program), refused  # noqa: PTH119
        self.requests: dict[str, Any] = {}

    def ask(self, method: str, message: Any = None) -> None:
        return None

    def queue(self, method: str, message: bytes, on_answer: Callable[[Answer], object]) -> int:
        on_answer(self.call(method, message))
        return 1

    def flush(self) -> None:
        return None

    def call(self, method: str, message: bytes) -> Answer:
        name = method.rpartition("/")[2]
        answer: Any = None
        if name == "SupportsFeature":
            answer = pb.SupportsFeatureResponse(hasSupport=True)
        elif name == "GetDeploymentInfo":
            features = [each for key, each in vars(pb).items() if key.startswith("RESOURCE_MONITOR_FEATURE_")]
            answer = pb.DeploymentInfo(supportedFeatures=features)
        elif name == "RegisterResource":
            return self._register(pb.RegisterResourceRequest.FromString(message))
        return OK, answer.SerializeToString() if answer else b""

    def _register(self, request: Any) -> Answer:
        places = [frame.pc for frame in request.stackTrace.frames] if hasattr(request, "stackTrace") else []
        line = next((place.line for place in places if place.uri.endswith(self._program)), None)
        in_apply = any(place.uri.endswith("/pulumi/output.py") for place in places)
        fields = json_format.MessageToDict(request) | {"sourcePosition": line, "stackTrace": in_apply}
        self.requests.setdefault(request.name, []).append(fields)
        if request.name == self._refused:
            return grpc.StatusCode.UNKNOWN.value[0], b"the monitor refuses it"
        outputs = request.object
        if "notReturned" in outputs:
            del outputs["notReturned"]
            outputs["onlyReturned"] = "output"
        urn = f"urn:pulumi:dev::sample::{request.type}::{request.name}"
        return OK, pb.RegisterResourceResponse(urn=urn, id=request.name, object=outputs).SerializeToString()
