"""What an unquoted YAML scalar means to Pulumi, and the text that it hands a program for a value.

Pulumi's YAML is neither 1.1 nor 1.2: `yes` and `1:30` are text, `010` is eight, and `2024-01-01` is a time.
No Python library reads it so, and a value read otherwise would show as a change in a stack from Pulumi.
"""

import json
import math
import re
from datetime import UTC, datetime
from decimal import Decimal

from engine.model.values import Value

INT64 = range(-(2**63), 2**63)
INT64_OR_UINT64 = range(-(2**63), 2**64)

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
_TIME = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(\.\d+)?(Z|[-+]\d\d:\d\d)?)?", re.ASCII
)
_JSON_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


def resolve(text: str) -> Value:
    """The value of an unquoted scalar: None, a bool, a number, a `datetime`, or `text` itself."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    if moment := _moment(text):
        return moment
    digits = text.replace("_", "")
    base = 8 if _OCTAL.fullmatch(digits) else 0
    if (base or _INTEGER.fullmatch(digits)) and int(digits, base) in INT64_OR_UINT64:
        return int(digits, base)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def as_text(value: Value) -> str:
    """A string as it is, and anything else as JSON."""
    if isinstance(value, datetime):
        offset = f"{value:%z}"
        return f"{_clock(value, ' ')} {offset} {offset if value.utcoffset() else 'UTC'}"
    return value if isinstance(value, str) else _json(value)


def as_timestamp(moment: datetime) -> str:
    """RFC 3339, with no more digits than it needs."""
    return _clock(moment, "T") + (moment.isoformat()[-6:] if moment.utcoffset() else "Z")


def _moment(text: str) -> datetime | None:
    match = _TIME.fullmatch(text)
    if match is None:
        return None
    year, month, day, separator, hour, minute, second, fraction, zone = match.groups("")
    if (separator in ("T", "t")) != bool(zone):
        return None
    clock = f"{hour:0>2}:{minute:0>2}:{second:0>2}{fraction}"
    try:
        moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}{zone}")
    except ValueError:
        return None
    return moment if zone else moment.replace(tzinfo=UTC)


def _clock(moment: datetime, separator: str) -> str:
    return moment.replace(tzinfo=None).isoformat(separator, "microseconds").rstrip("0").rstrip(".")


def _json(value: Value) -> str:
    """Byte for byte what Go writes, since this text ends up in providers' inputs and so in the state."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json(key)}:{_json(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, float) and math.isfinite(value):
        notation = "f" if value == 0 or 1e-6 <= abs(value) < 1e21 else "e"
        return format(Decimal(repr(value or 0)).normalize(), notation)
    return json.dumps(value, ensure_ascii=False).translate(_JSON_ESCAPES)
