"""Puppet's operators and `[]`."""

import math
import operator
import string
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret, has_unknown, unwrap
from engine.providers.hosts.puppet.datatypes import DataType
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.puppet.values import DEFAULT, derived, is_number, kind_of, make_hash, rearranged

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "%": operator.mod}
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def equal(left: Any, right: Any, *, exactly: bool = False) -> bool:
    """Compare as `==` does, which ignores the case of ASCII letters unless `exactly` is given."""
    left, right = unwrap(left), unwrap(right)
    if isinstance(left, str) and isinstance(right, str) and not exactly:
        return left.translate(_LOWER) == right.translate(_LOWER)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(
            equal(a, b, exactly=exactly) for a, b in zip(left, right, strict=True)
        )
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(
            equal(left[key], right[key], exactly=exactly) for key in left
        )
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def fits_option(value: Any, option: Any) -> bool:
    """Whether an option of a `case` or a selector matches."""
    content, option = unwrap(value), unwrap(option)
    if option is DEFAULT:
        return True
    if isinstance(option, DataType):
        return option.fits(value)
    if isinstance(option, Regexp):
        return isinstance(content, str) and option.search(content) is not None
    if isinstance(option, list) and isinstance(content, list):
        return len(option) == len(content) and all(map(fits_option, content, option))
    if isinstance(option, dict) and isinstance(content, dict):
        return all(fits_option(content.get(key), each) for key, each in option.items())
    return equal(content, option)


def binary(symbol: str, left: Any, right: Any) -> Any:
    if symbol in ("==", "!="):
        # Comparing with undef says only whether there is a secret.
        if left is None or right is None:
            return UNKNOWN if UNKNOWN in (left, right) else (left is right) == (symbol == "==")
        return derived(lambda a, b: equal(a, b) == (symbol == "=="), left, right)
    if symbol == "in":
        return derived(_contains, right, left)
    if symbol in ("+", "<<") and isinstance(unwrap(left), list | dict):
        return rearranged(lambda a, b: _add(symbol, a, b), left, right)
    return derived(lambda a, b: _compute(symbol, a, b), left, right)


def first_match(whole: Any, pattern: Regexp) -> list[str | None] | None:
    """Return the groups that `pattern in whole` finds in a text, an array's items or a hash's keys."""
    texts = whole if isinstance(whole, list | dict) else [whole]
    return next(filter(None, (pattern.search(each) for each in texts if isinstance(each, str))), None)


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(part, Regexp):
        return first_match(whole, part) is not None
    if isinstance(whole, str):
        return isinstance(part, str) and part.lower() in whole.lower()
    test = fits_option if isinstance(part, DataType) else equal
    return isinstance(whole, list | dict) and any(test(each, part) for each in whole)


def _add(symbol: str, left: Any, right: Any) -> Any:
    if isinstance(left, list):
        if symbol == "+" and isinstance(right, list | dict):
            return left + (right if isinstance(right, list) else [list(each) for each in right.items()])
        return [*left, right]
    if symbol == "+" and isinstance(right, dict):
        return left | right
    if symbol == "+" and isinstance(right, list):
        return UNKNOWN if has_unknown(right) else rearranged(operator.or_, left, hash_of(right))
    raise _mismatch(symbol, left, right)


def hash_of(items: list[Any]) -> Any:
    """Make a hash of pairs, or of keys and values in turn."""
    if all(isinstance(each, list) and len(each) == 2 for each in items):
        return make_hash(items)
    if len(items) % 2:
        raise StackdeckError("a hash can't be made of an odd number of items")
    return make_hash(zip(items[::2], items[1::2], strict=True))


def _compute(symbol: str, left: Any, right: Any) -> Any:
    if symbol == "-" and isinstance(left, list | dict):
        gone = right if isinstance(right, list) else [right]
        if isinstance(right, dict):
            gone = list(right) if isinstance(left, dict) else [list(each) for each in right.items()]
        texts, others = {e for e in gone if isinstance(e, str)}, [e for e in gone if not isinstance(e, str)]
        kept = [e for e in left if not (e in texts if isinstance(e, str) else e in others)]
        return kept if isinstance(left, list) else {key: left[key] for key in kept}
    if symbol in _ORDERS:
        if isinstance(left, str) and isinstance(right, str):
            return _ORDERS[symbol](left.translate(_LOWER), right.translate(_LOWER))
        if is_number(left) and is_number(right):
            return _ORDERS[symbol](left, right)
        raise _mismatch(symbol, left, right)
    a, b = to_number(left), to_number(right)
    are_whole = isinstance(a, int) and isinstance(b, int)
    if a is None or b is None or (symbol in ("%", "<<", ">>") and not are_whole):
        raise _mismatch(symbol, left, right)
    if symbol in ("/", "%") and not b:
        raise StackdeckError("division by zero")
    if symbol in ("<<", ">>"):
        places = b if symbol == "<<" else -b
        return in_range(a << min(places, 64) if places > 0 else a >> -places)
    return in_range((a // b if are_whole else a / b) if symbol == "/" else _ARITHMETIC[symbol](a, b))


def in_range(number: Any) -> Any:
    if not (-(1 << 63) <= number < 1 << 63 if isinstance(number, int) else math.isfinite(number)):
        raise StackdeckError("this number is out of range")
    return number


def to_number(value: Any) -> Any:
    """Return a number, the number that a text spells, or None."""
    if not isinstance(value, str):
        return value if is_number(value) else None
    digits = value.strip().lstrip("+-")
    try:
        if digits.isdigit() or digits[:2].lower() in ("0x", "0b"):
            return in_range(int(value, 8 if digits.isdigit() and digits[0] == "0" else 0))
        return in_range(float(value)) if digits[:1].isdigit() and "_" not in digits else None
    except ValueError:
        return None


def _mismatch(symbol: str, left: Any, right: Any) -> StackdeckError:
    return StackdeckError(f"`{symbol}` can't be used on {kind_of(left)} and {kind_of(right)}")


def index(subject: Any, *keys: Any) -> Any:
    """Return `subject[keys]`. An object has `[]` if it has a method `indexed`, which gives a list or a hash."""
    return rearranged(_index, subject, *keys)


def _index(subject: Any, *keys: Any) -> Any:
    items = subject.indexed() if hasattr(subject, "indexed") else subject
    if isinstance(items, dict):
        found = [items.get(key) if isinstance(key, str | int | float | None) else None for key in keys]
        if len(keys) > 1:
            return [each for each in found if each is not None]
        # A number also finds a key of a YAML file, which is always text.
        return items.get(str(keys[0])) if found[0] is None and type(keys[0]) is int else found[0]
    if not (
        isinstance(items, list | str) and len(keys) in (1, 2) and all(type(each) is int for each in keys)
    ):
        raise StackdeckError(
            f"{kind_of(subject)} can't be indexed with {kind_of(list(keys) if keys[1:] or not keys else keys[0])}"
        )
    start = keys[0] + len(items) if keys[0] < 0 else keys[0]
    if len(keys) == 1:
        return items[start] if 0 <= start < len(items) else "" if isinstance(items, str) else None
    end = len(items) + keys[1] + 1 if keys[1] < 0 else start + keys[1]
    return items[max(start, 0) : max(end, 0)]


def negated(value: Any) -> Any:
    if (number := to_number(unwrap(value))) is None:
        raise StackdeckError(f"`-` can't be used on {kind_of(value)}")
    return Secret(-number) if isinstance(value, Secret) else -number
