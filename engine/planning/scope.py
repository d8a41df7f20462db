"""Which resources an update may touch: `--target`, `--target-dependents`, `--exclude` and `--replace`."""

import re
from collections.abc import Iterable, Mapping

from engine.model.errors import StackdeckError
from engine.model.plan import Request
from engine.model.record import Record
from engine.model.urn import Urn
from engine.planning.graph import Graph

_STAR = "\\*"


class UrnPatterns:
    """URNs as given on the command line. `*` stands for anything without a colon, `**` for anything."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._literals: set[str] = set()
        self._globs: dict[str, re.Pattern[str]] = {}
        for pattern in patterns:
            if "*" in pattern.replace(_STAR, ""):
                self._globs[pattern] = _compile(pattern)
            else:
                self._literals.add(pattern.replace(_STAR, "*"))

    def __bool__(self) -> bool:
        return bool(self._literals or self._globs)

    def __contains__(self, urn: str) -> bool:
        if urn in self._literals:
            return True
        return bool(self._globs) and any(glob.fullmatch(urn) for glob in self._globs.values())

    def unmatched(self, urns: set[Urn]) -> list[str]:
        idle = [text for text, glob in self._globs.items() if not any(glob.fullmatch(urn) for urn in urns)]
        return sorted([*(self._literals - urns), *idle])


def _compile(pattern: str) -> re.Pattern[str]:
    def translated(part: str) -> str:
        if part.startswith("*"):
            return "[^:]*" if part == "*" else ".*"
        return re.escape("*" if part == _STAR else part)

    return re.compile("".join(map(translated, re.split(r"(\\\*|\*+)", pattern))), re.S)


class Scope:
    def __init__(self, request: Request, old: Mapping[int, Record]) -> None:
        self._targets = UrnPatterns(request.targets)
        self._excludes = UrnPatterns(request.excludes)
        self._replaces = UrnPatterns(request.replaces)
        self._with_dependents = request.target_dependents
        self._chosen: set[Urn] = set()
        self._declined: set[Urn] = set()
        self._old_dependents: set[Urn] = set()
        if self._with_dependents:
            named = [index for index, record in old.items() if record.urn in self._targets]
            self._old_dependents = {old[index].urn for index in Graph(old).dependents(named)}

    def admit(self, new: Record, old: Record | None) -> bool:
        """Whether a declared resource is in scope. Call it in the order of declaration."""
        if new.urn.is_root or new.urn.is_default_provider:
            if new.urn in self._targets:
                self._chosen.add(new.urn)
            return True
        names = {new.urn, old.urn} if old else {new.urn}
        if any(name in self._excludes for name in names):
            self._declined |= names
            return False
        inherits = self._with_dependents and not self._chosen.isdisjoint(new.needs())
        if inherits or any(map(self.covers, names)):
            self._chosen.add(new.urn)
            return True
        return False

    def covers(self, urn: Urn) -> bool:
        """Whether an old record is in scope."""
        if self.excludes(urn):
            return False
        return not self._targets or self.names(urn) or urn in self._chosen or urn in self._old_dependents

    def excludes(self, urn: Urn) -> bool:
        """Whether a resource is excluded, by this URN or by its other URN if it is renamed."""
        return urn in self._excludes or urn in self._declined

    def names(self, urn: Urn) -> bool:
        """Whether `--target` or `--replace` names this resource directly."""
        return urn in self._targets or self.forces(urn)

    def forces(self, urn: Urn) -> bool:
        return urn in self._replaces

    def require_matches(self, urns: set[Urn]) -> None:
        """Raise if a pattern matches nothing. A typo would otherwise look like "no changes", or exclude nothing."""
        for flag, patterns in (
            ("target", self._targets),
            ("exclude", self._excludes),
            ("replace", self._replaces),
        ):
            if idle := patterns.unmatched(urns):
                raise StackdeckError(
                    f"--{flag} {idle[0]} matches no resource of the program or the state",
                    hint="`stackdeck stack --show-urns` lists the URNs.",
                )
