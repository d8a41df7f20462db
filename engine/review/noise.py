"""Decides whether two texts differ only by names that correspond in two stacks, such as `dev` and `prod`."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

from engine.model.comparison import Noise
from engine.model.urn import Urn

_TOKEN = re.compile(r"[^\W_]+|.", re.S)
_RANK = {noise: rank for rank, noise in enumerate(Noise)}

_Tokens = tuple[str, ...]


class _Counterpart(NamedTuple):
    tokens: _Tokens
    noise: Noise
    owner: Urn | None


class Counterparts:
    """Names in the source, each with its name in the target. They match only as whole words."""

    def __init__(self) -> None:
        self._known: dict[_Tokens, list[_Counterpart]] = defaultdict(list)
        self._lengths: dict[str, set[int]] = defaultdict(set)

    def add(self, source: str, target: str, noise: Noise, owner: Urn | None = None) -> None:
        """A name with an `owner` counts only in values that refer to that resource."""
        if source and target and source != target:
            tokens = _tokens(source)
            self._known[tokens].append(_Counterpart(_tokens(target), noise, owner))
            self._lengths[tokens[0]].add(len(tokens))

    def explain(self, source: str, target: str, referred: Container[Urn] | None = None) -> Noise | None:
        """Return the noise that accounts for every difference of two unequal texts, or None.

        Each place is decided alone, so `/dev/null` can stay as it is beside a `dev` that becomes `prod`.
        `referred` are the resources that the value refers to. None stands for all.
        """
        left, right = _tokens(source), _tokens(target)
        todo: list[tuple[int, int, Noise | None]] = [(0, 0, None)]
        seen = set()
        while todo:
            here, there, found = todo.pop()
            if here == len(left) and there == len(right):
                return found
            if (here, there) in seen or here == len(left) or there == len(right):
                continue
            seen.add((here, there))
            for length, each in self._starting_at(left, here):
                is_allowed = each.owner is None or referred is None or each.owner in referred
                if is_allowed and right[there : there + len(each.tokens)] == each.tokens:
                    noise = max(found or each.noise, each.noise, key=_RANK.__getitem__)
                    todo.append((here + length, there + len(each.tokens), noise))
            if left[here] == right[there]:
                todo.append((here + 1, there + 1, found))
        return None

    def _starting_at(self, tokens: _Tokens, at: int) -> Iterator[tuple[int, _Counterpart]]:
        for length in sorted(self._lengths.get(tokens[at], ())):
            if at + length <= len(tokens):
                yield from ((length, each) for each in self._known.get(tokens[at : at + length], ()))


def _tokens(text: str) -> _Tokens:
    return tuple(_TOKEN.findall(text))
