"""What the server means when it refuses an apply, and how to put that to the user."""

import difflib
import re
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, parse_path
from engine.providers.base import Lack
from engine.providers.kubernetes.api import Api, ApiError, Object, group_path
from engine.providers.kubernetes.manifest import Address

_IMMUTABLE = re.compile(
    r"immutable|may not (be )?change|cannot change|can ?not be (changed|updated)"
    r"|updates to \S+( spec for fields other than| are forbidden)"
)
_STATEFUL_SET_FIXED: tuple[PropertyPath, ...] = tuple(
    ("spec", name) for name in ("selector", "serviceName", "volumeClaimTemplates", "podManagementPolicy")
)
_UNKNOWN_FIELD = re.compile(r"(?:^|[\s:])(\.\S+): field not declared in schema")
_SCHEMA_PREFIX = re.compile(
    r"failed to (create typed patch|convert new) object \(.*?\)( to proper version)?: (errors:\s*)?"
    r"(unable to convert unstructured object to .*?Kind=\w+: )?\.?"
)
_WRONG_TYPE = re.compile(r"(\.\S+): expected (numeric \(int or float\)|\w+), got .*")
_ADVICE = {
    "quantities must match": 'A quantity looks like "500m", "2" or "1Gi".',
    "illegal base64": "A Secret's data is base64. For plain text, use string_data.",
}
# An apply removes only fields that it has set, so a default that the server filled in outlives a change of type.
_OWN_THE_DEFAULT = (
    "If the server filled that in, declare it first, as rolling_update={}, and update. Then change the type."
)
_FIELD_ADVICE = {
    "metadata.name": "Without a metadata.name, the name comes from the resource's own.",
    "spec.strategy.rollingUpdate": _OWN_THE_DEFAULT.format('{"max_surge": "25%", "max_unavailable": "25%"}'),
    "spec.updateStrategy.rollingUpdate": _OWN_THE_DEFAULT.format('{"partition": 0}'),
}


class AllocatedError(StackdeckError):
    """A Service's address or node port is taken."""


def immutable_fields(error: ApiError, kind: str) -> list[PropertyPath]:
    """Empty unless the refusal is about a field that only a replacement can change."""
    fields = [
        re.sub(r"\[([^\]\d][^\]]*)\]", "", cause.get("field") or "spec")
        for cause in error.causes
        if error.code == 422 and _IMMUTABLE.search(cause.get("message", ""))
    ]
    if "metadata.uid" in fields:
        return []
    if kind == "StatefulSet" and "spec" in fields:
        return list(_STATEFUL_SET_FIXED)
    if kind == "Service" and "spec.clusterIPs[0]" in fields:
        fields.append("spec.clusterIP")
    return [parse_path(field.lstrip(".") or "spec") for field in fields]


def is_not_the_same_object(error: ApiError) -> bool:
    """The UID in the request is not that of any object by this name."""
    return bool(re.search(r"uid mismatch|UID in (the )?precondition|metadata\.uid: ", error.text))


def is_schema_error(error: ApiError) -> bool:
    return error.code == 500 and _SCHEMA_PREFIX.search(error.text) is not None


def missing_namespace(error: ApiError, address: Address) -> Lack | None:
    if error.code == 404 and error.details.get("kind") == "namespaces":
        return Lack(("", "Namespace", address.namespace), f'the namespace "{address.namespace}"')
    return None


def is_inconclusive(error: ApiError) -> bool:
    """A dry run that was refused for want of rights, or of something that the update may create first."""
    return (
        error.code in (404, 405)
        or (
            error.code == 403
            and bool(re.search(r"cannot \w+ resource|not found|no PriorityClass", error.text))
        )
        or "does not support dry run" in error.text
        or "failed calling webhook" in error.text
    )


async def explain(error: ApiError, address: Address, api: Api) -> StackdeckError:
    if is_not_the_same_object(error):
        return StackdeckError(
            f"{address.id} was deleted from the cluster, or made anew by someone else",
            hint="Run `stackdeck refresh`, or add --refresh.",
        )
    if unknown := [path.lstrip(".") for path in _UNKNOWN_FIELD.findall(error.text)]:
        guess = await _closest_field(unknown[0], address, api)
        return StackdeckError(
            f"unknown field {', '.join(unknown)}", hint=f'Did you mean "{guess}"?' if guess else ""
        )
    if is_schema_error(error):
        text = _WRONG_TYPE.sub(
            lambda match: f"{match[1][1:]} must be a {'number' if 'numeric' in match[2] else match[2]}",
            error.text,
        )
        text = re.sub(r"cannot convert float64 to int\d*", "a number that must be whole has a fraction", text)
        hint = next((advice for words, advice in _ADVICE.items() if words in text), "")
        return StackdeckError(_SCHEMA_PREFIX.sub("", text), hint=hint)
    if error.code == 422 and error.causes:
        kind = AllocatedError if "already allocated" in error.text else StackdeckError
        # What is wrong with a prefix is wrong with the name that is made from it.
        has_bad_prefix = any(cause.get("field") == "metadata.generateName" for cause in error.causes)
        causes = [
            each for each in error.causes if not (has_bad_prefix and each.get("field") == "metadata.name")
        ]
        advice = (_FIELD_ADVICE.get(cause.get("field", "")) for cause in causes)
        return kind(
            "; ".join(
                f"{cause.get('field')}: {cause.get('message')}".removeprefix("[]: ") for cause in causes
            ),
            hint=next(filter(None, advice), ""),
        )
    return error


async def _closest_field(path: str, address: Address, api: Api) -> str | None:
    try:
        document = await api.get(f"/openapi/v3{group_path(address.api_version)}") or {}
    except StackdeckError:
        return None
    schemas: Object = document.get("components", {}).get("schemas", {})

    def fields_of(schema: Any) -> Object:
        while (
            inner := schema.get("items")
            or schema.get("allOf", [None])[0]
            or schemas.get(schema.get("$ref", "").rpartition("/")[2])
        ):
            schema = inner
        return dict(schema.get("properties", {}))

    def is_wanted(schema: Object) -> bool:
        kinds = schema.get("x-kubernetes-group-version-kind", ())
        return any((each["group"], each["kind"]) == (address.group, address.kind) for each in kinds)

    *parents, misspelt = re.sub(r"\[.*?\]", "", path).split(".")
    fields = fields_of(next(filter(is_wanted, schemas.values()), {}))
    for name in parents:
        fields = fields_of(fields.get(name, {}))
    return next(iter(difflib.get_close_matches(misspelt, fields, n=1)), None)
