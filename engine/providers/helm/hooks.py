"""What helm's annotations say about an object."""

from engine.model.values import Props
from engine.providers.kubernetes.manifest import field


def _annotation(body: Props, name: str) -> str:
    value = field(body, "metadata", "annotations", f"helm.sh/{name}")
    return value if isinstance(value, str) else ""


def events_of(body: Props) -> list[str]:
    """Return the events that the object is a hook for, if any."""
    return [each.strip() for each in _annotation(body, "hook").split(",") if each.strip()]


def is_test(body: Props) -> bool:
    events = events_of(body)
    return bool(events) and all(each.startswith("test") for each in events)


def is_kept(body: Props) -> bool:
    return _annotation(body, "resource-policy").strip().lower() == "keep"
