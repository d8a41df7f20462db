"""Marks the secrets in an object that was parsed from text, which carries no secret marks."""

from collections.abc import Callable

from engine.model.paths import value_at, with_value
from engine.model.values import ABSENT, Props, Secret, Value, conceal, map_leaves
from engine.providers.base.call_context import call_context

# These are in the resource's URN and id, so they can't be kept secret.
_ADDRESS = (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace"))


def where_secret(body: Props, holds_secret: Callable[[str], bool] | None = None) -> Props:
    """Mark each string that contains a secret, by default one that the engine knows."""
    holds_secret = holds_secret or call_context().holds_secret
    marked = map_leaves(
        body, lambda leaf: Secret(leaf) if isinstance(leaf, str) and holds_secret(leaf) else leaf
    )
    return with_address_of(body, marked)


def where_different(body: Props, other: Value, mark: Callable[[Value], Value] = conceal) -> Props:
    """Mark each value that is not the same in `other`, which may be ABSENT as a whole."""

    def compare(value: Value, its: Value) -> Value:
        if isinstance(value, dict) and value:
            return {key: compare(item, value_at(its, (key,))) for key, item in value.items()}
        if isinstance(value, list) and value:
            return [compare(item, value_at(its, (at,))) for at, item in enumerate(value)]
        return value if value == its or isinstance(value, Secret) else mark(value)

    return with_address_of(body, compare(body, other))


def with_address_of(body: Props, marked: Props) -> Props:
    for path in _ADDRESS:
        if (value := value_at(body, path)) is not ABSENT:
            marked = with_value(marked, path, value)
    return marked
