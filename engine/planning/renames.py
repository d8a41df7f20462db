"""Pairs the resources that a plan would create with those that it would delete, where both are one resource.

The evidence, strongest first: both are the same object; their parents are a pair; they have the same type and
name; they have equal inputs. A pair is made only if neither side has another partner on the same evidence. Each
pair can reveal others, so the rules run until none makes a pair.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from engine.model.goal import Goal
from engine.model.plan import Step
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Props, has_unknown
from engine.planning.aliases import former_urns
from engine.planning.equal_inputs import InputIndex, generated_values, is_equal, with_old_values

# Comparing a pair calls a provider. A resource with more candidates than this counts as ambiguous.
_MAX_CANDIDATES = 8

Candidates = dict[Urn, frozenset[Urn]]
"""For each created resource, the deleted ones that it may be."""


class RenameSearch:
    """Call `advance` until it returns nothing, and answer each pair that it returns with `note_checked`."""

    def __init__(
        self,
        deleted: Iterable[Record],
        created: Iterable[Step],
        continued: Iterable[Step],
        same_objects: Mapping[Urn, Urn],
        same_target: Callable[[Record, Record], bool],
    ) -> None:
        self.pairs: dict[Urn, Urn] = {}
        """The old URN for each new one."""
        self._deleted = {record.urn: record for record in deleted}
        self._created = {step.urn: step for step in created}
        self._unpaired_old, self._unpaired_new = set(self._deleted), dict(self._created)
        self._same_target = same_target
        self._index = InputIndex(self._deleted.values())
        self._children: dict[Urn | None, list[Urn]] = defaultdict(list)
        for step in self._created.values():
            self._children[step.record.parent].append(step.urn)
        self._needed_before: dict[Urn, list[frozenset[Urn]]] = defaultdict(list)
        """For each created resource, what each of its users needed before."""
        self._candidates: dict[tuple[Urn, int], frozenset[Urn]] = {}
        self._checked: dict[tuple[Urn, Urn], Props | None] = {}
        for step in continued:
            if step.old and step.new:
                self._note_user(step.old, step.new)
        self._pair_all(same_objects)

    def advance(self) -> list[tuple[Record, Step]]:
        """Make every pair that can be made. Return those that can't be judged before their provider's check."""
        while self._unpaired_old and self._unpaired_new:
            if self._pair_all(self._with_same_name()):
                continue
            candidates = {urn: found for urn in self._unpaired_new if (found := self._candidates_for(urn))}
            for narrow in self._anywhere, self._with_same_user, self._with_same_needs:
                narrowed = narrow(candidates)
                unchecked = [
                    (self._deleted[old], self._created[new])
                    for new, olds in narrowed.items()
                    if len(olds) <= _MAX_CANDIDATES
                    for old in sorted(olds)
                    if (old, new) not in self._checked
                ]
                if unchecked:
                    return unchecked
                if self._pair_all(self._with_equal_inputs(narrowed)):
                    break
            else:
                break
        return []

    def note_checked(self, old: Record, new: Step, inputs: Props | None) -> None:
        """Note the inputs that `new` would have as the successor of `old`. None if it can't be that."""
        self._checked[old.urn, new.urn] = inputs

    def _pair_all(self, pairs: Mapping[Urn, Urn]) -> bool:
        """Make these pairs, and pair their children as an alias would. Return whether there were any."""
        made = [new for new, old in pairs.items() if self._pair(old, new)]
        for parent in made:
            for child in self._children[parent]:
                goal = Goal(child.type, child.name, parent=parent)
                formers = (
                    each
                    for each in former_urns(goal, child, [self.pairs[parent]])
                    if each in self._unpaired_old and self._is_compatible(each, child)
                )
                if (former := next(formers, None)) and self._pair(former, child):
                    made.append(child)
        return bool(made)

    def _pair(self, old: Urn, new: Urn) -> bool:
        if old not in self._unpaired_old or new not in self._unpaired_new:
            return False
        self.pairs[new] = old
        self._unpaired_old.remove(old)
        self._note_user(self._deleted[old], self._unpaired_new.pop(new).record)
        return True

    def _note_user(self, old: Record, new: Record) -> None:
        if before := frozenset(each for each in old.needs() if each in self._deleted):
            for urn in self._created.keys() & set(new.needs()):
                self._needed_before[urn].append(before)

    def _is_compatible(self, old: Urn, new: Urn) -> bool:
        before, after = self._deleted[old], self._created[new].record
        return before.custom == after.custom and self._same_target(before, after)

    def _with_same_name(self) -> dict[Urn, Urn]:
        named = defaultdict(list)
        for old in self._unpaired_old:
            named[old.type, old.name].append(old)
        return _unambiguous(
            {
                new: [old for old in named[new.type, new.name] if self._is_compatible(old, new)]
                for new in self._unpaired_new
            }
        )

    def _with_equal_inputs(self, candidates: Candidates) -> dict[Urn, Urn]:
        uncompared = {olds for olds in candidates.values() if len(olds) > _MAX_CANDIDATES}
        equal = {
            new: [old for old in olds if self._has_equal_inputs(old, new)]
            for new, olds in candidates.items()
            if olds not in uncompared
        }
        return _unambiguous(equal, frozenset().union(*uncompared))

    def _has_equal_inputs(self, old: Urn, new: Urn) -> bool:
        inputs, before = self._checked[old, new], self._deleted[old]
        if inputs is None or not self._is_compatible(old, new):
            return False
        dependencies = self._created[new].record.dependencies
        # An unknown stands for the old value only if it comes from the same resources as that did.
        if has_unknown(inputs) and self._as_before(dependencies) != frozenset(before.dependencies):
            return False
        return is_equal(before.inputs, with_old_values(inputs, self._generated_by(dependencies)))

    def _candidates_for(self, urn: Urn) -> frozenset[Urn]:
        step = self._created[urn]
        dependencies = step.record.dependencies
        paired = sum(each in self.pairs for each in dependencies)
        if (urn, paired) not in self._candidates:
            inputs = with_old_values(step.record.inputs, self._generated_by(dependencies))
            is_comparable = paired or not has_unknown(inputs)
            found = self._index.candidates(urn.type, inputs, step.declared) if is_comparable else frozenset()
            self._candidates[urn, paired] = found
        return self._candidates[urn, paired]

    def _generated_by(self, urns: Iterable[Urn]) -> dict[str, str]:
        return {
            now: before
            for urn in urns
            if urn in self.pairs
            for now, before in generated_values(self._deleted[self.pairs[urn]], self._created[urn])
        }

    def _as_before(self, urns: Iterable[Urn]) -> frozenset[Urn]:
        return frozenset(self.pairs.get(each, each) for each in urns)

    def _anywhere(self, candidates: Candidates) -> Candidates:
        unpaired = {olds: olds & self._unpaired_old for olds in set(candidates.values())}
        return {new: unpaired[olds] for new, olds in candidates.items()}

    def _with_same_user(self, candidates: Candidates) -> Candidates:
        """Keep the candidates that a user of the new resource used before, as a Deployment does its ConfigMap."""
        return {
            new: frozenset().union(*(olds & each for each in self._needed_before[new])) & self._unpaired_old
            for new, olds in candidates.items()
        }

    def _with_same_needs(self, candidates: Candidates) -> Candidates:
        """Keep the candidates that had the new resource's parent, provider and dependencies."""
        needing: dict[frozenset[Urn], set[Urn]] = defaultdict(set)
        for old in self._unpaired_old:
            needing[frozenset(self._deleted[old].needs())].add(old)
        return {
            new: olds & needing[self._as_before(self._created[new].record.needs())]
            for new, olds in candidates.items()
        }


def _unambiguous(partners: Mapping[Urn, Sequence[Urn]], contested: Set[Urn] = frozenset()) -> dict[Urn, Urn]:
    wanted = Counter(old for olds in partners.values() for old in olds)
    return {
        new: olds[0]
        for new, olds in partners.items()
        if len(olds) == 1 and wanted[olds[0]] == 1 and olds[0] not in contested
    }
