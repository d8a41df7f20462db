"""Runs an inline program: a function in the process of an Automation API client, which serves `LanguageRuntime`."""

import asyncio
from dataclasses import replace

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

from engine.model.diagnostic import Diagnostic, Severity
from engine.model.errors import StackdeckError
from engine.model.goal import Registrar
from engine.programs.completion import Completion
from engine.programs.monitor import Monitor
from engine.programs.output import HeldOutput
from engine.programs.program_process import PARALLEL
from engine.programs.runner import INLINE, Program, ProgramRun, RunResult
from engine.programs.supervision import ProgramCalls, idle_timeout, report_result, wait_for_exit
from engine.programs.translation import Translations
from engine.protocol.client import channel_to, language_pb2, require_loopback
from engine.protocol.server import serving

_SERVICE = "/pulumirpc.LanguageRuntime"
# Python's client multiplies this by four, in a 32-bit field.
_PARALLEL = PARALLEL // 4
_ANSWER_SECONDS = 30
# The client outlives the monitor, and logs a connection that is cut without notice.
_GRACE_SECONDS = 1
# Their SDKs can't connect to the Unix socket on which the monitor listens.
_NEED_TCP = ("dotnet", "java")


class InlineRunner:
    def __init__(self, address: str) -> None:
        require_loopback(address, "--client")
        self._address = address

    async def warm_up(self, program: Program) -> None:
        return

    async def close(self) -> None:
        return

    async def validate(self, program: Program) -> None:
        if program.runtime in _NEED_TCP:
            raise StackdeckError(
                f'inline programs are not supported for the runtime "{program.runtime}"',
                hint="Put the program in a project folder, and give that to the client.",
            )
        async with channel_to(self._address) as channel:
            try:
                await _call(channel, "GetPluginInfo", Empty(), _ANSWER_SECONDS)
            except grpc.aio.AioRpcError:
                raise StackdeckError(f"no inline program answers at {self._address}") from None

    async def run(self, run: ProgramRun, registrar: Registrar) -> RunResult:
        """Cancelling ends the call and closes the monitor. The program's process is the client's, and stays."""
        await self.validate(run.program)
        # The client has a stock SDK, without the additions that Stackdeck's own Python process has.
        stock = replace(run, program=replace(run.program, runtime=INLINE))
        held = HeldOutput(registrar.report)
        monitor = Monitor(stock, registrar, Translations(), held.report)
        calls = _Calls(monitor)
        try:
            async with serving(calls.answer, _GRACE_SECONDS) as address, channel_to(self._address) as channel:
                problem = await _supervise(run, calls, channel, address)
        finally:
            held.release()
            monitor.close()
        result = report_result(run, registrar, [problem], monitor.asset_sources)
        return replace(result, may_have_skipped_resources=monitor.has_stack_traces)


class _Calls(ProgramCalls):
    """Notes whether the program ran to its end. A client reports success even if it has lost the monitor."""

    def __init__(self, monitor: Monitor) -> None:
        super().__init__(monitor)
        self.completion = Completion()

    async def answer(self, method: str, message: bytes) -> bytes:
        answer = await super().answer(method, message)
        self.completion.note_call(method, message)
        return answer


async def _supervise(
    run: ProgramRun, calls: _Calls, channel: grpc.aio.Channel, monitor_address: str
) -> Diagnostic | None:
    """Have the client run the program, and return why it failed, if it did."""
    limit = idle_timeout(run)
    request = language_pb2.RunRequest(
        organization=run.organization,
        project=run.program.project,
        stack=run.stack,
        pwd=str(run.program.folder),
        config=run.config,
        configSecretKeys=run.secret_keys,
        dryRun=run.preview,
        parallel=_PARALLEL,
        monitor_address=monitor_address,
        # The client takes the first argument as the address of the `Engine` service.
        args=[monitor_address],
    )
    failure = ""

    async def call() -> int:
        nonlocal failure
        try:
            answer = await _call(channel, "Run", request)
        except grpc.aio.AioRpcError as error:
            is_gone = error.code() is grpc.StatusCode.UNAVAILABLE
            failure = "the client has gone" if is_gone else error.details() or error.code().name
            return 1
        response = language_pb2.RunResponse.FromString(answer)
        failure = response.error
        return int(bool(failure) or response.bail)

    running = asyncio.ensure_future(call())
    try:
        status = await wait_for_exit(running, [running], calls, limit, lambda: None)
    except StackdeckError as error:
        return error.diagnostic
    finally:
        running.cancel()
    if failure:
        return Diagnostic(Severity.ERROR, failure)
    if status or not calls.completion.is_complete:
        return Diagnostic(Severity.ERROR, "the inline program ended before it finished")
    return None


async def _call(
    channel: grpc.aio.Channel, name: str, request: Message, seconds: float | None = None
) -> bytes:
    method: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(f"{_SERVICE}/{name}")
    return await method(request.SerializeToString(), timeout=seconds)
