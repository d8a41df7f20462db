"""The calls of one configured provider to its plugin, which is started on first use.

Where `freshness` allows it, previews reuse cached responses and replay what the plugin logged with them.
"""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace

from google.protobuf.message import Message

from engine.model.errors import StackdeckError, StackWideError
from engine.model.plugin import DYNAMIC, Extension, PluginSpec, settings_of
from engine.model.record import ProviderRef
from engine.model.values import Props, reveal
from engine.protocol.messages import provider_pb2
from engine.protocol.wire import write_props
from engine.providers.base.call_context import call_context
from engine.providers.external.freshness import DETERMINISTIC_PROVIDERS, PreviewCache, StartupFiles
from engine.providers.external.process_manager import is_broken
from engine.providers.plugins.failures import UnimplementedError
from engine.providers.plugins.manager import PluginManager, StartedPlugin, parameterize
from engine.providers.plugins.process import PluginLogLine, PluginProcess
from engine.providers.plugins.values import PluginFeatures


class PluginSession:
    def __init__(self, manager: PluginManager, package: str, config: Props) -> None:
        self.needs_restart = package in DYNAMIC
        """Whether the next operation needs a new process. A dynamic provider's has the program's old code loaded."""
        self.ref: ProviderRef | None = None
        """The record that it serves."""
        self.extensions: set[Extension] = set()
        self.has_previewed = False
        """Whether the process has been asked to preview a write."""
        self._configured_for: ProviderRef | None = None
        self._manager = manager
        self._package = package
        self._config = config
        self._spec = PluginSpec.of(config)
        self._configured: asyncio.Task[StartedPlugin] | None = None
        self._cache: PreviewCache[tuple[bytes, list[PluginLogLine]]] = PreviewCache()
        self._files = StartupFiles()

    @property
    def is_outdated(self) -> bool:
        return self.needs_restart or self.has_failed or self._files.have_changed

    @property
    def has_failed(self) -> bool:
        return self._configured is not None and is_broken(self._configured)

    async def process(self) -> PluginProcess:
        return (await self._started()).process

    async def features(self) -> PluginFeatures:
        features = (await self._started()).features
        assert features is not None
        return features

    async def ask(self, method: str, request: Message, urn: str, *, of_settings: bool = False) -> bytes:
        """Make a call without side effects. A call about settings doesn't need a configured plugin."""
        message, is_fresh = request.SerializeToString(deterministic=True), False

        async def ask() -> tuple[bytes, list[PluginLogLine]]:
            nonlocal is_fresh
            is_fresh, is_spare = True, of_settings and (self._configured is None or self.has_failed)
            started = await (
                asyncio.shield(self._manager.spare(self._package, self._spec))
                if is_spare
                else self._started()
            )
            lines: list[PluginLogLine] = []
            try:
                return await self._call(started.process, method, message, urn, lines), lines
            except UnimplementedError:
                if not of_settings:
                    raise
                return b"", lines

        # Calls about settings are cached, since each would start a process. An update repeats them.
        may_reuse = of_settings or self._package in DETERMINISTIC_PROVIDERS
        answer, logged = await (self._cache.get(method, message, ask) if may_reuse else ask())
        for line in () if is_fresh else logged:
            call_context().log(line.severity, line.text)
        return answer

    async def call(
        self, method: str, request: Message, urn: str, status: Callable[[str], None] | None = None
    ) -> bytes:
        process = (await self._started()).process
        return await self._call(process, method, request.SerializeToString(), urn, [], status)

    async def cancel(self) -> None:
        self.needs_restart = True
        await (await self._started()).process.call("Cancel", b"")

    def forget(self) -> None:
        self._cache.forget()

    def stop(self) -> None:
        self._manager.stop_in_background(self._configured)
        self._configured, self.has_previewed = None, False

    def prepare_update(self) -> None:
        """Give the update a new process if this one isn't as Pulumi's would be. A plugin may keep state in memory."""
        if self.has_previewed or self._configured_for != self.ref:
            self.stop()

    async def _call(
        self,
        process: PluginProcess,
        method: str,
        message: bytes,
        urn: str,
        lines: list[PluginLogLine],
        status: Callable[[str], None] | None = None,
    ) -> bytes:
        """Call the plugin. An error that it logs is only a warning: the response says whether the call failed."""
        self._manager.latest_context = context = call_context()

        def on_log(line: PluginLogLine) -> None:
            if not line.is_status:
                lines.append(line)
                context.log(line.severity, line.text)
            elif status:
                status(line.text.splitlines()[-1])

        try:
            with process.listening(urn, on_log):
                return await process.call(method, message)
        except StackdeckError as error:
            # Its credentials may have expired.
            self.needs_restart = self.needs_restart or not isinstance(error, UnimplementedError)
            raise

    async def _started(self) -> StartedPlugin:
        """Return the configured plugin. It is restarted if it died, but a failed start is tried once per operation."""
        known = self._configured
        if known is None or (self.has_failed and not known.exception()):
            self.stop()
            known = self._configured = asyncio.create_task(self._start())
        self._manager.latest_context = call_context()
        started = await asyncio.shield(known)
        for each in tuple(self.extensions):
            if each not in started.extensions:
                extending = parameterize(started.process, each.name, each.version, each.value)
                started.extensions[each] = asyncio.create_task(extending)
            try:
                await asyncio.shield(started.extensions[each])
            except StackdeckError:
                self.needs_restart = True
                raise
        return started

    async def _start(self) -> StartedPlugin:
        starting = self._manager.take(self._package, self._spec)
        self._files.add_credentials(self._package)
        try:
            started = await asyncio.shield(starting)
            self._files.add(started.files)
            self._configured_for = self.ref
            answer = provider_pb2.ConfigureResponse.FromString(
                await started.process.call("Configure", self._configuration())
            )
        except BaseException as error:
            self._manager.stop_in_background(starting)
            if isinstance(error, StackdeckError):
                raise StackWideError(error.diagnostic.message, hint=error.diagnostic.hint) from None
            raise
        configured = PluginFeatures(
            answer.acceptSecrets, answer.acceptResources, answer.acceptOutputs, answer.supportsPreview
        )
        features = started.features or configured
        # Dynamic providers ignore the preview flag, so their Create and Update would make real changes.
        previews = features.previews and self._package not in DYNAMIC
        return replace(started, features=replace(features, previews=previews))

    def _configuration(self) -> bytes:
        settings = settings_of(self._config)
        variables = {
            f"{self._package}:config:{key}": value if isinstance(value, str) else json.dumps(value)
            for key, value in reveal(settings).items()
            if key != "version"
        }
        ref = self.ref
        identity = {"id": ref.id, "urn": ref.urn, "name": ref.urn.name, "type": ref.urn.type} if ref else {}
        return provider_pb2.ConfigureRequest(
            **identity,
            variables=variables,
            args=write_props(settings),
            acceptSecrets=True,
            acceptResources=True,
            sends_old_inputs=True,
            sends_old_inputs_to_delete=True,
        ).SerializeToString()
