"""Runs the hooks of one operation.

A hook runs after its step is approved. A preview runs only those that ask for it, but checks that the others
are there. A failed "before" hook stops its step. A failed "after" hook leaves the step done, and fails the update.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import replace

from engine.deploy.executor import Executor
from engine.deploy.reporter import Reporter
from engine.model.errors import OutcomeUnknownError, StackdeckError, StackWideError
from engine.model.hooks import AROUND_CREATE, AROUND_DELETE, AROUND_UPDATE, HOOKS_NOTE, Hook, HookCall, Moment
from engine.model.plan import Kind, Op, Step
from engine.model.record import Record
from engine.model.urn import Urn

_MAX_TRIES = 100


class Hooks:
    def __init__(self, kind: Kind, executor: Executor, reporter: Reporter) -> None:
        self.failed: set[Urn] = set()
        """The resources whose step is done, but whose "after" hook failed."""
        self.program_waits = asyncio.Event()
        """Set when the program has declared everything, and stays only to run the hooks of the deletes."""
        self.released = asyncio.Event()
        self._kind = kind
        self._executor = executor
        self._reporter = reporter
        self._registered: dict[tuple[str, bool], Hook] = {}
        self._postponed: dict[Urn, Step] = {}

    def add(self, hook: Hook) -> None:
        if self._registered.setdefault((hook.name, hook.is_error_hook), hook) is not hook:
            raise StackdeckError(f'two hooks have the name "{hook.name}"')

    async def hold_program(self, going: Iterable[Record]) -> None:
        """Keep the program running until the deletes have ended, if one of them may run a hook."""
        wanted = (
            self._registered.get((name, moment is Moment.ON_ERROR))
            for record in going
            for moment in (*AROUND_DELETE, Moment.ON_ERROR)
            for name in record.hooks.get(moment, ())
        )
        if any(hook and self._runs_now(hook) for hook in wanted):
            self.program_waits.set()
            await self.released.wait()

    async def before(self, step: Step, old: Record | None, new: Record | None) -> None:
        """Run the hooks before a create (no `old`), an update, or a delete (no `new`)."""
        call, later = (HookCall(moment, old, new) for moment in _around(old, new))
        # Nothing is begun whose "after" hook can't run.
        self._find(later)
        if hooks := self._find(call):
            self._executor.require_running(step)
            await self._run(hooks, call)

    async def after(self, old: Record | None, new: Record | None) -> None:
        call = HookCall(_around(old, new)[1], old, new)
        try:
            await self._run(self._find(call), call)
        except StackdeckError as error:
            self.failed.add(call.record.urn)
            self._reporter.fail(error, call.record.urn, call.location)

    async def before_record(self, step: Step) -> None:
        """Run the hooks before the step of a component or a provider. `after_record` runs the rest."""
        if step.is_change and step.record.hooks:
            await self.before(step, _updated(step), step.new)
            self._postponed[step.urn] = step

    async def after_record(self, record: Record) -> None:
        if step := self._postponed.pop(record.urn, None):
            await self.after(_updated(step), record)

    async def should_retry(
        self, old: Record | None, new: Record | None, failures: list[StackdeckError]
    ) -> bool:
        """Ask the error hooks about the last of `failures`. A write whose outcome is unknown is never repeated."""
        errors = tuple(self._reporter.mask(each) for each in reversed(failures))
        call = HookCall(Moment.ON_ERROR, old, new, errors)
        if self._executor.preview or isinstance(failures[-1], OutcomeUnknownError | StackWideError):
            return False
        urn, location, is_wanted = call.record.urn, call.location, False
        for name in call.record.hooks.get(Moment.ON_ERROR, ()) if len(failures) < _MAX_TRIES else ():
            try:
                is_wanted |= await self._lookup(call, name).run(call)
            except StackdeckError as error:
                self._reporter.fail(error, urn, location)
                return False
        if is_wanted:
            self._reporter.warn(
                f"retrying {call.operation} at an error hook's request, after: {errors[0]}", urn, location
            )
        return is_wanted

    def _runs_now(self, hook: Hook) -> bool:
        return hook.in_previews or not self._executor.preview

    def _find(self, call: HookCall) -> list[Hook]:
        named = [self._lookup(call, name) for name in call.record.hooks.get(call.moment, ())]
        return list(filter(self._runs_now, named))

    def _lookup(self, call: HookCall, name: str) -> Hook:
        if hook := self._registered.get((name, call.moment is Moment.ON_ERROR)):
            return hook
        label = f'its {call.moment.option} hook "{name}"'
        if self._kind is Kind.UPDATE:
            raise StackdeckError(
                f"{label} is not in the program",
                hint="Keep the hook until the resource is deleted, or first update the resource without it.",
            )
        raise StackdeckError(
            f"{label} needs the program, which a {self._kind} doesn't run",
            hint="Make this change in the program and run `stackdeck up`, or first update it without the hook.",
        )

    async def _run(self, hooks: list[Hook], call: HookCall) -> None:
        for hook in hooks:
            try:
                await hook.run(call)
            except StackdeckError as error:
                if not hook.ignores_errors:
                    raise
                self._reporter.warn(error.diagnostic.message, call.record.urn, call.location)


def with_hooks_noted(step: Step) -> Step:
    """Add a note that lists the hooks which the step runs."""
    if not step.record.hooks and not (step.old and step.old.hooks):
        return step
    wanted: list[tuple[Record | None, tuple[Moment, ...]]] = []
    if step.op in (Op.CREATE, Op.REPLACE):
        wanted.append((step.new, AROUND_CREATE))
    if (
        step.op is Op.UPDATE
        or (step.op is Op.IMPORT and step.changed)
        or (step.op is Op.REPLACE and step.uncertain)
    ):
        wanted.append((step.new, AROUND_UPDATE))
    if step.op is Op.DELETE or (step.op is Op.REPLACE and step.record.custom):
        wanted.append((step.old if step.old and has_delete_hooks(step.old) else None, AROUND_DELETE))
    if wanted:
        wanted.append((step.record, (Moment.ON_ERROR,)))
    listed = [
        f"{moment.option} {', '.join(record.hooks[moment])}"
        for record, moments in wanted
        for moment in moments
        if record and moment in record.hooks
    ]
    return replace(step, notes=(*step.notes, HOOKS_NOTE + "; ".join(listed))) if listed else step


def has_delete_hooks(record: Record) -> bool:
    """Whether removing the record runs hooks. That of an object which is gone already doesn't."""
    return not record.pending_replacement and not record.hooks.keys().isdisjoint(AROUND_DELETE)


def _around(old: Record | None, new: Record | None) -> tuple[Moment, Moment]:
    if new is None:
        return AROUND_DELETE
    return AROUND_UPDATE if old else AROUND_CREATE


def _updated(step: Step) -> Record | None:
    return step.old if step.op is Op.UPDATE else None
