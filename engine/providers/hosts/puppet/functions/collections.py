"""Functions of arrays and hashes."""

from itertools import zip_longest
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import merged, unwrap
from engine.providers.hosts.puppet.calls import Library
from engine.providers.hosts.puppet.limits import require_size
from engine.providers.hosts.puppet.operators import binary, equal
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.puppet.values import flat

library = Library()


@library.add("length", "size", keeps_items=True)
def length(value: list[Any] | dict[Any, Any] | str) -> int:
    return len(value)


@library.add(keeps_items=True)
def empty(value: list[Any] | dict[Any, Any] | str | int | float | None) -> bool:
    return not value and not isinstance(value, int | float)


@library.add(keeps_items=True)
def keys(value: dict[Any, Any]) -> list[Any]:
    return list(value)


@library.add(keeps_items=True)
def values(value: dict[Any, Any]) -> list[Any]:
    return list(value.values())


@library.add(keeps_items=True)
def flatten(*items: Any) -> list[Any]:
    return flat(list(items))


@library.add(keeps_items=True)
def first(items: list[Any]) -> Any:
    return items[0] if items else None


@library.add(keeps_items=True)
def last(items: list[Any]) -> Any:
    return items[-1] if items else None


@library.add(keeps_items=True)
def reverse(items: list[Any] | str) -> Any:
    return items[::-1]


@library.add(keeps_items=True)
def concat(items: list[Any], *more: Any) -> list[Any]:
    return items + [item for each in more for item in (each if isinstance(each, list) else [each])]


@library.add("merge", "stdlib::merge", keeps_items=True)
def merge(*hashes: dict[Any, Any] | None) -> dict[Any, Any]:
    return {key: item for each in hashes for key, item in (each or {}).items()}


@library.add(keeps_items=True)
def deep_merge(*hashes: dict[Any, Any] | None) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    for each in hashes:
        result = merged(result, each or {})
    return result


@library.add(keeps_items=True)
def pick(*choices: Any) -> Any:
    if (found := pick_default(*choices, None)) is None:
        raise StackdeckError("`pick` was given only undef and empty text")
    return found


@library.add(keeps_items=True)
def pick_default(choice: Any, *more: Any) -> Any:
    return next((each for each in (choice, *more) if each not in (None, "")), (choice, *more)[-1])


@library.add(keeps_items=True)
def delete_undef_values(value: list[Any] | dict[Any, Any]) -> Any:
    if isinstance(value, dict):
        return {key: each for key, each in value.items() if unwrap(each) is not None}
    return [each for each in value if unwrap(each) is not None]


@library.add()
def delete(value: list[Any] | dict[Any, Any] | str, unwanted: Any) -> Any:
    if not isinstance(value, str):
        return binary("-", value, flat(unwanted))
    for each in flat(unwanted):
        value = value.replace(each, "")
    return value


@library.add(keeps_items=True)
def has_key(value: dict[Any, Any], key: Any) -> bool:
    return key in value


@library.add()
def member(items: list[Any], wanted: Any) -> bool:
    return not binary("-", flat(wanted), items)


@library.add()
def count(items: list[Any], wanted: Any = None) -> int:
    return sum(
        each not in (None, "") if wanted is None else equal(each, wanted, exactly=True) for each in items
    )


def _distinct(items: list[Any]) -> list[Any]:
    return list({repr(each): each for each in items}.values())


@library.add()
def union(items: list[Any], *more: list[Any]) -> list[Any]:
    return _distinct(concat(items, *more))


@library.add()
def difference(items: list[Any], others: list[Any]) -> list[Any]:
    return _distinct(binary("-", items, others))


@library.add()
def intersection(items: list[Any], others: list[Any]) -> list[Any]:
    return difference(items, binary("-", items, others))


@library.add("grep")
def grep(items: list[Any], pattern: str | Regexp) -> list[Any]:
    regexp = Regexp.of(pattern)
    return [each for each in items if isinstance(each, str) and regexp.search(each)]


@library.add()
def reject(items: list[Any], pattern: str | Regexp) -> Any:
    return binary("-", items, grep(items, pattern))


@library.add(keeps_items=True)
def zip_(items: list[Any], others: list[Any]) -> list[Any]:
    return [list(pair) for pair in zip_longest(items, others[: len(items)])]


@library.add(keeps_items=True)
def any2array(*items: Any) -> list[Any]:
    if len(items) == 1 and isinstance(items[0], dict):
        return [each for pair in items[0].items() for each in pair]
    return (
        items[0]
        if len(items) == 1 and isinstance(items[0], list)
        else []
        if items in ((None,), ("",))
        else [*items]
    )


@library.add()
def range_(start: int | str, stop: int | str, step: int | str = 1) -> list[int]:
    numbers = range(int(start), int(stop) + 1, abs(int(step)))
    require_size(items=len(numbers))
    return list(numbers)
