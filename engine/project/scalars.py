"""What an unquoted YAML scalar means in a project's files, and the text that a program is handed for a value.

Pulumi's YAML is neither 1.1 nor 1.2: `yes` and `1:30` are text, and `010` is eight. Stackdeck reads the same numbers,
but one that would not be written back as it was typed, such as `1.10`, keeps its text. A date is text.
"""

import json
import math
import re
from decimal import Decimal

from engine.model.diagnostic import Location
from engine.model.values import Value

INT64 = range(-(2**63), 2**63)
INT64_OR_UINT64 = range(-(2**63), 2**64)
SAFE_INTEGERS = range(1 - 2**53, 2**53)
"""The integers that JavaScript represents exactly."""

_WORDS: dict[str, Value] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
# Integers are bounded in length, since Python refuses to convert a very long one.
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]{1,64}|0o[0-7]{1,64}|0b[01]{1,64}|[1-9][0-9]{0,20})", re.I)
_OCTAL = re.compile(r"[-+]?0[0-7]{0,64}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# Pulumi reads these as times, so they are quoted when written.
DATE = re.compile(r"\d{4}-\d\d?-\d\d?(?:[Tt ].*)?", re.ASCII)
# No version, id or hash is spelled like these.
_ONLY_A_NUMBER = re.compile(r"-?(0o[0-7]+|\.[0-9]*[1-9]|[0-9]*\.[0-9]*e[-+]?[0-9]+|[0-9]+e[-+][0-9]+)", re.I)
_JSON_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


class Ambiguous(str):
    """An unquoted scalar that YAML reads as a number, but that the number doesn't reproduce, such as `1.10`."""

    number: int | float
    location: Location


def resolve(text: str) -> Value:
    """Resolve an unquoted scalar to None, a bool, a number, or `text` itself."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    base = 8 if _OCTAL.fullmatch(digits) else 0
    if (base or _INTEGER.fullmatch(digits)) and int(digits, base) in INT64_OR_UINT64:
        return int(digits, base)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def read_plain(text: str, location: Location) -> Value:
    """As `resolve`, but a number is `Ambiguous` unless every language would write it back as it was typed."""
    value = resolve(text)
    if type(value) is int:
        is_kept = str(value) == text and value in SAFE_INTEGERS
    elif type(value) is float and math.isfinite(value):
        is_kept = not value.is_integer() and format(Decimal(repr(value)), "f") == text
    else:
        return value
    if is_kept:
        return value
    scalar = Ambiguous(text)
    scalar.number, scalar.location = value, location
    return scalar


def is_only_a_number(scalar: Ambiguous) -> bool:
    return _ONLY_A_NUMBER.fullmatch(scalar) is not None


def as_text(value: Value) -> str:
    """A string as it is, and anything else as JSON."""
    if isinstance(value, float):
        return _number(value)
    return str(value) if isinstance(value, str) else _json(value)


def _number(value: float) -> str:
    notation = "f" if value == 0 or 1e-6 <= abs(value) < 1e21 else "e"
    return format(Decimal(repr(value or 0)).normalize(), notation)


def _json(value: Value) -> str:
    """Format JSON as Go does, since this text ends up in providers' inputs and so in the state."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json(key)}:{_json(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, float) and math.isfinite(value):
        # Only a `1.0` that was typed so is still a float here.
        return repr(value) if repr(value).endswith(".0") else _number(value)
    return json.dumps(value, ensure_ascii=False).translate(_JSON_ESCAPES)
