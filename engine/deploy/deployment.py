"""The registrar that a program talks to: each declaration becomes a step, and is answered when that step has ended.

Declarations are handled concurrently. Order comes from the program, which can't declare a resource before it
has the answers that the resource depends on. A step runs in a task of its own, so it ends even if the program
dies. A failure is answered too, and whatever depends on the failed resource is skipped.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from engine.deploy.chart_dependencies import ChartDependencies
from engine.deploy.context import Context
from engine.deploy.declaration import Declaration
from engine.deploy.delete_first import DeleteFirst
from engine.deploy.executor import Skipped
from engine.deploy.hooks import with_hooks_noted
from engine.deploy.kept_objects import KeptObjects
from engine.deploy.operation_calls import OperationCalls
from engine.deploy.read_and_import import declare_import, declare_read, wants_import
from engine.deploy.resource_steps import declare_managed, is_unchanged
from engine.deploy.stack_references import WithheldOutputs
from engine.deploy.state_only_steps import declare_component, declare_provider
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError, StackWideError
from engine.model.goal import GET_RESOURCE, Delegate, Goal, Member, Outcome, RegisterResult
from engine.model.hooks import Hook
from engine.model.paths import parse_path
from engine.model.plan import Kind, Op, Step
from engine.model.plugin import TERRAFORM, PluginSpec
from engine.model.record import ProviderRef, Record
from engine.model.urn import PROVIDER_PREFIX, Urn
from engine.model.values import UNKNOWN, Props, has_unknown, unwrap
from engine.planning.aliases import former_urns
from engine.planning.decide import state_edits
from engine.providers.packages.pool import sdk_leaves_inputs_unmarked

MAX_RESOURCES = 100_000


class Deployment:
    def __init__(self, context: Context, kept: KeptObjects) -> None:
        self._kept = kept
        self.context = context
        self.delete_first = DeleteFirst(context)
        self.exports: Props | None = None
        """The stack's outputs. They are stored only after a clean end, since a failed program exports only some."""
        self.goals: dict[Urn, Goal] = {}
        self.calls = OperationCalls(context.reporter, is_preview=context.executor.preview)
        self.unfinished: set[Urn] = set()
        """The components with an output that is wholly unknown."""
        self._indexes: dict[Urn, int] = {}
        self._aliases: dict[Urn, list[Urn]] = {}
        self._accepted: dict[Urn, tuple[Urn, ...]] = {}
        for rename in context.request.renames:
            self._accepted[rename.new] = (*self._accepted.get(rename.new, ()), rename.old)
        self._renamed = {rename.old for rename in context.request.renames}
        self._failed: set[Urn] = set()
        self._left_out: dict[Urn, Urn] = {}
        """The resources that have no record under their declared URN, each with the create that it waits for."""
        self._default_providers: dict[tuple[str, str], asyncio.Future[RegisterResult]] = {}
        self._tasks: set[asyncio.Task[RegisterResult]] = set()
        self._withheld = WithheldOutputs(context.reporter)
        tasks = self._tasks
        self.calls.dependencies = ChartDependencies(context, self.goals, lambda: bool(tasks))

    async def register(self, goal: Goal) -> RegisterResult:
        task = asyncio.create_task(self._register(goal))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(task)

    async def drain(self, *, cancel: bool = False) -> None:
        """Wait for every step that has started."""
        while self._tasks:
            for task in self._tasks if cancel else ():
                task.cancel()
            await asyncio.wait(self._tasks)

    async def add_hook(self, hook: Hook) -> None:
        self.context.hooks.add(hook)

    async def wait_for_deletes(self) -> None:
        context = self.context
        # A program that never got to its end has no exports, and must cause no deletes.
        if self.exports is None:
            return
        records = context.working_state.records
        await context.hooks.hold_program(records[index] for index in records.keys() - context.objects.current)

    def report(self, diagnostic: Diagnostic) -> None:
        goal = self.goals.get(diagnostic.urn) if diagnostic.urn else None
        self.context.reporter.report(replace(diagnostic, location=goal.location) if goal else diagnostic)

    async def register_outputs(self, urn: Urn, outputs: Props) -> None:
        context, index = self.context, self._indexes.get(urn)
        context.reporter.redactor.learn(outputs)
        if any(unwrap(value) is UNKNOWN for value in outputs.values()):
            self.unfinished.add(urn)
        if urn.is_root:
            try:
                self._withheld.require_unused(outputs)
            except StackdeckError as error:
                context.reporter.fail(error, urn)
            else:
                self.exports = outputs
        elif (
            index in context.objects.current
            and not context.working_state[index].custom
            and (context.executor.preview or not has_unknown(outputs))
        ):
            context.executor.keep(replace(context.working_state[index], outputs=outputs), index)
        if index is not None:
            await context.hooks.after_record(context.working_state[index])

    async def invoke(
        self, token: str, args: Props, provider: ProviderRef | None, plugin: PluginSpec
    ) -> Props:
        if token == GET_RESOURCE:
            index = self._indexes.get(args["urn"])
            record = Record(Urn(args["urn"])) if index is None else self.context.working_state[index]
            # Pulumi serves this function from a provider, and so has that in its state.
            with suppress(Skipped):
                await self.default_provider(token, PluginSpec())
            found = {"urn": record.urn, "id": record.id, "provider": str(record.provider or "")}
            return found | {"state": record.outputs}
        try:
            provider = provider or await self.default_provider(token, plugin)
        except Skipped as reason:
            raise StackdeckError(str(reason)) from None
        registry = self.context.registry
        registry.extend(provider, plugin.extension)
        if has_unknown(args) or (
            registry.is_unknown(provider) and registry.provider(provider).needs_settings(token)
        ):
            return {}
        with self.calls.about(None, None):
            result = await registry.provider(provider).invoke(token, args)
        self.context.reporter.redactor.learn(result)
        return result

    async def delegate(self, goal: Goal) -> Delegate | None:
        context, inputs = self.context, self.context.inputs
        urn = Urn.of(inputs.stack, inputs.project.name, goal.type, goal.name, goal.parent)
        context.reporter.redactor.learn(goal.inputs)

        async def relay(method: str, message: bytes) -> bytes | None:
            if context.registry.is_unknown(ref):
                self._warn_of_undetermined(urn, goal, "its provider's settings")
                self.unfinished.add(urn)
                return None
            with self._failing(urn, goal), self.calls.about(urn, goal.location):
                return await (await context.registry.verified(ref)).relay(method, message)

        with self._failing(urn, goal):
            ref = goal.provider or await self.default_provider(urn.type, goal.plugin)
            context.registry.extend(ref, goal.plugin.extension)
            return relay if context.registry.provider(ref).is_plugin else None

    @contextmanager
    def _failing(self, urn: Urn, goal: Goal) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._failed.add(urn)
            is_reported = isinstance(error, Skipped)
            raise StackdeckError(
                str(error) if is_reported else self.context.reporter.fail(error, urn, goal.location)
            ) from None

    def _warn_of_undetermined(self, urn: Urn, goal: Goal, why: str) -> None:
        message = f"what is in it is undetermined: {why} are not known yet"
        self.context.reporter.warn(
            message, urn, goal.location, "The update asks before it changes anything in it."
        )

    async def construct(self, urn: Urn, goal: Goal) -> Sequence[Member] | None:
        context, goal = self.context, self.calls.concealed(goal)
        with self._failing(urn, goal):
            ref = goal.provider or await self.default_provider(urn.type, goal.plugin)
            if has_unknown(goal.inputs) or context.registry.is_unknown(ref):
                why = "some of its inputs" if has_unknown(goal.inputs) else "its provider's settings"
                self._warn_of_undetermined(urn, goal, why)
                return None
            with self.calls.about(urn, goal.location):
                return await (await context.registry.verified(ref)).construct(urn, goal.inputs)

    async def schema(self, package: str, plugin: PluginSpec) -> bytes:
        choice = self.context.inputs.chosen_for(package)
        with self.calls.about(None, None):
            return await self.context.registry.pool.schema(package, plugin, choice)

    async def default_provider(self, token: str, plugin: PluginSpec) -> ProviderRef:
        """Get the default provider for a type or a function. It is declared on first use, from the stack's config."""
        inputs, (package, module, *_) = self.context.inputs, (*token.split(":"), "")
        package = plugin.extended or package
        key = package, f"default_{module}" if package == TERRAFORM else plugin.default_name
        if key not in self._default_providers:
            if package != "pulumi" and not inputs.allows_default_provider(package):
                raise StackdeckError(
                    f"the stack's config disables the default provider for {package}",
                    hint="Give it a provider.",
                )
            goal = Goal(PROVIDER_PREFIX + package, key[1])
            if package == TERRAFORM:
                goal = replace(goal, inputs=inputs.config.for_terraform(module))
            elif package != "pulumi":
                goal = replace(goal, inputs=inputs.config.for_package(package), plugin=plugin)
            self._default_providers[key] = asyncio.ensure_future(self.register(goal))
        answer = await asyncio.shield(self._default_providers[key])
        if answer.outcome is not Outcome.DONE:
            raise Skipped(f"the {package} provider failed")
        return ProviderRef(answer.urn, answer.id)

    async def _register(self, goal: Goal) -> RegisterResult:
        context, inputs, goal = self.context, self.context.inputs, self.calls.concealed(goal)
        type_, parent = (goal.qualified_type, None) if goal.qualified_type else (goal.type, goal.parent)
        urn = Urn.of(inputs.stack, inputs.project.name, type_, goal.name, parent)
        declaration = None
        ended = asyncio.get_running_loop().create_future()
        try:
            async with self.delete_first.deciding:
                declaration = self._claim(goal, urn)
                if declaration.index is not None:
                    self.delete_first.claim(declaration.index, ended)
            with self.calls.about(urn, goal.location):
                return await self._declare(declaration)
        except Skipped as reason:
            outcome, detail = Outcome.SKIPPED, str(reason)
        except Exception as error:
            outcome, detail = Outcome.FAILED, context.reporter.fail(error, urn, goal.location)
        finally:
            ended.set_result(None)
        self._failed.add(urn)
        declaration = declaration or Declaration.of(goal, urn, None, None, None)
        if not declaration.is_marked and sdk_leaves_inputs_unmarked(
            urn.package, inputs.chosen_for(urn.package)
        ):
            # It failed before its provider marked the sensitive inputs, so the history gets none of them.
            declaration.set_inputs({})
        planned = context.executor.approval and context.executor.approval.planned(urn)
        context.log.ended(
            planned if planned and outcome is Outcome.SKIPPED else declaration.step, outcome, detail
        )
        return RegisterResult(urn, outcome=outcome)

    def _claim(self, goal: Goal, urn: Urn) -> Declaration:
        context = self.context
        if first := self.goals.get(urn):
            where = f" at {first.location}" if first.location else ""
            raise StackdeckError(
                f"this name is declared already{where}", hint="Give one of the two another name."
            )
        if len(self.goals) >= MAX_RESOURCES:
            raise StackWideError(
                f"the program declares more than {MAX_RESOURCES:,} resources", hint="Split the stack."
            )
        if not goal.name or "::" in goal.type:
            raise StackdeckError("a resource needs a name, and a type without ::")
        self.goals[urn] = goal
        accepted = self._accepted.get(urn, ())
        inherited = self._aliases.get(goal.parent, []) if goal.parent else []
        aliased = replace(goal, aliases=goal.aliases + accepted) if accepted else goal
        own = former_urns(aliased, urn, ())
        aliases = self._aliases[urn] = former_urns(aliased, urn, inherited) if inherited else own
        # An inherited alias must not take a record that an accepted rename gives to another resource.
        index = context.claims.claim(
            urn, [each for each in aliases if each not in self._renamed or each in own]
        )
        if index is None:
            context.executor.expect(urn)
        # A resource that was deleted ahead of a replacement is compared with its record from before that.
        old = None if index is None else context.working_state.current(context.old[index])
        parent_index = self._indexes.get(goal.parent) if goal.parent else None
        return Declaration.of(
            goal, urn, None if parent_index is None else context.working_state[parent_index], index, old
        )

    async def _declare(self, declaration: Declaration) -> RegisterResult:
        context, goal, urn = self.context, declaration.goal, declaration.new.urn
        # A rollback refuses a resource for its stored inputs, which don't matter if it is left out.
        if goal.refusal and context.request.kind not in (Kind.ROLLBACK, Kind.REVERT):
            raise StackdeckError(goal.refusal)
        for pattern in *goal.ignore_changes, *goal.replace_on_changes, *goal.hide_diffs:
            parse_path(pattern)
        if blocker := next((each for each in declaration.new.needs() if each in self._failed), None):
            raise Skipped(f"it needs {blocker.label}")
        blocker = next((each for each in declaration.new.needs() if each in context.hooks.failed), None)
        # What a replacement has deleted ahead is created again all the same.
        if blocker and declaration.index not in self.delete_first.deleted_ahead:
            raise Skipped(f"it needs {blocker.label}, whose hook failed")
        declaration.deleted_ahead = await self.delete_first.wait_for_deletion(declaration.index)
        if not await self._is_included(declaration):
            return self._leave_out(declaration)
        if goal.refusal:
            raise StackdeckError(goal.refusal)
        self._withheld.require_unused(goal.inputs)
        if goal.custom and not context.executor.preview and has_unknown(goal.inputs):
            raise StackdeckError("an input comes from a resource that failed or that this update leaves out")
        if not context.executor.preview and has_unknown(goal.replacement_trigger):
            raise StackdeckError("its replacement trigger comes from a resource that this update leaves out")
        if goal.custom and not urn.is_provider and goal.provider is None:
            provider = await self.default_provider(urn.type, goal.plugin)
            declaration.new = replace(declaration.new, provider=provider)
        if declaration.new.is_physical:
            context.registry.extend(declaration.new.provider, declaration.new.extension)
            serving = context.registry.provider(declaration.new.provider)
            if serving.marks_sensitive_inputs:
                declaration.set_inputs(await serving.mark_sensitive(urn, goal.inputs))
            declaration.is_marked = True
        index = self._indexes[urn] = await self._take_step(declaration)
        record = context.reporter.marks.record(context.objects.mark_current(index))
        step = declaration.step
        step = with_hooks_noted(step if step.new is record else replace(step, new=record))
        if step.edits_state:
            context.reporter.redactor.learn(record.outputs)
        self._withheld.note(record)
        context.log.registered(step)
        is_final = context.executor.preview and record.custom and step.op is Op.SAME and not step.uncertain
        return RegisterResult(urn, record.id, record.outputs if record.custom else {}, is_final=is_final)

    async def _is_included(self, declaration: Declaration) -> bool:
        context, old, urn = self.context, declaration.step.old, declaration.new.urn
        is_admitted = context.scope.admit(declaration.new, old)
        is_plain_read = declaration.goal.read_id is not None and (old is None or old.external)
        missing = self._missing(declaration)
        if missing is None:
            # Reading changes nothing, so a read is made for whichever resource in scope may need it.
            return is_admitted or is_plain_read
        # A resource with no change of its own can't be unticked, so it is left out with the create that it needs.
        if not is_admitted or (
            not context.scope.names(urn) and (is_plain_read or await is_unchanged(context, declaration))
        ):
            return False
        raise StackdeckError(
            f"it needs {missing.label}, which doesn't exist yet and which this update leaves out",
            hint="Include that too, or leave this out as well."
            if context.scope.excludes(missing)
            else f"Include it: --target '{missing.pattern}'.",
        )

    def _missing(self, declaration: Declaration) -> Urn | None:
        return next(
            (self._left_out[each] for each in declaration.new.needs() if each in self._left_out), None
        )

    async def _take_step(self, declaration: Declaration) -> int:
        if not declaration.goal.custom:
            return await declare_component(self.context, declaration)
        if declaration.new.urn.is_provider:
            return await declare_provider(self.context, declaration)
        if declaration.goal.read_id is not None:
            return await declare_read(self.context, declaration)
        await self._kept.import_if_kept(self.context, declaration)
        if wants_import(declaration):
            return await declare_import(self.context, declaration)
        return await declare_managed(self.context, self.delete_first, declaration)

    def _leave_out(self, declaration: Declaration) -> RegisterResult:
        """Keep the record of a resource that is out of scope, under its new URN if its parent was renamed."""
        context, old, index, urn = self.context, declaration.step.old, declaration.index, declaration.new.urn
        if declaration.deleted_ahead:
            raise StackdeckError(
                f"this update can't leave it out: {declaration.deleted_ahead.reason}",
                hint="Include it, or leave that out as well.",
            )
        if index is not None:
            context.objects.mark_declared(index)
        if old is None or index is None or old.pending_replacement:
            is_read = declaration.goal.read_id is not None
            self._left_out[urn] = (self._missing(declaration) if is_read else None) or urn
            return RegisterResult(urn, outcome=Outcome.SKIPPED)
        kept, parent = replace(old, tainted=context.working_state[index].tainted), declaration.new.parent
        if old.urn != urn and parent and parent in self._left_out:
            self._left_out[urn] = self._left_out[parent]
        elif old.urn != urn:
            kept = replace(kept, urn=urn, parent=parent)
        self._indexes[urn] = context.executor.keep(kept, index)
        context.log.ended(Step(Op.SAME, kept.urn, old, kept, notes=state_edits(old, kept)))
        return RegisterResult(urn, kept.id, kept.outputs if kept.custom else {})
