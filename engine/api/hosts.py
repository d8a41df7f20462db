"""The facade for ad hoc work on hosts, outside any stack."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.model.errors import StackdeckError
from engine.model.redaction import Redactor
from engine.model.values import Props, Value
from engine.providers.base.call_context import FacadeContext, provides_context, using_context
from engine.providers.hosts.bolt.actions import BoltAction, RunCommand, RunScript, RunTask, Upload
from engine.providers.hosts.bolt.parameters import with_targets
from engine.providers.hosts.bolt.project import BoltProject, nearest_project
from engine.providers.hosts.bolt.runner import BoltRunner, RunListener
from engine.providers.hosts.target import LOCAL, SSH, options_for, with_credentials_concealed
from engine.providers.hosts.transport.pool import Connections
from engine.secrets.masking import mask_in_logs, masks_errors

__all__ = ["AdHocResult", "AdHocRunner", "HostSelection", "RunListener"]


@dataclass(frozen=True, slots=True)
class HostSelection:
    """The hosts to run on, and how to connect. Relative paths start in `folder`."""

    folder: Path
    targets: Sequence[str] = ()
    project: Path | None = None
    inventory: Path | None = None
    modulepath: Sequence[Path] = ()
    concurrency: int | None = None
    transport: str | None = None
    options: Props = field(default_factory=dict)
    """Transport options. As in Bolt, those in the inventory take precedence."""


@dataclass(frozen=True, slots=True)
class AdHocResult:
    ok: bool
    value: Value
    """In Bolt's JSON form, with secrets masked: a list of results, what a plan returned, or why it failed."""


@masks_errors
@provides_context
class AdHocRunner:
    """Runs commands, scripts, uploads, tasks and plans. It validates all that it can first, which blocks."""

    def __init__(self, selection: HostSelection, listener: RunListener) -> None:
        self._selection = selection
        self._secrets = Redactor()
        self._secrets.learn(with_credentials_concealed(selection.options))
        mask_in_logs(self._secrets)
        self._folder = folder = selection.folder.absolute()
        defaults = {each: options_for(each, selection.options) for each in (SSH, LOCAL)}
        with using_context(FacadeContext(self._secrets)):
            self._project = BoltProject.find(
                folder / selection.project if selection.project else nearest_project(folder),
                selection.inventory and folder / selection.inventory,
                defaults=defaults | ({"transport": selection.transport} if selection.transport else {}),
                modulepath=[folder / each for each in selection.modulepath],
            )
            concurrency = selection.concurrency or self._project.concurrency
        self._connections = Connections(folder)
        self._runner = BoltRunner(self._connections, listener, concurrency)

    async def command(self, command: str, environment: Props) -> AdHocResult:
        return await self._run(RunCommand(command, environment))

    async def script(self, script: str, arguments: Sequence[str], environment: Props) -> AdHocResult:
        return await self._run(RunScript(self._project.files, self._file(script), [*arguments], environment))

    async def upload(self, source: str, destination: str) -> AdHocResult:
        return await self._run(Upload(self._project.files, self._file(source), destination))

    async def task(self, name: str, words: Mapping[str, str], given: Props, *, noop: bool) -> AdHocResult:
        """Run a task. `words` are parameters as text from the command line, and `given` are typed values."""
        task = self._project.task(name)
        return await self._run(RunTask(task, task.parameters.from_words(words) | given, noop=noop))

    async def plan(
        self, name: str, words: Mapping[str, str], given: Props, *, noop: bool = False
    ) -> AdHocResult:
        # Imported late, because only a plan needs the evaluator.
        from engine.providers.hosts.plans.steps import PlanFailedError, dry_run, run_plan

        plan = self._project.plan(name)
        given = plan.parameters.from_words(words) | given
        if self._selection.targets:
            given = with_targets(plan.parameters, given, ",".join(self._selection.targets))
        self._secrets.learn(plan.parameters.mark_sensitive(given))
        await asyncio.to_thread(dry_run, self._project, name, given)
        try:
            return AdHocResult(
                True, self._runner.shown(await run_plan(self._project, self._runner, name, given, noop=noop))
            )
        except PlanFailedError as error:
            return AdHocResult(False, self._runner.shown(error.failure))
        finally:
            self._connections.close()

    async def _run(self, action: BoltAction) -> AdHocResult:
        if not (targets := self._project.targets(self._selection.targets)):
            raise StackdeckError(f"there is no host in {', '.join(self._selection.targets)!r}")
        try:
            results = await self._runner.run(action, targets)
        finally:
            self._connections.close()
        return AdHocResult(results.ok, self._runner.shown(results))

    def _file(self, reference: str) -> Path:
        """Resolve `reference` as a path, or else as a file of a module."""
        path = self._folder / reference
        return path if reference and path.exists() else self._project.modules.file(reference)
