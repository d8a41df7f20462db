"""Sets up one stack's preview or update as a script asks: its config, its events, and which stream gets what."""

import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial

import click

from engine.api.stack import Stack
from engine.model.credentials import config_with_credentials_marked
from engine.model.errors import StackdeckError
from engine.model.plan import Kind
from tui.cli.config_changes import set_pairs
from tui.cli.engine_events import EngineEvents, Sink
from tui.cli.opening import working_stack
from tui.cli.options import invocation
from tui.cli.terminal import notices, results
from tui.models.failure import describe_failure

_TCP = "tcp://"


@asynccontextmanager
async def scripted_stack(
    kind: Kind, *, prints_events: bool = False, prints_data: bool = False, ref: str | None = None
) -> AsyncIterator[tuple[Stack, EngineEvents | None]]:
    """Open the stack, and the stream of events if anyone reads it. With `prints_data`, stdout has nothing else."""
    given = invocation()
    if given.config_file and not (given.cwd / given.config_file).is_file():
        raise StackdeckError(f"there is no config file {given.config_file}")
    async with AsyncExitStack() as cleanup:
        sinks: list[Sink] = [click.echo] if prints_events else []
        if given.event_log:
            sinks.append(await _open_log(given.event_log, cleanup))
        events = EngineEvents(kind, sinks) if sinks else None
        cleanup.enter_context(_streams(prints_data))
        if events:
            cleanup.enter_context(_ending(events))
        stack = await cleanup.enter_async_context(working_stack(warm=kind is Kind.UPDATE, ref=ref))
        if given.config:
            set_pairs(stack, [(each, None) for each in given.config], path=given.config_path)
        if events:
            events.begin(config_with_credentials_marked(stack.config(), stack.project.name))
        yield stack, events


async def _open_log(target: str, cleanup: AsyncExitStack) -> Sink:
    if target.startswith(_TCP):
        from engine.api.events import streaming_events

        return await cleanup.enter_async_context(streaming_events(target.removeprefix(_TCP)))
    file = cleanup.enter_context(open(target, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
    return partial(print, file=file, flush=True)


@contextmanager
def _ending(events: EngineEvents) -> Iterator[None]:
    failure = None
    try:
        yield
    except (StackdeckError, OSError) as error:
        failure = describe_failure(error)
        raise
    finally:
        events.end(failure)


@contextmanager
def _streams(prints_data: bool) -> Iterator[None]:
    """Pulumi prints progress and diagnostics on stdout. Its clients take stderr for the command's own failure."""
    all_on_stdout = invocation().as_pulumi and not prints_data and not sys.stderr.isatty()
    results.stderr, notices.stderr = prints_data, not all_on_stdout
    try:
        yield
    except click.exceptions.Exit as end:
        if all_on_stdout and end.exit_code:
            name = click.get_current_context().command.name
            raise StackdeckError(f"`pulumi {name}` failed", hint="Its errors are on stdout.") from None
        raise
    finally:
        results.stderr, notices.stderr = False, True
