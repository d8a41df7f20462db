"""The one path that every preview and every update takes. The executor decides which of the two it is."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from engine.deploy.context import Context
from engine.deploy.deferred_registrar import DeferredRegistrar
from engine.deploy.deletes import delete_undeclared
from engine.deploy.dependents import Deletion, DependentSearch, retained_by
from engine.deploy.deployment import Deployment
from engine.deploy.drift import DriftReport, read_drift
from engine.deploy.executor import Executor, Previewer, Skipped
from engine.deploy.hooks import Hooks
from engine.deploy.kept_objects import KeptObjects
from engine.deploy.missing_dependencies import report_missing_dependencies
from engine.deploy.object_index import ObjectIndex
from engine.deploy.outputs_read import keep_outputs_read
from engine.deploy.provider_registry import ProviderRegistry
from engine.deploy.read_and_import import look_up
from engine.deploy.renames import find_renames, report_collisions, report_renames
from engine.deploy.reporter import Reporter
from engine.deploy.session import OperationInputs, StackSession
from engine.deploy.step_log import StepLog
from engine.deploy.undetermined import keep_undetermined
from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.parts import parts_of
from engine.model.plan import ImportSpec, Kind, Op, Rename, Request, Step, Target
from engine.model.plugin import PluginSpec
from engine.model.record import Record
from engine.model.references import PlannedOutputs
from engine.model.revealed import revealed_outputs, with_revealed_outputs
from engine.model.urn import STACK_TYPE, Urn
from engine.model.values import has_unknown
from engine.operations.refresh import note_refresh, refresh, refresh_before_plan
from engine.operations.rollback import Rollback, snapshot_to_restore
from engine.operations.undone_rollback import warn_of_undone_rollback
from engine.operations.unmoved_code import warn_of_unmoved_code
from engine.planning.aliases import Claims
from engine.planning.scope import Scope, UrnPatterns
from engine.programs.runner import ProgramRun
from engine.state.working_state import WorkingState
from engine.support.memo import Memo
from engine.support.sources import project_path
from engine.support.tasks import uninterrupted

_DECLARES_RESOURCES = (Kind.UPDATE, Kind.ROLLBACK, Kind.REVERT)


@dataclass
class Operation:
    session: StackSession
    inputs: OperationInputs
    request: Request
    seed: str
    executor: Executor
    reporter: Reporter
    log: StepLog
    stop: asyncio.Event = field(default_factory=asyncio.Event)
    planned_outputs: PlannedOutputs | None = None
    exports_on_error: bool = False

    program_finished: bool = False
    sources: Mapping[str, str] = field(default_factory=dict)
    targets: Mapping[Urn, Target] = field(default_factory=dict)
    renames: list[Rename] = field(default_factory=list)
    drift: DriftReport = field(default_factory=DriftReport)
    deletions: list[Deletion] = field(default_factory=list)
    may_have_skipped_resources: bool = False
    outputs_read: Mapping[str, Sequence[str]] = field(default_factory=dict)
    revealed: dict[str, bool] = field(default_factory=dict)
    """Whether each stack output is the result of `unsecret`. One that is absent is not."""

    async def run(self) -> None:
        """Run the operation. Every failure goes to the reporter."""
        registry = ProviderRegistry(self.session.providers, self.executor, self.inputs.pins)
        self.targets = registry.targets
        try:
            await self._run(registry)
        except Skipped:
            pass
        except Exception as error:
            self.reporter.fail(error)

    async def _run(self, registry: ProviderRegistry) -> None:
        if self.request.kind is Kind.UPDATE:
            await self.session.warm_up()
        registrar = DeferredRegistrar(self.reporter)
        declaring = asyncio.ensure_future(self._declare(registrar))
        declaring.add_done_callback(lambda _: registrar.began.set())
        tasks = [declaring]
        try:
            await self.session.providers.load_ahead()
            records = self.executor.working_state.records
            known = {record.urn for record in records.values()}
            tasks.append(reading := asyncio.ensure_future(self._read_drift(records, registrar.began)))
            if await self._refresh(registry, known):
                hooks = Hooks(self.request.kind, self.executor, self.reporter)
                await self._deploy(registry, known, registrar, declaring, hooks)
                if not declaring.done():
                    hooks.released.set()
                    await declaring
                await reading
        finally:
            for task in tasks:
                task.cancel()
            await uninterrupted(asyncio.gather(*tasks, return_exceptions=True))
            registrar.close()

    async def _read_drift(self, records: Mapping[int, Record], began: asyncio.Event) -> None:
        """Read drift while the program runs. It uses the stored providers, since the program may change them."""
        request, session = self.request, self.session
        if self.executor.preview and request.kind in _DECLARES_RESOURCES and not request.refresh:
            registry = ProviderRegistry(
                session.providers, Previewer(WorkingState(tuple(records.values()))), self.inputs.pins
            )
            # With watches this only computes, which would hold up the program's start.
            if session.caches:
                await began.wait()
            reads = session.current_reads(records.values(), self.inputs.stored.digest)
            self.drift = await read_drift(records, request, registry, self.reporter, session.caches, reads)

    async def _refresh(self, registry: ProviderRegistry, known: set[Urn]) -> bool:
        """Refresh as the request asks. Return whether the operation continues."""
        request, executor = self.request, self.executor
        is_all = request.kind is Kind.REFRESH
        if not is_all and not request.refresh:
            if request.kind in _DECLARES_RESOURCES and request.read_objects:
                await refresh_before_plan(executor, registry, request, self.reporter)
            reverts = UrnPatterns(request.reverts)
            return not reverts or await refresh(
                executor, registry, reverts.__contains__, self.reporter, self.log, shown=False
            )
        scope = Scope(request, executor.working_state.records)
        succeeded = await refresh(executor, registry, scope.covers, self.reporter, self.log, shown=is_all)
        if is_all:
            scope.require_matches(known)
        if succeeded and not request.targets and not request.excludes and not self.stop.is_set():
            note_refresh(executor)
        return succeeded and not is_all

    async def _deploy(
        self,
        registry: ProviderRegistry,
        known: set[Urn],
        registrar: DeferredRegistrar,
        declaring: asyncio.Future[None],
        hooks: Hooks,
    ) -> None:
        request, working_state = self.request, self.executor.working_state
        old = working_state.records
        context = Context(
            inputs=self.inputs,
            request=request,
            seed=self.seed,
            old=old,
            scope=Scope(request, old),
            claims=Claims(old),
            objects=ObjectIndex(registry, working_state, old),
            registry=registry,
            executor=self.executor,
            log=self.log,
            reporter=self.reporter,
            unchanged=self.session.unchanged if self.executor.preview else Memo(),
            hooks=hooks,
            planned_outputs=self.planned_outputs,
        )
        deployment = Deployment(context, KeptObjects(self.session.state.history))
        registrar.open(deployment)
        await self._until_stopped(deployment, declaring)
        read = deployment.calls.sources.items()
        self.may_have_skipped_resources |= not declaring.done()
        self.sources = {
            **{project_path(path, self.inputs.project.root): each for path, each in read},
            **self.sources,
        }
        if request.excludes:
            self.log.held_back.update(filter(context.scope.excludes, known | deployment.goals.keys()))
        same_objects = report_collisions(context)
        # What a program that failed, or a step that didn't run, would have declared is not known.
        if self.reporter.failed or self.stop.is_set() or request.kind is Kind.IMPORT:
            self.renames = report_renames(context, same_objects, same_objects)
            if self.exports_on_error and self.program_finished:
                self._keep_exports(deployment)
            if self.executor.preview and request.kind is Kind.UPDATE:
                # The failure may be that the object of a resource which has left for another stack exists.
                new = dict.fromkeys(deployment.goals.keys() - known, Op.CREATE)
                await warn_of_unmoved_code(self.session, self.inputs, new, self.reporter)
            return
        # `--replace` may name an object of a release, to accept the loss of its data.
        parts = (
            {part.as_record(each).urn for each in old.values() for part in parts_of(each)}
            if request.replaces
            else set()
        )
        context.scope.require_matches(known | deployment.goals.keys() | parts)
        context.unchanged.end_round()
        keep_undetermined(context, deployment.unfinished, may_have_skipped=self.may_have_skipped_resources)
        if self.executor.preview:
            self.renames = report_renames(context, await find_renames(context, same_objects), same_objects)
            if self.renames and self.reporter.failed:
                return
        self._keep_exports(deployment)
        keep_outputs_read(context, self.outputs_read)
        await delete_undeclared(context, deployment.delete_first.deleted_ahead)
        self.session.providers.release_unused()
        if self.executor.preview:
            steps = self.log.completed()
            # What a conditional plan lacks may be what the other stack's update creates.
            if not self.log.conditions:
                report_missing_dependencies(context, steps)
            await self._find_dependents(deployment, steps)
            if request.kind is Kind.UPDATE:
                await warn_of_undone_rollback(self.session, self.inputs, steps, self.reporter)
                await warn_of_unmoved_code(
                    self.session, self.inputs, {step.urn: step.op for step in steps}, self.reporter
                )

    async def _find_dependents(self, deployment: Deployment, steps: list[Step]) -> None:
        context = deployment.context
        dependents = DependentSearch(context.registry, self.reporter, deployment.calls)
        self.deletions = await dependents.find(steps)
        if self.deletions:
            staying = [each for each in context.working_state.records.values() if not each.pending_delete]
            created = {step.urn for step in steps if step.op in (Op.CREATE, Op.REPLACE)}
            for error in dependents.refusals(self.deletions, [*staying, *retained_by(steps)], created):
                self.reporter.fail(error)

    async def _until_stopped(self, deployment: Deployment, declaring: asyncio.Future[None]) -> None:
        async def stopped() -> None:
            await self.stop.wait()
            await deployment.drain()
            # What was deleted ahead of a replacement is created again only when the program declares it.
            await deployment.delete_first.all_declared()

        stopping = asyncio.ensure_future(stopped())
        program_waits = deployment.context.hooks.program_waits
        waiting = asyncio.ensure_future(program_waits.wait())
        ends: list[asyncio.Future[Any]] = [declaring, stopping, waiting]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            await deployment.drain()
        finally:
            stopping.cancel()
            waiting.cancel()
            # A program that waits to run the hooks of the deletes is ended by `_run`.
            if not program_waits.is_set():
                declaring.cancel()
                await uninterrupted(asyncio.wait([declaring]))
            await uninterrupted(deployment.drain(cancel=True))
        if declaring.done() and not declaring.cancelled():
            declaring.result()

    async def _declare(self, registrar: DeferredRegistrar) -> None:
        session, inputs, request = self.session, self.inputs, self.request
        if request.kind is Kind.UPDATE:
            config, secret_keys = inputs.config.for_program()
            run = ProgramRun(
                session.program,
                inputs.stack,
                self.executor.preview,
                config,
                tuple(secret_keys),
                session.environment,
                inputs.redactor,
                session.state.organization,
                self.revealed,
            )
            result = await session.runner.run(run, registrar)
            self.sources = {**self.sources, **result.sources}
            self.may_have_skipped_resources = result.may_have_skipped_resources
            # A callback that a preview couldn't run may ask for more outputs.
            if not (run.preview and result.may_have_skipped_resources):
                self.outputs_read = result.outputs_read
            self.program_finished = result.clean
            if not result.clean and not self.reporter.failed:
                raise StackdeckError("the program didn't finish")
        elif request.kind is Kind.ROLLBACK:
            snapshot = await asyncio.to_thread(snapshot_to_restore, session, request.version, inputs.snapshot)
            self.revealed = dict.fromkeys(revealed_outputs(snapshot.records), True)
            rollback = Rollback(
                snapshot, await registrar.deployment(), inputs.stack, inputs.project.program_folder
            )
            await rollback.run()
            self.sources = {
                project_path(path, inputs.project.root): each for path, each in rollback.sources.items()
            }
            if self.executor.preview:
                self.reporter.warn(
                    f"the program is not rolled back: the next update undoes this unless it is made to match update "
                    f"{request.version}"
                )
        elif request.kind is Kind.REVERT:
            self.revealed = dict.fromkeys(revealed_outputs(inputs.snapshot.records), True)
            revert = Rollback(
                inputs.snapshot, await registrar.deployment(), inputs.stack, inputs.project.program_folder
            )
            await revert.run()
        elif request.adopt:
            await self._declare_import(await registrar.deployment(), request.adopt)
        elif request.from_terraform:
            from engine.operations.from_terraform import TerraformImporter

            await TerraformImporter(session, await registrar.deployment(), request.from_terraform).run()

    async def _declare_import(self, deployment: Deployment, spec: ImportSpec) -> None:
        """Import one resource. It is protected, so that an update before its code is added can't delete it."""
        inputs = self.inputs
        root = await deployment.register(
            Goal(STACK_TYPE, f"{inputs.project.name}-{inputs.stack}", custom=False)
        )
        urn = Urn.of(inputs.stack, inputs.project.name, spec.type, spec.name)
        if inputs.snapshot.find(urn):
            raise StackdeckError(f'"{spec.name}" is in the state already')
        if spec.type.count(":") != 2:
            raise StackdeckError(f'"{spec.name}" needs a type of the form kubernetes:apps/v1:Deployment')
        defaults = [
            each
            for each in inputs.snapshot.records
            if each.urn.is_default_provider and each.urn.package == urn.package
        ]
        plugin = PluginSpec.of(defaults[-1].inputs) if defaults else PluginSpec()
        ref = await deployment.default_provider(urn.type, plugin)
        with deployment.calls.about(urn, None):
            found = await look_up(deployment.context.registry.provider(ref), Record(urn, True, spec.id))
        goal = Goal(
            spec.type,
            spec.name,
            inputs=found.inputs,
            parent=root.urn,
            provider=ref,
            protect=True,
            import_id=spec.id,
        )
        await deployment.register(goal)

    def _keep_exports(self, deployment: Deployment) -> None:
        records = self.executor.working_state.records
        index = next(
            (index for index in deployment.context.objects.current if records[index].urn.is_root), None
        )
        if index is None or deployment.exports is None:
            return
        exports, old = deployment.exports, records[index].outputs
        if not self.executor.preview:
            # What comes from a resource that this update left out stays as it was.
            kept = {name: old[name] for name, value in exports.items() if has_unknown(value) and name in old}
            exports = {name: value for name, value in exports.items() if not has_unknown(value)} | kept
        revealed = (name for name, is_revealed in self.revealed.items() if is_revealed)
        self.executor.keep(with_revealed_outputs(replace(records[index], outputs=exports), revealed), index)
