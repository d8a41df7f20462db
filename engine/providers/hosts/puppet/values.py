"""Puppet's values: Stackdeck's own, plus types, regular expressions, references and the embedder's objects.

`Sensitive` is `Secret`, and whatever is computed from a secret is secret. Whatever is computed from `UNKNOWN` is
unknown. An object with a method `data` is shown as the JSON of what that returns.
"""

import enum
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.spelling import did_you_mean
from engine.model.values import MASK, UNKNOWN, Secret, conceal, has_unknown, leaves, reveal, unwrap
from engine.providers.hosts.puppet.limits import MAX_NESTING, LimitError, require_size

KINDS = {
    str: "text",
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "a map",
}


class Default(enum.Enum):
    DEFAULT = "default"

    def __str__(self) -> str:
        return self.value


DEFAULT = Default.DEFAULT


@dataclass(frozen=True, slots=True)
class Reference:
    """A resource or a class, such as `File['/etc/motd']`. The type is in lower case."""

    type: str
    title: str

    @classmethod
    def of(cls, type_: str, title: Any) -> "Reference":
        if isinstance(title, Secret):
            raise StackdeckError("a resource's title can't be secret", hint="Put the secret in an attribute.")
        if not isinstance(title, str) or not title:
            raise StackdeckError(f"a resource's title must be text that isn't empty, and is {kind_of(title)}")
        type_ = type_.lower()
        return cls(type_, title.lower().removeprefix("::") if type_ == "class" else title)

    def __str__(self) -> str:
        return f"{'::'.join(map(str.capitalize, self.type.split('::')))}['{self.title}']"


class FailError(StackdeckError):
    """The code called `fail`."""


def located(error: StackdeckError, location: Location) -> StackdeckError:
    """Add the location to the error, unless it already has one."""
    if error.diagnostic.location:
        return error
    kind = type(error) if isinstance(error, LimitError | FailError) else StackdeckError
    return kind(error.diagnostic.message, hint=error.diagnostic.hint, location=location)


def suggestion(name: str, known: Iterable[str]) -> str:
    known = sorted(known)
    return did_you_mean(name, known) or (f"Choose from: {', '.join(known[:20])}." if known else "")


def kind_of(value: Any) -> str:
    value = unwrap(value)
    return "nothing" if value is None else KINDS.get(type(value), f"a {type(value).__name__}")


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def is_true(value: Any) -> bool:
    return (value := unwrap(value)) is not None and value is not False


def holds_secret(value: Any) -> bool:
    return any(
        isinstance(each, Secret) or (hasattr(each, "data") and holds_secret(each.data()))
        for each in leaves(value)
    )


def secret(value: Any) -> Any:
    """Make a value secret, unless there is nothing to hide."""
    return value if value is None or value is UNKNOWN else conceal(value)


def derived(compute: Callable[..., Any], *values: Any) -> Any:
    """Compute from the content of values. The result is unknown or secret if any part of them is."""
    if has_unknown(list(values)):
        return UNKNOWN
    return secret(compute(*reveal(list(values)))) if holds_secret(list(values)) else compute(*values)


def rearranged(compute: Callable[..., Any], *values: Any) -> Any:
    """Compute from values without reading their items, so that a secret item stays the only secret."""
    if any(unwrap(each) is UNKNOWN for each in values):
        return UNKNOWN
    result = compute(*map(unwrap, values))
    return secret(result) if any(isinstance(each, Secret) for each in values) else result


def flat(value: Any) -> list[Any]:
    return [item for each in value for item in flat(each)] if isinstance(value, list) else [value]


def make_hash(pairs: Iterable[Iterable[Any]]) -> Any:
    made, is_secret = {}, False
    for key, value in pairs:
        is_secret, key = is_secret or isinstance(key, Secret), unwrap(key)
        if key is UNKNOWN:
            return UNKNOWN
        if not (key is None or isinstance(key, str | int | float | Default)):
            raise StackdeckError(f"{kind_of(key)} as the key of a hash is not supported")
        made[key] = value
    return conceal(made) if is_secret else made


def as_text(value: Any) -> str:
    """Format a value as interpolation does. Secrets are in the clear."""
    if isinstance(value := unwrap(value), str):
        return value
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_text(key)} => {as_text(each)}" for key, each in value.items()) + "}"
    if isinstance(value, float) and "e" in (text := repr(value)):
        return text if "." in text else text.replace("e", ".0e")
    if isinstance(value, bool):
        return str(value).lower()
    if hasattr(value, "data") and not hasattr(value, "message"):
        return json.dumps(reveal(value.data()), default=str)
    return "" if value is None else str(getattr(value, "message", value))


def joined(parts: list[Any], between: Any = "") -> Any:
    def join(parts: list[Any], between: str) -> str:
        texts, size = [], 0
        for each in parts:
            texts.append(as_text(each))
            require_size(text=(size := size + len(texts[-1]) + len(between)))
        return between.join(texts)

    return derived(join, parts, between)


def shown(value: Any) -> str:
    """Format a value for a message."""
    return MASK if holds_secret(value) else as_text(value)


def weight(value: Any) -> int:
    """Measure a value, in about the steps that it takes to copy. Refuses one that is too large or too deep."""
    items, text, level = 0, 0, [value]
    for _ in range(MAX_NESTING):
        below: list[Any] = []
        for each in map(unwrap, level):
            if isinstance(each, str):
                text += len(each)
            elif isinstance(each, list | dict):
                below += each if isinstance(each, list) else [*each, *each.values()]
                require_size(items=items + len(below))
        require_size(text=text)
        if not below:
            return items // 10 + text // 2000
        items, level = items + len(below), below
    raise LimitError(f"this value is nested more than {MAX_NESTING} deep")
