"""Interprets the server's rejections of an apply, and explains them to the user."""

import difflib
import re
from contextlib import suppress
from typing import Any

from engine.kube.client import ApiError, KubeClient, Object, group_path
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, parse_path
from engine.providers.base.provider import MissingDependency
from engine.providers.kubernetes.manifest import UID, Address

_IMMUTABLE = re.compile(
    r"immutable|may not (be )?change|cannot change|can ?not be (changed|updated)"
    r"|updates to \S+( spec for fields other than| are forbidden)|oldSelf"
)
# The server's errors use other names for these fields than the object does.
_OTHER_NAMES: dict[PropertyPath, tuple[PropertyPath, ...]] = {
    ("spec", "clusterIPs", 0): (("spec", "clusterIP"),),
    ("spec", "persistentvolumesource"): (("spec",),),
    ("nodeAffinity",): (("spec", "nodeAffinity"),),
    ("spec", "attachedRequired"): (("spec", "attachRequired"),),
}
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
_FIELD_ADVICE = {"metadata.name": "Without a metadata.name, the name comes from the resource's own."}
_DENIED = re.compile(
    r"(ValidatingAdmissionPolicy '.*' (with binding '.*' )?|admission webhook \S+ )denied (the )?request"
)
_DUPLICATE = re.compile(r"(\S*)\.(\w+): duplicate entries for key \[(.*?)\]")
_CONTAINER = re.compile(r'[cC]ontainers\[name="(.*?)"\]')


class AllocatedError(StackdeckError):
    """A Service's address or node port is taken."""


def is_denied(error: ApiError) -> bool:
    """Whether an admission policy or a webhook refused. That says nothing about what a replacement would do."""
    return _DENIED.search(error.text) is not None


def invalid_fields(error: ApiError) -> list[PropertyPath]:
    """Return the fields whose values the server's own validation rejects."""
    return [path for path, message in _causes(error) if not _IMMUTABLE.search(message)]


def immutable_fields(error: ApiError, kind: str) -> list[PropertyPath]:
    """Return the fields that the server's own validation says can't change."""
    fields = [path for path, message in _causes(error) if _IMMUTABLE.search(message)]
    if UID in fields:
        return []
    if kind == "StatefulSet" and ("spec",) in fields:
        return list(_STATEFUL_SET_FIXED)
    return fields + [other for path in fields for other in _OTHER_NAMES.get(path, ())]


def _causes(error: ApiError) -> list[tuple[PropertyPath, str]]:
    found = []
    for cause in error.causes if error.code == 422 and not is_denied(error) else ():
        # The server writes a map's key in brackets, without quotes. The map stands for it.
        name = re.sub(r"\[(?!\d+\])[^\]]*\]", "", cause.get("field") or "").lstrip(".")
        with suppress(StackdeckError):
            found.append((parse_path(name), cause.get("message", "")))
    return found


def is_not_the_same_object(error: ApiError) -> bool:
    """Whether the request's UID doesn't match any object of this name."""
    return bool(re.search(r"uid mismatch|UID in (the )?precondition|metadata\.uid: ", error.text))


def is_schema_error(error: ApiError) -> bool:
    return error.code == 500 and _SCHEMA_PREFIX.search(error.text) is not None


def is_malformed(error: ApiError) -> bool:
    """Whether the mistake is in the object's fields, and so doesn't depend on values that are still unknown."""
    return "field not declared" in error.text or _DUPLICATE.search(error.text) is not None


def missing_namespace(error: ApiError, address: Address) -> MissingDependency | None:
    if error.code == 404 and error.details.get("kind") == "namespaces":
        return MissingDependency(("", "Namespace", address.namespace), f'the namespace "{address.namespace}"')
    return None


def is_inconclusive(error: ApiError) -> bool:
    """Whether a dry run failed for lack of rights, or of something that the update may create first."""
    return not is_denied(error) and (
        error.code in (404, 405)
        or (
            error.code == 403
            and bool(re.search(r"cannot \w+ resource|not found|no PriorityClass", error.text))
        )
        or "does not support dry run" in error.text
        or "failed calling webhook" in error.text
    )


async def explain(error: ApiError, address: Address, api: KubeClient) -> StackdeckError:
    if is_not_the_same_object(error):
        return StackdeckError(
            f"{address.id} was deleted from the cluster, or recreated by someone else",
            hint="Run `stackdeck refresh`, or add --refresh.",
        )
    if is_denied(error):
        return error
    if duplicate := _DUPLICATE.search(error.text):
        return _explain_duplicate(*duplicate.groups())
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


def _explain_duplicate(holder: str, name: str, key: str) -> StackdeckError:
    container = _CONTAINER.search(holder)
    if container and name == "env":
        return StackdeckError(
            f'the container "{container[1]}" sets the variable {key.removeprefix("name=")} twice',
            hint="Remove one of the two entries from its env. The container would see only the last.",
        )
    where = f'{name} of the container "{container[1]}"' if container else f"{holder}.{name}".lstrip(".")
    return StackdeckError(
        f"{where} has two entries with {key}", hint="Remove one of them, or change its key."
    )


async def misspelled_kind(address: Address, api: KubeClient) -> StackdeckError | None:
    """Return the error for a kind that the cluster lacks, or None if a CRD may still add it."""
    served = await api.kinds(address.api_version)
    guess = next((each for each in served if each.lower() == address.kind.lower()), None)
    if not guess and not address.built_in_kind:
        return None
    problem = f"the cluster has no kind {address.kind} in {address.api_version}"
    for version in (
        (await api.get(f"/apis/{address.group}") or {}).get("versions", ()) if address.group else ()
    ):
        if not guess and await api.resource(version["groupVersion"], address.kind):
            return StackdeckError(problem, hint=f"Use the API version {version['groupVersion']}.")
    guess = guess or next(iter(difflib.get_close_matches(address.kind, served, n=1)), None)
    hint = f'Did you mean "{guess}"?' if guess else "`kubectl api-resources` lists the kinds that it has."
    return StackdeckError(problem, hint=hint)


async def _closest_field(path: str, address: Address, api: KubeClient) -> str | None:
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

    *parents, misspelled = re.sub(r"\[.*?\]", "", path).split(".")
    fields = fields_of(next(filter(is_wanted, schemas.values()), {}))
    for name in parents:
        fields = fields_of(fields.get(name, {}))
    return next(iter(difflib.get_close_matches(misspelled, fields, n=1)), None)
