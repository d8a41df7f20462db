"""Values that the server filled in, and that would keep an edit from taking effect."""

from engine.kube.client import ApiError, Object
from engine.model.paths import PropertyPath, value_at, with_value
from engine.model.values import ABSENT
from engine.providers.kubernetes import ownership, refusals
from engine.providers.kubernetes.dropped_fields import PULUMI_MANAGERS

_UNSET = (ABSENT, None, "")
_POD_SPECS: tuple[PropertyPath, ...] = (
    ("spec", "template", "spec"),
    ("spec", "jobTemplate", "spec", "template", "spec"),
)


def stale_aliases(live: Object, before: Object, body: Object) -> Object:
    """Return `serviceAccount` if an edit drops `serviceAccountName`, which the server would restore from it."""
    dropped = [
        (*spec, "serviceAccount")
        for spec in _POD_SPECS
        if value_at(before, (*spec, "serviceAccountName")) not in _UNSET
        and value_at(body, (*spec, "serviceAccountName")) in _UNSET
    ]
    return _undeclared(dropped, live, body)


def refused_defaults(error: ApiError, live: Object, body: Object) -> Object:
    """Return the defaults that the server rejects, such as `rollingUpdate` once the strategy is `Recreate`."""
    return _undeclared(refusals.invalid_fields(error), live, body)


def _undeclared(paths: list[PropertyPath], live: Object, body: Object) -> Object:
    """Return the part of `live` at those of `paths` that neither `body` nor another manager sets."""
    found: Object = {}
    for path in paths:
        is_free = all(isinstance(part, str) for part in path) and value_at(body, path) is ABSENT
        if is_free and all(each in PULUMI_MANAGERS for each in ownership.owners(live, live, path)):
            found = with_value(found, path, value_at(live, path))
    return found
