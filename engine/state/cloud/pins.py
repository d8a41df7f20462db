"""A stack's pins, as tags. The service and Pulumi keep a stack's tags, but no unknown field of a checkpoint.

A tag's value has at most 256 characters, so the pins are compressed and spread over numbered tags.
"""

import base64
import zlib
from collections.abc import Mapping
from dataclasses import asdict

import orjson

from engine.model.plan import Target
from engine.state.codec import dump_json, reading, require_format

_FORMAT = 1
_PREFIX = "stackdeck:pins."
_MAX_VALUE = 256
_WHAT = f"the value of the tags {_PREFIX}*"


def read_pins(tags: Mapping[str, str]) -> dict[str, Target]:
    count = sum(name.startswith(_PREFIX) for name in tags)
    if not count:
        return {}
    with reading(_WHAT, "`stackdeck stack retarget` rewrites it."):
        packed = base64.b64decode("".join(tags[f"{_PREFIX}{index}"] for index in range(count)))
        try:
            document = orjson.loads(zlib.decompress(packed))
        except zlib.error as error:
            raise ValueError(error) from error
        require_format(document, _FORMAT, _WHAT)
        return {provider: Target(**each) for provider, each in document["targets"].items()}


def with_pins(tags: Mapping[str, str], pins: Mapping[str, Target]) -> dict[str, str]:
    """Return `tags` with these pins in place of any earlier ones."""
    document = {"format": _FORMAT, "targets": {provider: asdict(pin) for provider, pin in pins.items()}}
    text = base64.b64encode(zlib.compress(dump_json(document), 9)).decode()
    pieces = (text[start : start + _MAX_VALUE] for start in range(0, len(text), _MAX_VALUE))
    return without_pins(tags) | {f"{_PREFIX}{index}": piece for index, piece in enumerate(pieces)}


def without_pins(tags: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in sorted(tags.items()) if not name.startswith(_PREFIX)}
