"""Which of a plan's changes are ticked. What is ticked can always be applied without the rest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from engine.model.plan import Op, Step
from engine.model.urn import Urn

_MAKES_AN_OBJECT = (Op.CREATE, Op.REPLACE, Op.IMPORT)


def is_tickable(step: Step) -> bool:
    """The root and the default providers come and go with whatever is ticked."""
    return (step.is_change or step.edits_state) and not step.is_hidden and not step.urn.is_root


class Ticks:
    """By URN, since that is how a plan leaves things out."""

    def __init__(self) -> None:
        self.tickable: set[Urn] = set()
        self.unticked: set[Urn] = set()
        self.reasons: dict[Urn, str] = {}
        """Why a tick that the user didn't touch has changed."""
        self._needs: dict[Urn, set[Urn]] = {}
        self._needed_by: dict[Urn, set[Urn]] = {}

    def follow(self, steps: Sequence[Step]) -> None:
        """A new plan keeps the ticks of the last one. A new change is ticked, unless it needs one that isn't."""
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

    def toggle(self, urn: Urn) -> list[Urn]:
        """Gives the others that went along."""
        self.reasons.pop(urn, None)
        if urn not in self.unticked:
            self.unticked.add(urn)
            return self._untick_dependents([urn])
        self.unticked.remove(urn)
        pulled = [urn]
        for each in pulled:
            for needed in sorted(self._needs[each] & self.unticked):
                self.unticked.remove(needed)
                self.reasons[needed] = f"needed by {each.label}"
                pulled.append(needed)
        for each, reason in list(self.reasons.items()):
            if (
                each in self.unticked
                and reason.startswith("needs")
                and self._needs[each].isdisjoint(self.unticked)
            ):
                del self.reasons[each]
        return pulled[1:]

    def set_all(self, *, ticked: bool) -> None:
        self.unticked = set() if ticked else set(self.tickable)
        self.reasons = {}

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
    """Pairs of a change and one that it can't do without."""
    coming = {step.urn: step for step in changes if step.new}
    going = {step.urn for step in changes if step.is_destructive}
    for step in changes:
        for urn in step.new.needs() if step.new else ():
            if urn in coming and (coming[urn].op in _MAKES_AN_OBJECT or _takes_a_change_from(step, urn)):
                yield step.urn, urn
        # An object can go only once nothing uses it.
        for urn in step.old.needs() if step.old else ():
            if urn in going:
                yield urn, step.urn


def _takes_a_change_from(step: Step, urn: Urn) -> bool:
    """The SDK says which resources each top-level input comes from, and no more."""
    sources = step.record.property_dependencies
    changed = sources if step.op is Op.CREATE else {str(path[0]) for path in step.changed}
    return any(urn in sources.get(name, ()) for name in changed)
