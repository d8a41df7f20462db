"""Config keys, and the rules by which `--path` reaches inside their values."""

import re

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path, parse_path
from engine.model.values import ABSENT, Value, is_secure
from engine.project.document import MAX_DEPTH
from engine.project.scalars import INT64_OR_UINT64, SAFE_INTEGERS
from engine.support.toolchains import JAVASCRIPT_RUNTIMES

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,19}")


def full_key(key: str, project: str, location: Location | None = None) -> str:
    """`namespace:name`, also for a bare `name` and for the old `namespace:config:name`."""
    match key.split(":"):
        case [name] if name:
            return f"{project}:{name}"
        case [namespace, name] | [namespace, "config", name] if namespace and name:
            return f"{namespace}:{name}"
    raise StackdeckError(
        f"`{key}` is not a config key",
        hint="Write `name` or `namespace:name`; in a file, put a space before the value.",
        location=location,
    )


def key_path(key: str, project: str, *, path: bool, location: Location | None = None) -> PropertyPath:
    """The full key, followed by the path inside its value if `path` is set."""
    if not path:
        return (full_key(key, project, location),)
    # The namespace ends at a colon before the first bracket; later colons belong to inner keys.
    namespace = key[: re.split(r"[.\[]", key)[0].rfind(":") + 1]
    name, *inner = parse_path(key.removeprefix(namespace))
    if not isinstance(name, str) or len(inner) > MAX_DEPTH:
        raise StackdeckError(
            f"a path must start with a key's name, and go at most {MAX_DEPTH} deep",
            hint="Write it like `servers[0].port`.",
            location=location,
        )
    return (full_key(namespace + name, project, location), *inner)


def typed(text: str, runtime: str) -> Value:
    """Convert text for use inside a map or list. It becomes a boolean or integer only if no character is lost."""
    if text in ("true", "false"):
        return text == "true"
    exact = SAFE_INTEGERS if runtime in JAVASCRIPT_RUNTIMES else INT64_OR_UINT64
    return int(text) if _WHOLE_NUMBER.fullmatch(text) and int(text) in exact else text


def assign(holder: Value, path: PropertyPath, value: Value, depth: int = 0) -> Value:
    """Copy `holder`, a map of full keys, with `value` at `path`. Maps and lists are made on the way."""
    if depth == len(path):
        return value
    part = path[depth]
    kind = list if isinstance(part, int) else dict
    is_leaf = not isinstance(holder, dict | list) or is_secure(holder)
    # A top-level scalar may be replaced by a map or list, but a nested one may not.
    if holder is ABSENT or holder is None or (is_leaf and depth == 1):
        holder = kind()
    elif is_leaf or not isinstance(holder, kind):
        raise StackdeckError(
            f"`{format_path(path[:depth])}` is not a {'list' if kind is list else 'map'}",
            hint="Correct the path, or remove that value first with `stackdeck config rm --path`.",
        )
    if isinstance(part, str):
        changed = holder | {part: assign(holder.get(part, ABSENT), path, value, depth + 1)}
        check_not_secure(changed, path[:depth])
        return changed
    if part > len(holder):
        raise StackdeckError(
            f"`{format_path(path[: depth + 1])}` would leave a gap in the list",
            hint=f"The next index is {len(holder)}.",
        )
    item = assign(holder[part] if part < len(holder) else ABSENT, path, value, depth + 1)
    return [*holder[:part], item, *holder[part + 1 :]]


def check_not_secure(changed: Value, path: PropertyPath) -> None:
    if is_secure(changed):
        raise StackdeckError(
            f"`{format_path(path)}` would hold only the key `secure`, which marks a secret",
            hint="Use another name, or keep a second key beside it.",
        )
