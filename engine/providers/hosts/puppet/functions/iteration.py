"""Functions that call a lambda for each item."""

from collections.abc import Iterable
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret, has_unknown, unwrap
from engine.providers.hosts.puppet.calls import Call, Library
from engine.providers.hosts.puppet.datatypes import DataType
from engine.providers.hosts.puppet.limits import require_size
from engine.providers.hosts.puppet.operators import equal
from engine.providers.hosts.puppet.scope import Jump
from engine.providers.hosts.puppet.values import (
    as_text,
    derived,
    is_true,
    kind_of,
    make_hash,
    rearranged,
    secret,
)

library = Library()


def items_of(value: Any) -> list[Any]:
    """The items of anything that can be iterated over. Those of a hash are its pairs."""
    if isinstance(value, Secret):
        items = items_of(value.value)
        return [list(map(secret, each)) if isinstance(value.value, dict) else secret(each) for each in items]
    if isinstance(value, dict):
        return [list(each) for each in value.items()]
    if (
        isinstance(value, DataType)
        and value.name == "Integer"
        and list(map(type, value.arguments)) == [int, int]
    ):
        value = range(value.arguments[0], value.arguments[1] + 1)
    if isinstance(value := range(value) if type(value) is int else value, range | str):
        require_size(items=len(value))
    if not isinstance(value, Iterable):
        raise StackdeckError(f"{kind_of(value)} can't be iterated over")
    return list(value)


def _counted(call: Call, value: Any) -> list[Any]:
    call.evaluator.steps += len(items := items_of(value)) // 4
    return items


async def _results(
    call: Call, value: Any, *, until: bool | None = None, step: int = 1
) -> list[tuple[Any, Any]]:
    """Return each item with what the lambda gives for it. `until` stops at the first true or false result."""
    found, items = [], _counted(call, value)
    for at in range(len(items))[::step]:
        item = items[at]
        pair = item if isinstance(unwrap(value), dict) else [at, item]
        try:
            found.append((item, result := await call.run_block(*(pair if call.arity == 2 else [item]))))
        except Jump as jump:
            if jump.kind != "break":
                raise
            break
        if until is not None and (result is UNKNOWN or is_true(result) == until):
            break
    return found


@library.add("each", "reverse_each", takes_block=True)
async def each_(call: Call, value: Any) -> Any:
    if call.name == "reverse_each" and not call.block:
        return items_of(value)[::-1]
    await _results(call, value, step=1 if call.name == "each" else -1)
    return value


@library.add(takes_block=True)
async def map_(call: Call, value: Any) -> Any:
    return [result for _, result in await _results(call, value)]


@library.add(takes_block=True)
async def filter_(call: Call, value: Any) -> Any:
    found = await _results(call, value)
    if any(result is UNKNOWN for _, result in found):
        return UNKNOWN
    kept = [item for item, result in found if is_true(result)]
    return make_hash(kept) if isinstance(unwrap(value), dict) else kept


@library.add("any", "all", takes_block=True)
async def any_or_all(call: Call, value: Any) -> Any:
    found = await _results(call, value, until=call.name == "any")
    return call.name == "all" if not found else UNKNOWN if found[-1][1] is UNKNOWN else is_true(found[-1][1])


@library.add(takes_block=True, takes_unknown=True)
async def reduce(call: Call, value: Any, *start: Any) -> Any:
    if unwrap(value) is UNKNOWN:
        return call.evaluator.skip(call.block.body, call.scope.called(None)) if call.block else UNKNOWN
    memo, *rest = [*start[:1], *_counted(call, value)] or [None]
    for item in rest:
        try:
            memo = await call.run_block(memo, item)
        except Jump as jump:
            if jump.kind != "break":
                raise
            break
    return memo


@library.add(takes_block=True)
async def group_by(call: Call, value: Any) -> Any:
    found = await _results(call, value)
    keys = make_hash((key, None) for _, key in found)

    def grouped(keys: dict[Any, Any]) -> dict[Any, list[Any]]:
        groups: dict[Any, list[Any]] = {key: [] for key in keys}
        for item, key in found:
            groups[unwrap(key)].append(item)
        return groups

    return rearranged(grouped, keys)


@library.add(takes_block=True)
async def partition(call: Call, value: Any) -> Any:
    found = await _results(call, value)
    if any(result is UNKNOWN for _, result in found):
        return UNKNOWN
    return [[item for item, result in found if is_true(result) == side] for side in (True, False)]


@library.add(takes_block=True)
async def index(call: Call, value: Any, wanted: Any = None) -> Any:
    keys = list(unwrap(value)) if isinstance(unwrap(value), dict) else None
    if call.block:
        found = await _results(
            call, list(unwrap(value).values()) if keys and call.arity == 1 else value, until=True
        )
        if not found or not is_true(found[-1][1]):
            return None
        return derived(lambda *_: keys[len(found) - 1] if keys else len(found) - 1, value, found[-1][1])

    def position(value: Any, wanted: Any) -> Any:
        if isinstance(value, str):
            return value.find(wanted) if wanted in value else None
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        return next((key for key, item in pairs if equal(item, wanted, exactly=True)), None)

    return derived(position, value, wanted)


@library.add(takes_block=True)
async def slice_(call: Call, value: Any, size: int) -> Any:
    items, size = _counted(call, value), unwrap(size)
    slices = [items[at : at + size] for at in range(0, len(items), max(size, 0))]
    for part in slices if call.block else ():
        await call.run_block(*([part] if call.arity == 1 else part + [None] * (call.arity - len(part))))
    return value if call.block else slices


@library.add("unique", takes_block=True)
async def unique(call: Call, value: list[Any] | str) -> Any:
    found = await _results(call, value) if call.block else [(item, item) for item in items_of(value)]
    if has_unknown([key for _, key in found]):
        return UNKNOWN
    kept: dict[tuple[type, str], Any] = {}
    for item, key in found:
        kept.setdefault((type(unwrap(key)), as_text(key)), item)
    return derived("".join, list(kept.values())) if isinstance(unwrap(value), str) else list(kept.values())


@library.add(takes_block=True)
async def sort(call: Call, value: list[Any] | str) -> Any:
    if not call.block:
        return derived(
            lambda items: "".join(sorted(items)) if isinstance(items, str) else sorted(items), value
        )
    ordered: list[Any] = []
    for item in items_of(value):
        low, high = 0, len(ordered)
        while low < high:
            if (order := unwrap(await call.run_block(item, ordered[middle := (low + high) // 2]))) is UNKNOWN:
                return UNKNOWN
            low, high = (low, middle) if order < 0 else (middle + 1, high)
        ordered.insert(low, item)
    return ordered
