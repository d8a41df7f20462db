"""Which of a plan's changes are ticked. The ticked changes can always be applied without the rest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from engine.model.plan import Op, Step
from engine.model.urn import Urn

_MAKES_AN_OBJECT = (Op.CREATE, Op.REPLACE, Op.IMPORT)


def is_tickable(step: Step) -> bool:
    """Whether a step has a tick box. The root and default providers have none: they follow what is ticked."""
    return (step.is_change or step.edits_state) and not step.is_hidden and not step.urn.is_root


class Ticks:
    """The ticks, kept by URN because a request excludes resources by URN."""

    def __init__(self) -> None:
        self.tickable: set[Urn] = set()
        self.unticked: set[Urn] = set()
        self.reasons: dict[Urn, str] = {}
        """Why a resource was ticked or unticked automatically."""
        self._needs: dict[Urn, set[Urn]] = {}
        self._needed_by: dict[Urn, set[Urn]] = {}

    def follow(self, steps: Sequence[Step]) -> None:
        """Carry the ticks over to a new plan. A new change is ticked unless it depends on an unticked one."""
        changes = [step for step in steps if is_tickable(step)]
        self.tickable = {step.urn for step in changes}
        self._needs, self._needed_by = defaultdict(set), defaultdict(set)
        for one, other in _needs(changes):
            self._needs[one].add(other)
            self._needed_by[other].add(one)
        self.unticked &= self.tickable
        self.reasons = {
            urn: reason
            for urn, reason in self.reasons.items()
            if urn in self.unticked and not self._needs[urn].isdisjoint(self.unticked)
        }
        self._untick_dependents(sorted(self.unticked))

    def toggle(self, urns: Sequence[Urn]) -> list[Urn]:
        """Untick `urns` if all are ticked, and otherwise tick them. Return the other resources that went with them."""
        for urn in urns:
            self.reasons.pop(urn, None)
        if self.unticked.isdisjoint(urns):
            self.unticked.update(urns)
            return self._untick_dependents(urns)
        self.unticked.difference_update(urns)
        pulled = list(urns)
        for each in pulled:
            for needed in sorted(self._needs[each] & self.unticked):
                self.unticked.remove(needed)
                self.reasons[needed] = f"needed by {each.label}"
                pulled.append(needed)
        for each in self.unticked & self.reasons.keys():
            if self._needs[each].isdisjoint(self.unticked):
                del self.reasons[each]
        return pulled[len(urns) :]

    def _untick_dependents(self, urns: Iterable[Urn]) -> list[Urn]:
        todo = list(urns)
        given = len(todo)
        for each in todo:
            for dependent in sorted(self._needed_by[each] - self.unticked):
                self.unticked.add(dependent)
                self.reasons[dependent] = f"needs {each.label}"
                todo.append(dependent)
        return todo[given:]


def _needs(changes: Sequence[Step]) -> Iterator[tuple[Urn, Urn]]:
    """Yield pairs of a change and a change that it requires."""
    coming = {step.urn: step for step in changes if step.new}
    going = {step.urn for step in changes if step.is_destructive}
    for step in changes:
        for urn in step.new.needs() if step.new else ():
            if urn in coming and (coming[urn].op in _MAKES_AN_OBJECT or _takes_a_change_from(step, urn)):
                yield step.urn, urn
        # An object can be deleted only when nothing uses it.
        for urn in step.old.needs() if step.old else ():
            if urn in going:
                yield urn, step.urn


def _takes_a_change_from(step: Step, urn: Urn) -> bool:
    """Whether a changed input comes from `urn`. The SDK reports dependencies only for top-level inputs."""
    sources = step.record.property_dependencies
    changed = sources if step.op is Op.CREATE else {str(path[0]) for path in step.changed}
    return any(urn in sources.get(name, ()) for name in changed)
