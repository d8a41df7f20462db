"""Which old record a declared resource continues."""

from collections.abc import Mapping, Sequence

from engine.model.errors import StackdeckError
from engine.model.goal import Alias, Goal
from engine.model.record import Record
from engine.model.urn import Urn


def former_urns(goal: Goal, urn: Urn, parent_aliases: Sequence[Urn]) -> list[Urn]:
    """The URNs that `goal` may have had: by its own aliases, by its parent's, and by both at once."""
    own = [_resolve(alias, goal, urn) for alias in goal.aliases]
    found = list(own)
    if goal.parent:
        for former_parent in parent_aliases:
            for former in (urn, *own):
                names = [former.name]
                # Children are conventionally named after their parent, and renamed with it.
                if former.name.startswith(goal.parent.name):
                    names.insert(0, former_parent.name + former.name.removeprefix(goal.parent.name))
                found += [
                    Urn.of(former_parent.stack, former_parent.project, former.type, name, former_parent)
                    for name in names
                ]
    return [former for former in dict.fromkeys(found) if former != urn]


def _resolve(alias: Alias | Urn, goal: Goal, urn: Urn) -> Urn:
    if isinstance(alias, Urn):
        return alias
    return Urn.of(
        alias.stack or urn.stack,
        alias.project or urn.project,
        alias.type or goal.type,
        alias.name or goal.name,
        None if alias.no_parent else alias.parent or goal.parent,
    )


class Claims:
    """Assigns each old record to at most one declared resource."""

    def __init__(self, records: Mapping[int, Record]) -> None:
        self._indexes = {record.urn: index for index, record in records.items() if not record.pending_delete}
        self._claimants: dict[int, Urn] = {}

    def claim(self, urn: Urn, aliases: Sequence[Urn] = ()) -> int | None:
        """Claim the old record with this URN or one of these aliases, and return its index. None if there is none."""
        found = next((name for name in (urn, *aliases) if name in self._indexes), None)
        if found is None:
            return None
        index = self._indexes[found]
        if rival := self._claimants.get(index):
            raise StackdeckError(
                f"both this and {rival.label} claim to be the existing {found.label}",
                hint="Remove the alias from one of them, or give the new resource another name.",
            )
        self._claimants[index] = urn
        return index

    def claimant(self, index: int) -> Urn | None:
        return self._claimants.get(index)

    def claimants(self) -> set[Urn]:
        return set(self._claimants.values())

    def claimed_by(self, urn: Urn) -> int | None:
        return next((index for index, claimant in self._claimants.items() if claimant == urn), None)
