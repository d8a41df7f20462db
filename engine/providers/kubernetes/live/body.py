"""An object as the server has it, without its managed fields and with its secrets masked."""

import base64
from contextlib import suppress

import orjson

from engine.kube.client import Object
from engine.model.paths import value_at, with_value
from engine.model.record import Record
from engine.model.redaction import Redactor
from engine.model.values import ABSENT, MASK, Props, Secret, Value, carry_secrets
from engine.providers.kubernetes.manifest import patched

_ANNOTATIONS = ("metadata", "annotations")
_LAST_APPLIED = (*_ANNOTATIONS, "kubectl.kubernetes.io/last-applied-configuration")
_SECRET_FIELDS = ("data", "stringData")


def shown_body(live: Object, record: Record | None, redactor: Redactor) -> Props:
    """Mask by the record's marks, and by value, since a pod copies its owner's fields without their marks."""
    marks = dict(patched(record).inputs) if record else {}
    body = with_value(live, ("metadata", "managedFields"), ABSENT)
    is_secret = (live["apiVersion"], live["kind"]) == ("v1", "Secret")
    if is_secret:
        marks |= dict.fromkeys(_SECRET_FIELDS, Secret(""))
    if isinstance(applied := value_at(body, _LAST_APPLIED), str):
        body = with_value(body, _LAST_APPLIED, _masked_copy(applied, marks, redactor))
    if is_secret and (annotations := value_at(body, _ANNOTATIONS)) is not ABSENT:
        # Other tools keep copies in annotations of their own.
        body = with_value(body, _ANNOTATIONS, _masked(annotations, _knowing_data(live)))
    return dict(_masked(carry_secrets(body, marks), redactor))


def _masked_copy(text: str, marks: Props, redactor: Redactor) -> str:
    """Mask kubectl's copy of the object. It may have earlier secrets, which are known only by their places."""
    try:
        copy = orjson.loads(text)
        masked = _masked(carry_secrets(copy, marks), redactor)
        return text if masked == copy else f"{orjson.dumps(masked).decode()}\n"
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return MASK


def _knowing_data(secret: Object) -> Redactor:
    redactor = Redactor()
    for value in (secret.get("data") or {}).values():
        redactor.learn(Secret(value))
        with suppress(ValueError, TypeError):
            redactor.learn(Secret(base64.b64decode(value).decode()))
    return redactor


def _masked(value: Value, redactor: Redactor) -> Value:
    if isinstance(value, Secret):
        return MASK
    if isinstance(value, dict):
        if any(map(redactor.search.is_in_key, value)):
            return MASK
        return {key: _masked(item, redactor) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, redactor) for item in value]
    return redactor.mask(value) if isinstance(value, str) else value
