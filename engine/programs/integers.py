"""Passes integers beyond 2⁵³ between the engine and a program. Pulumi's protocol has only doubles.

A Python program sends and receives such an integer as marked text. Any other program receives the nearest double. If
it sends that double back, the integer is restored. Any other double of that size may have lost digits in
the program's SDK, and is refused.
"""

from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal

from google.protobuf.struct_pb2 import Struct

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path
from engine.model.values import Props, Secret, Value, plain_json
from engine.programs.python_child.link import INTEGER_MARK, MAX_EXACT_INTEGER
from engine.protocol.wire import as_double

_INT64 = range(-(2**63), 2**63)
_LARGEST_UINT64 = 2**64
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def _may_have_large_numbers(props: Props) -> bool:
    """Scan the JSON text for long numbers, which is much faster than walking `props`."""
    if (text := plain_json(props)) is None:
        return True
    text = text.translate(_DIGITS_AS_ZERO)
    return b"0" * 16 in text or b"0e00" in text or b"0e+00" in text


class LargeIntegers:
    """Converts the large integers of one run, and remembers the doubles that it sent."""

    def __init__(self, *, accepts_marked: bool) -> None:
        self.accepts_marked = accepts_marked
        self.doubles_sent = 0
        self._sent: dict[float, set[int | float]] = defaultdict(set)

    def outgoing(self, props: Props, *, marked: bool = False) -> Props:
        """Encode large integers for the program. Returns `props` itself if it has none.

        `marked` forces marked text, for values that come straight back to the engine.
        """

        def convert(leaf: Value, path: PropertyPath) -> Value:
            if not isinstance(leaf, int | float) or abs(leaf) < MAX_EXACT_INTEGER:
                return leaf
            if isinstance(leaf, int) and (marked or self.accepts_marked):
                return f"{INTEGER_MARK}{leaf}"
            self._sent[float(leaf)].add(leaf)
            self.doubles_sent += 1
            return float(leaf)

        return _converted(props, convert)

    def incoming(self, props: Props) -> Props:
        return _converted(props, self._restore)

    def _restore(self, leaf: Value, path: PropertyPath) -> Value:
        if isinstance(leaf, str) and leaf.startswith(INTEGER_MARK):
            return _exact_number(int(leaf.removeprefix(INTEGER_MARK)), path)
        if self.accepts_marked or not _is_large(leaf):
            return leaf
        if len(sent := self._sent.get(float(leaf), set())) == 1:
            return next(iter(sent))
        raise StackdeckError(
            f"{format_path(path)} is an integer beyond 2^53, whose last digits the SDK can't pass on",
            hint="Give it as a string, or put the object in a manifest and use yaml.v2.ConfigFile.",
        )


def unmark(struct: Struct) -> None:
    """Turn marked integers into doubles, in a request that is forwarded to a plugin. Raises if one doesn't fit."""
    todo = list(struct.fields.values())
    for value in todo:
        todo += [*value.struct_value.fields.values(), *value.list_value.values]
        if value.string_value.startswith(INTEGER_MARK):
            value.number_value = as_double(int(value.string_value.removeprefix(INTEGER_MARK)))


def _is_large(leaf: Value) -> bool:
    """Whether a number may have been rounded. That includes 2⁵³, to which 2⁵³ + 1 is rounded."""
    return isinstance(leaf, int | float) and MAX_EXACT_INTEGER <= abs(leaf) <= _LARGEST_UINT64


def _exact_number(number: int, path: PropertyPath) -> int | float:
    if number in _INT64:
        return number
    double = float(Decimal(number))
    # 2⁶⁴ - 1 is a common bound in schemas, which the API server holds as a double too.
    if number in (double, Decimal(repr(double)), _LARGEST_UINT64 - 1):
        return double
    raise StackdeckError(
        f"{format_path(path)} is an integer beyond 2^63, which no provider can hold",
        hint="Give it as a string.",
    )


def _converted(props: Props, convert: Callable[[Value, PropertyPath], Value]) -> Props:
    has_changed = False

    def walk(value: Value, path: PropertyPath) -> Value:
        nonlocal has_changed
        if isinstance(value, dict):
            return {key: walk(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, Secret):
            return Secret(walk(value.value, path))
        new = convert(value, path)
        has_changed = has_changed or new is not value
        return new

    result = walk(props, ()) if _may_have_large_numbers(props) else props
    return result if has_changed else props
