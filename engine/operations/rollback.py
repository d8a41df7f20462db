"""Declares the resources of an earlier update again, from its stored inputs, without running the program."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from engine.deploy.session import StackSession
from engine.model.errors import StackdeckError
from engine.model.goal import Goal, Outcome, RegisterResult, Registrar
from engine.model.paths import PropertyPath, format_path, value_at
from engine.model.plan import Kind
from engine.model.plugin import PluginSpec
from engine.model.record import ProviderRef, Record, Snapshot
from engine.model.urn import Urn
from engine.model.values import ABSENT, UNKNOWN, Secret, Value, has_unknown, leaves, map_leaves, reveal
from engine.operations.past_moves import trace_moves
from engine.planning.diff import changed_paths
from engine.planning.past_moves import under_current_names
from engine.programs.assets import Hasher, has_assets
from engine.state.interface import History

# Anything shorter, such as a revision number, turns up in other values by chance.
_MIN_DISTINCTIVE_LENGTH = 7


def snapshot_to_restore(session: StackSession, version: int, current: Snapshot) -> Snapshot:
    """Read the state after update `version`, with the names and parents that its resources have now. It blocks."""
    history = session.state.history
    then = history.snapshot(version, session.state_keys)
    _require_no_action(history, version)
    _require_no_state_move_since(history, version)
    return under_current_names(then, current, trace_moves(history, then, current, version))


def _require_no_action(history: History, version: int) -> None:
    earlier = (each for each in history.newest_first() if each.version <= version)
    if (entry := next(earlier)).is_action:
        update = next((each for each in earlier if not each.is_action), None)
        raise StackdeckError(
            f"{version} is a {entry.kind}, which deployed nothing to roll back to",
            hint=f"The update before it is {update.version}." if update else "",
        )


def _require_no_state_move_since(history: History, version: int) -> None:
    """Refuse a rollback across a `state move`. It would create again what has left, or delete what has arrived."""
    for update in takewhile(lambda each: each.version > version, history.newest_first()):
        if update.kind == Kind.STATE_MOVE:
            raise StackdeckError(
                f"update {version} can't be rolled back to: it is older than update {update.version}, "
                f"a `state move` ({update.message})",
                hint=f"Choose update {update.version} or a later one, or restore the old values in the program.",
            )


class Rollback:
    def __init__(self, snapshot: Snapshot, registrar: Registrar, stack: str, program_folder: Path) -> None:
        _require_no_partial_replacement(snapshot)
        self._stack = stack
        self._records = {
            each.urn: each
            for each in snapshot.records
            if not each.pending_delete and not each.pending_replacement
        }
        self._leftovers = [each for each in snapshot.records if each.pending_delete]
        self._registrar = registrar
        self._hasher = Hasher(program_folder)
        self._answers: dict[Urn, asyncio.Task[RegisterResult]] = {}

    @property
    def sources(self) -> dict[str, str]:
        return self._hasher.sources

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for record in self._records.values():
                if not record.urn.is_default_provider:
                    self._answers[record.urn] = group.create_task(self._declare(record))
        outdated = {
            text: now
            for urn, task in self._answers.items()
            for _, text, now in _outdated(self._records[urn], task.result())
        }
        for urn, task in self._answers.items():
            if not self._records[urn].custom:
                outputs = map_leaves(
                    self._records[urn].outputs, lambda leaf: _with_current_values(leaf, outdated)
                )
                await self._registrar.register_outputs(task.result().urn, outputs)

    async def _declare(self, record: Record) -> RegisterResult:
        answers = {urn: await self._answers[urn] for urn in record.needs() if urn in self._answers}

        def now(urns: tuple[Urn, ...]) -> tuple[Urn, ...]:
            return tuple(answers[urn].urn for urn in urns if urn in answers)

        provider = self._records.get(record.provider.urn) if record.provider else None
        explicit = answers.get(provider.urn) if provider else None
        plugin = PluginSpec.of(provider.inputs) if provider else PluginSpec()
        if provider and record.extension:
            plugin = replace(plugin, extension=record.extension, extended=provider.urn.package)
        goal = Goal(
            type=record.urn.type,
            name=f"{record.urn.project}-{self._stack}" if record.urn.is_root else record.urn.name,
            qualified_type=record.urn.qualified_type,
            custom=record.custom,
            inputs=record.inputs,
            parent=answers[record.parent].urn if record.parent in answers else None,
            provider=ProviderRef(explicit.urn, explicit.id) if explicit else None,
            plugin=plugin,
            dependencies=now(record.dependencies),
            property_dependencies={key: now(urns) for key, urns in record.property_dependencies.items()},
            protect=record.protect,
            retain_on_delete=record.retain_on_delete,
            deleted_with=answers[record.deleted_with].urn if record.deleted_with in answers else None,
            ignore_changes=record.ignore_changes,
            replace_on_changes=record.replace_on_changes,
            additional_secret_outputs=record.additional_secret_outputs,
            timeouts=record.timeouts,
            replace_with=now(record.replace_with),
            replacement_trigger=record.replacement_trigger,
            hide_diffs=record.hide_diffs,
            hooks=record.hooks,
            member_dependencies=now(record.member_dependencies),
            read_id=record.id if record.external else None,
            location=record.location,
            refusal=await self._refusal_for(record) if record.custom else "",
        )
        return await self._registrar.register(goal)

    async def _refusal_for(self, record: Record) -> str:
        """Why the stored inputs can't be used as they are, if they can't."""
        if has_assets(record.inputs):
            try:
                hashed = await asyncio.to_thread(self._hasher.hashed, record.inputs)
            except StackdeckError as error:
                return f"it can't be rolled back: {error}"
            if changed := changed_paths(record.inputs, hashed):
                return (
                    f"it can't be rolled back: the files behind {format_path(changed[0])} have changed since"
                )
        texts = [leaf for leaf in leaves(reveal(record.inputs)) if isinstance(leaf, str)]
        texts += [record.id] if record.external else []
        for urn, answer in self._value_sources(record).items():
            # An update that was cut short may have left it with the values of an even earlier object.
            then = self._records[urn]
            generations = [
                then,
                *(replace(each, inputs=then.inputs) for each in self._leftovers if each.urn == urn),
            ]
            for path, text, _ in (found for each in generations for found in _outdated(each, answer)):
                if any(text in each for each in texts):
                    return f"it can't be rolled back: it holds the {format_path(path)} of {urn.label}, since replaced"
        return ""

    def _value_sources(self, record: Record) -> dict[Urn, RegisterResult]:
        """Collect the dependencies' results, following reads: a preview doesn't read an object that will change."""
        urns = list(record.dependencies)
        for urn in urns:
            if urn in self._answers and self._records[urn].external:
                urns += [each for each in self._records[urn].dependencies if each not in urns]
        return {urn: self._answers[urn].result() for urn in urns if urn in self._answers}


def _require_no_partial_replacement(snapshot: Snapshot) -> None:
    """Refuse a snapshot from the middle of a replacement: some of its inputs refer to deleted objects."""
    retired = {each.ref for each in snapshot.records if each.pending_delete and each.urn.is_provider}
    for record in (each for each in snapshot.records if not each.pending_delete):
        if record.pending_replacement or record.provider in retired:
            raise StackdeckError(
                f"that update can't be rolled back to: it ended while {record.urn.label} was being replaced",
                hint="Choose an earlier or a later one.",
            )


def _outdated(then: Record, now: RegisterResult) -> Iterator[tuple[PropertyPath, str, Value]]:
    """List the values that the provider gave this resource in that update, and that it won't have again."""
    if not then.is_physical or now.outcome is not Outcome.DONE:
        return
    before, after = reveal(then.outputs | {"id": then.id}), reveal(now.outputs | {"id": now.id or UNKNOWN})
    declared = {leaf for leaf in leaves(reveal(then.inputs)) if isinstance(leaf, str)}
    for path in changed_paths(before, after):
        current = value_at(after, path)
        for text in leaves(value_at(before, path)) if not str(path[0]).startswith("__") else ():
            is_distinctive = isinstance(text, str) and (
                len(text) >= _MIN_DISTINCTIVE_LENGTH or path == ("id",)
            )
            if is_distinctive and text and text not in declared and current is not ABSENT:
                yield path, text, current


def _with_current_values(leaf: Value, outdated: dict[str, Value]) -> Value:
    """Substitute the current values of replaced resources in an export."""
    if isinstance(leaf, Secret):
        return Secret(map_leaves(leaf.value, lambda inner: _with_current_values(inner, outdated)))
    for text, now in outdated.items():
        if isinstance(leaf, str) and text in leaf:
            if has_unknown(now) or not isinstance(now, str):
                return UNKNOWN
            leaf = leaf.replace(text, now)
    return leaf
