"""The tables of the Status page: an object's conditions, and its pods' CPU and memory."""

from collections.abc import Callable, Sequence
from datetime import datetime

from rich.text import Text

from engine.model.paths import value_at
from engine.model.usage import Amounts, Usage
from engine.model.values import Props, Value
from tui.views.text import ago, fitted, literal, paragraph, plural

_NEAR_LIMIT = 0.9


def condition_lines(body: Props) -> list[Text]:
    """A custom resource's conditions can have any shape, so only what looks like one is shown."""
    listed = value_at(body, ("status", "conditions"))
    conditions = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    if not conditions:
        return []
    rows = [
        [
            *(literal(_text(each.get(name))) for name in ("type", "status")),
            literal(_since(each.get("lastTransitionTime")), "muted"),
            literal(_text(each.get("reason"))),
        ]
        for each in conditions
    ]
    head, *table = _table(["condition", "status", "changed", "reason"], rows)
    lines = [head]
    for line, each in zip(table, conditions, strict=True):
        lines += [line, *(paragraph(_text(each["message"]), "muted", "  ") if each.get("message") else ())]
    return lines


def usage_lines(usage: Usage | str | None) -> list[Text]:
    if not isinstance(usage, Usage):
        return [literal(f"No CPU and memory: {usage}", "muted")] if usage else []
    pods = plural(usage.running, "pod")
    title = f"{usage.measured:,} of {pods}" if usage.measured < usage.running else pods
    rows = [_amounts_row("CPU", usage.cpu, _cores), _amounts_row("memory", usage.memory, _bytes)]
    return _table([title, "used", "request", "limit", ""], rows)


def _amounts_row(name: str, amounts: Amounts, unit: Callable[[float], str]) -> list[Text]:
    cells = [
        literal("none", "muted") if each is None else literal(unit(each))
        for each in (amounts.used, amounts.request, amounts.limit)
    ]
    share = amounts.used / amounts.limit if amounts.limit else None
    note = (
        Text()
        if share is None
        else literal(f"{share:.0%} of limit", "warning" if share >= _NEAR_LIMIT else "muted")
    )
    return [literal(name), *cells, note]


def _cores(count: float) -> str:
    return f"{count * 1000:.0f}m"


def _bytes(count: float) -> str:
    if count >= 10 << 30:
        return f"{count / (1 << 30):.1f}Gi"
    return f"{count / (1 << 20):.0f}Mi" if count >= 1 << 20 else f"{count / (1 << 10):.0f}Ki"


def _table(names: Sequence[str], rows: Sequence[Sequence[Text]]) -> list[Text]:
    cells = [[literal(each, "muted") for each in names], *rows]
    widths = [max(row[at].cell_len for row in cells) for at in range(len(names))]
    lines = [Text("  ").join(map(fitted, row, widths)) for row in cells]
    for line in lines:
        line.rstrip()
    return lines


def _text(value: Value) -> str:
    return "" if value is None else str(value)


def _since(value: Value) -> str:
    try:
        return ago(datetime.fromisoformat(value))
    except (TypeError, ValueError, OverflowError):
        return ""
