"""Takes the noise and the secrets out of two values, so that only real differences are left between them."""

from collections.abc import Callable, Container, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from engine.model.comparison import Folded, Noise, Place, SecretVerdict, Verdict
from engine.model.paths import ListEntry, NamedPath, list_key
from engine.model.urn import Urn
from engine.model.values import ABSENT, MASK, Props, Secret, Value, has_secret, leaves, reveal, signature
from engine.planning.diff import changed_paths
from engine.review.changes import MASKED, without_secrets
from engine.review.hunks import spread_out
from engine.review.line_matching import differences
from engine.review.noise import Counterparts

K = TypeVar("K", bound=Hashable)

_OTHER_SECRET = Secret("another")
# Pairing what has no equal on the other side takes quadratic time. Beyond this it is left as a difference.
_MAX_TRIES = 40_000


@dataclass
class ValueComparer:
    """Folds the values of one resource, or of the config or the outputs, and notes all that it takes out."""

    counterparts: Counterparts
    place: Place
    referred: Container[Urn] | None = None
    folded: list[Folded] = field(default_factory=list)
    secrets: list[SecretVerdict] = field(default_factory=list)
    one_sided_secrets: int = 0
    """The number of secrets whose counterpart is a plain value."""

    def fold(self, source: Value, target: Value, path: NamedPath = ()) -> tuple[Value, Value]:
        """Copy both values without their secrets. Where only noise differs, both get the target's value."""
        if source is ABSENT or target is ABSENT:
            return without_secrets(source), without_secrets(target)
        if isinstance(source, Secret) or isinstance(target, Secret):
            return self._secrets(source, target, path)
        if isinstance(source, dict) and isinstance(target, dict):
            return self._maps(source, target, path)
        if isinstance(source, list) and isinstance(target, list):
            return self._lists(source, target, path)
        if isinstance(source, str) and isinstance(target, str) and source != target:
            return self._texts(source, target, path)
        return without_secrets(source), without_secrets(target)

    def is_noise(self, source: Value, target: Value, path: NamedPath) -> bool:
        """Whether two texts differ only by noise. If so, that is noted."""
        are_texts = isinstance(source, str) and isinstance(target, str)
        noise = self.counterparts.explain(source, target, self.referred) if are_texts else None
        if noise:
            self.note(noise, source, target, path)
        return noise is not None

    def note(self, noise: Noise, source: str, target: str, path: NamedPath) -> None:
        self.folded.append(Folded(replace(self.place, path=path), noise, source, target))

    def _secrets(self, source: Value, target: Value, path: NamedPath) -> tuple[Value, Value]:
        """A secret is never folded, since that would tell something about its value."""
        if MASKED in (*leaves(source), *leaves(target)):
            verdict = Verdict.NOT_COMPARED
        else:
            verdict = Verdict.DIFFERS if changed_paths(reveal(source), reveal(target)) else Verdict.SAME
        self.secrets.append(SecretVerdict(replace(self.place, path=path), verdict))
        self.one_sided_secrets += isinstance(source, Secret) != isinstance(target, Secret)
        # A review takes two equal `Secret`s for a change whose values are masked.
        return (MASKED, _OTHER_SECRET) if verdict is Verdict.DIFFERS else (MASK, MASK)

    def _maps(self, source: Props, target: Props, path: NamedPath) -> tuple[Props, Props]:
        renamed = _pairs(source, target, lambda one, other: self.is_noise(one, other, (*path, other)))
        source = {renamed.get(key, key): value for key, value in source.items()}
        left, right = {}, {}
        for key in source | target:
            was, now = self.fold(source.get(key, ABSENT), target.get(key, ABSENT), (*path, key))
            if was is not ABSENT:
                left[key] = was
            if now is not ABSENT:
                right[key] = now
        return left, right

    def _lists(self, source: list[Value], target: list[Value], path: NamedPath) -> tuple[Value, Value]:
        left, right = without_secrets(source), without_secrets(target)
        key = list_key(source, target)
        for here, there in self._entries(source, target, key).items():
            part = ListEntry(key, target[there][key]) if key else there
            left[here], right[there] = self.fold(source[here], target[there], (*path, part))
        return left, right

    def _entries(self, source: list[Value], target: list[Value], key: str | None) -> dict[int, int]:
        """Pair the positions of two lists, without looking at any secret's value."""
        if not key and len(source) == len(target):
            return {at: at for at in range(len(source))}
        left, right = (
            [each[key] if key else without_secrets(each) for each in side] for side in (source, target)
        )
        free: dict[str, list[int]] = {}
        for at, each in enumerate(right):
            free.setdefault(repr(each), []).append(at)
        found = {at: free[repr(each)].pop(0) for at, each in enumerate(left) if free.get(repr(each))}

        def correspond(here: int, there: int) -> bool:
            trial = ValueComparer(self.counterparts, self.place, self.referred)
            return not changed_paths(*trial.fold(left[here], right[there]))

        rest = sorted(at for each in free.values() for at in each)
        found |= _first_matches([at for at in range(len(left)) if at not in found], rest, correspond)
        # As in a review, an entry whose host or port differs is the same entry, and one with another name is not.
        taken = set(found.values())
        in_place = (at for at in range(min(len(left), len(right))) if at not in found and at not in taken)
        return found | {at: at for at in in_place if (key != "name" if key else has_secret(source[at]))}

    def _texts(self, source: str, target: str, path: NamedPath) -> tuple[str, str]:
        """Fold a text as a whole if it has one line, and otherwise line by line."""
        left, right = (spread_out(each).split("\n") for each in (source, target))
        if len(left) == len(right) == 1:
            return (target if self.is_noise(source, target, path) else source), target
        lines = list(left)
        for removed, added in differences(left, right):
            noise = _first_matches(
                list(removed), list(added), lambda here, there: self.is_noise(left[here], right[there], path)
            )
            for here, there in noise.items():
                lines[here] = right[there]
        return (source, target) if lines == left else ("\n".join(lines), "\n".join(right))


def _pairs(source: Props, target: Props, correspond: Callable[[str, str], bool]) -> dict[str, str]:
    """Pair the keys that only one of two maps has."""
    if signature(source) or signature(target):
        return {}
    only_source, only_target = (
        sorted(one.keys() - other) for one, other in ((source, target), (target, source))
    )
    return _first_matches(only_source, only_target, correspond)


def _first_matches(source: Iterable[K], target: list[K], correspond: Callable[[K, K], bool]) -> dict[K, K]:
    found, free, tries = {}, list(target), 0
    for one in source:
        for at, other in enumerate(free):
            if correspond(one, other):
                found[one] = free.pop(at)
                break
            if (tries := tries + 1) > _MAX_TRIES:
                return found
    return found
