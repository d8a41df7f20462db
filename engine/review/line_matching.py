"""Finds the lines that differ between two texts, in about linear time.

difflib takes quadratic time or worse, so it gets only short stretches. A long one is first split at the lines that
occur once on each side, as Git's patience diff does.
"""

import difflib
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence

_MAX_PAIRS_FOR_DIFFLIB = 10_000
_MAX_SPLITS = 3


def differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[range, range]]:
    """Each stretch of `old` that is replaced, with the stretch of `new` that replaces it, in order."""
    return _between(old, new, range(len(old)), range(len(new)), _MAX_SPLITS)


def _between(
    old: Sequence[str], new: Sequence[str], left: range, right: range, splits: int
) -> Iterator[tuple[range, range]]:
    start = _common_length(old, new, left, right)
    left, right = left[start:], right[start:]
    end = _common_length(old, new, left[::-1], right[::-1])
    left, right = left[: len(left) - end], right[: len(right) - end]
    if not left or not right or len(left) == len(right) == 1:
        if left or right:
            yield left, right
        return
    before, after = old[left.start : left.stop], new[right.start : right.stop]
    if len(left) * len(right) <= _MAX_PAIRS_FOR_DIFFLIB:
        for tag, i, i_end, j, j_end in difflib.SequenceMatcher(None, before, after, False).get_opcodes():
            if tag != "equal":
                yield left[i:i_end], right[j:j_end]
        return
    anchors = _unique_matches(before, after) if splits else []
    if not anchors:
        anchors = [(i, i) for i, (was, now) in enumerate(zip(before, after, strict=False)) if was == now]
        splits = 0
    if not anchors:
        yield left, right
        return
    i = j = 0
    for i_end, j_end in *anchors, (len(left), len(right)):
        if i < i_end or j < j_end:
            yield from _between(old, new, left[i:i_end], right[j:j_end], max(0, splits - 1))
        i, j = i_end + 1, j_end + 1


def _common_length(old: Sequence[str], new: Sequence[str], left: range, right: range) -> int:
    pairs = enumerate(zip(left, right, strict=False))
    return next((count for count, (i, j) in pairs if old[i] != new[j]), min(len(left), len(right)))


def _unique_matches(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Return the positions of the longest run of lines that occur once on each side, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1}
    matches = [(i, places[line]) for i, line in enumerate(old) if line in places and in_old[line] == 1]
    # The longest increasing subsequence: `ends[n]` is the least last position of one of length n + 1.
    ends: list[int] = []
    ranks = []
    for _, j in matches:
        ranks.append(rank := bisect_left(ends, j))
        ends[rank : rank + 1] = [j]
    chosen: list[tuple[int, int]] = []
    for match, rank in zip(reversed(matches), reversed(ranks), strict=True):
        if rank == len(ends) - len(chosen) - 1:
            chosen.append(match)
    return chosen[::-1]
