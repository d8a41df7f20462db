"""Runs an action on many targets concurrently.

A failure on one target becomes its result, and never stops the others. Results keep the order of the targets.
Secrets are masked in everything that the `RunListener` receives.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.redaction import Redactor
from engine.model.values import UNKNOWN, Props, Secret, Value, masked
from engine.providers.base.call_context import call_context
from engine.providers.hosts.bolt.actions import BoltAction
from engine.providers.hosts.bolt.host import BoltHost
from engine.providers.hosts.bolt.result import BoltFailure, Result, ResultSet, as_data
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.pool import Connections

_REDACTED = "Sensitive [value redacted]"
_NOT_KNOWN = "(depends on a step that was not run)"
# These keys are never masked, so that a secret that is a substring of one can't change a result's structure.
_STRUCTURE = {
    *("target", "action", "object", "status", "value"),
    *("stdout", "stderr", "merged_output", "exit_code", "_output", "_error", "_sensitive"),
    *("kind", "msg", "details", "issue_code", "result_set"),
}


class RunListener:
    def began(self, title: str, targets: Sequence[str]) -> None:
        pass

    def printed(self, target: str, line: str, is_error: bool) -> None:
        pass

    def finished(self, result: Props) -> None:
        """Receive one target's result, in Bolt's JSON form."""

    def said(self, message: str, *, is_verbose: bool) -> None:
        pass


class BoltRunner:
    def __init__(self, connections: Connections, listener: RunListener, concurrency: int) -> None:
        self.listener = listener
        self._connections = connections
        self._semaphore = asyncio.Semaphore(concurrency)
        self._redactor = Redactor()

    async def run(
        self, action: BoltAction, targets: Sequence[HostTarget], run_as: str = "", description: str = ""
    ) -> ResultSet:
        self.learn([action.inputs, *(each.options for each in targets)])
        title = self._redactor.mask(description or f"{action.kind} {action.subject}")
        self.listener.began(title, [each.name for each in targets])
        work = [asyncio.ensure_future(self._run_on(each, action, run_as)) for each in targets]
        try:
            return ResultSet(tuple(await asyncio.gather(*work)))
        finally:
            for each in work:
                each.cancel()
            await asyncio.gather(*work, return_exceptions=True)

    async def _run_on(self, target: HostTarget, action: BoltAction, run_as: str) -> Result:
        def on_line(line: str, is_error: bool) -> None:
            self.listener.printed(target.name, self._redactor.mask(line), is_error)

        async with self._semaphore:
            try:
                value = await action.perform(BoltHost(target, self._connections, run_as, on_line))
            except StackdeckError as error:
                value = {"_error": BoltFailure.of(error).data()}
        self.learn(value.get("_sensitive"))
        result = Result(target, action.kind, action.subject, value)
        self.listener.finished(self.shown(result))
        return result

    def learn(self, value: Any) -> None:
        self._redactor.learn(data := as_data(value))
        call_context().learn(data)

    def shown(self, value: Any) -> Value:
        """Convert a value to plain JSON, with every secret masked."""
        return self._cleaned(as_data(value), conceals=False)

    def stored(self, value: Any) -> Value:
        """Convert a value for the state: each string that contains a secret becomes secret."""
        return self._cleaned(as_data(value), conceals=True)

    def _cleaned(self, value: Value, *, conceals: bool, key: str = "") -> Value:
        if isinstance(value, dict):
            return {
                self._redactor.mask(name) if name not in _STRUCTURE else name: self._cleaned(
                    each, conceals=conceals, key=name
                )
                for name, each in value.items()
            }
        if isinstance(value, list):
            return [self._cleaned(each, conceals=conceals) for each in value]
        if value is UNKNOWN:
            return _NOT_KNOWN
        if isinstance(value, Secret):
            if conceals:
                return value
            return _REDACTED if key == "_sensitive" else masked(value)
        if value is None or isinstance(value, bool) or (key == "status" and value in ("success", "failure")):
            return value
        if (text := self._redactor.mask(str(value))) == str(value):
            return value
        return Secret(value) if conceals else text
