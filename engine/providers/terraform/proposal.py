"""Builds the proposed new state for a plan: the configuration, plus the prior computed values."""

from engine.model.values import UNKNOWN, Value
from engine.providers.terraform import cty
from engine.providers.terraform.config import each_object
from engine.providers.terraform.schema import Block, SchemaField


def proposed(block: Block, prior: Value, config: Value) -> Value:
    if not isinstance(config, dict):
        return config
    before = prior if isinstance(prior, dict) else {}
    return {name: _field(field, before.get(name), config[name]) for name, field in block.fields.items()}


def _field(field: SchemaField, prior: Value, config: Value) -> Value:
    if field.write_only:
        return None
    if config is None:
        return prior if field.computed and not (field.optional and _was_declared(field, prior)) else None
    if field.inner is None or config is UNKNOWN:
        return config
    if field.nesting == "set":
        return cty.as_set(_paired(field.inner, list(prior or ()), config))
    if field.nesting == "list":
        return [
            proposed(field.inner, prior[at] if at < len(prior or ()) else None, item)
            for at, item in enumerate(config)
        ]
    if field.nesting == "map":
        return {key: proposed(field.inner, (prior or {}).get(key), item) for key, item in config.items()}
    return proposed(field.inner, prior, config)


def _was_declared(field: SchemaField, value: Value) -> bool:
    """Whether a nested attribute holds something that the provider can't have computed."""
    objects: list[Value] = []
    each_object(value, field, lambda item, _: objects.append(item))
    return any(
        item[name] is not None and (not each.computed or _was_declared(each, item[name]))
        for name, each in (field.inner.fields.items() if field.inner else ())
        for item in objects
        if isinstance(item, dict)
    )


def _paired(block: Block, priors: list[Value], configs: list[Value]) -> list[Value]:
    """Propose a set's items. They have no index, so each is paired with a prior item that it could have produced."""
    found = []
    for config in configs:
        at = next((at for at, prior in enumerate(priors) if proposed(block, prior, config) == prior), None)
        found.append(proposed(block, None, config) if at is None else priors.pop(at))
    return found
