"""Decides which texts in a secret are searched for in other values.

A mark often covers more than the secret. Pulumi's SDKs and providers conceal a whole `spec` for one password in it,
and whatever a program takes out of that is marked too. To search for all of it would hide every `TCP` and every image
in the stack. What the user has declared secret, and what has a credential's name, is searched for whatever it is.
"""

import base64
import enum
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from engine.model.credentials import names_credential, words_of
from engine.model.secret_search import MIN_SECRET_LENGTH, Match, mixes_letters_and_digits
from engine.model.values import Secret, Value, plain_json, reveal

_ADDRESS = re.compile(r"(?:name|namespace|\bu?id|image|path|policy|version|type|kind|timestamp|time)$")
_COMMON_WORD = re.compile(r"[A-Za-z]{1,7}")
_COMMON_NUMBER = re.compile(r"[\d.]{1,5}")


class Origin(enum.Enum):
    DECLARED = enum.auto()
    """The user has said that it is a secret, as in the config."""
    MARKED = enum.auto()
    """It has a mark of its own."""
    ENTRY = enum.auto()
    """It is in a secret map or list of plain values, such as a Secret's data."""
    NESTED = enum.auto()
    """It is deeper inside a secret."""


class SecretPart(NamedTuple):
    text: str
    key: str
    origin: Origin

    @property
    def match(self) -> Match | None:
        """How it is searched for in other values. None if it is too common to search for."""
        text = self.text.strip()
        if self.origin is Origin.DECLARED:
            return Match.ANYWHERE
        if names_credential(self.key):
            # Such as "test", which an emulator of a cloud takes for a key.
            return Match.WHOLE_VALUE if _COMMON_WORD.fullmatch(text) else Match.ANYWHERE
        if _ADDRESS.search(words_of(self.key)):
            return None
        if self.origin is Origin.MARKED:
            is_common = _COMMON_WORD.fullmatch(text) or _COMMON_NUMBER.fullmatch(text)
            is_distinctive = len(text) >= MIN_SECRET_LENGTH and not is_common
        elif self.origin is Origin.ENTRY:
            is_distinctive = len(text) >= 12 or (len(text) >= 6 and mixes_letters_and_digits(text))
        else:
            is_distinctive = len(text) >= 8 and mixes_letters_and_digits(text)
        return Match.ANYWHERE if is_distinctive else None


def secret_parts(value: Value, *, declared: bool = False) -> Iterator[SecretPart]:
    """List the texts and numbers in each secret of `value`."""
    todo = [("", value)] if plain_json(value) is None else []
    for key, item in todo:
        if isinstance(item, dict):
            # A release's copy of its inputs is secret as a whole, its name and namespace included.
            todo += (each for each in item.items() if each[0] != "__inputs" and not isinstance(each[1], str))
        elif isinstance(item, list):
            todo += ((key, each) for each in item)
        elif isinstance(item, Secret):
            yield from parts_of_plain(reveal(item), key, Origin.DECLARED if declared else Origin.MARKED)


def parts_of_plain(value: Value, key: str, origin: Origin) -> Iterator[SecretPart]:
    """List the texts and numbers in a value that is secret as a whole."""
    todo = [(key, value, origin)]
    for name, item, its_origin in todo:
        if isinstance(item, dict | list):
            entries = list(item.items()) if isinstance(item, dict) else [(name, each) for each in item]
            is_flat = item is value and not any(isinstance(each, dict | list) for _, each in entries)
            inner = Origin.ENTRY if is_flat else Origin.NESTED
            todo += ((each_name, each, inner) for each_name, each in entries)
            if name == "data":
                todo += ((each_name, _decoded(each), inner) for each_name, each in entries)
        elif isinstance(item, str):
            yield SecretPart(item, name, its_origin)
        elif type(item) in (int, float):
            # A count that was taken out of a secret must not hide every equal number.
            is_short = len(text := str(item).removesuffix(".0")) < MIN_SECRET_LENGTH
            yield SecretPart(text, name, Origin.NESTED if is_short else its_origin)


def _decoded(value: Value) -> str | None:
    """Decode an entry of a Kubernetes Secret's data from base64. None if it isn't printable text."""
    if isinstance(value, str):
        with suppress(ValueError):
            text = base64.b64decode(value, validate=True).decode()
            return text if "".join(text.split()).isprintable() else None
    return None
