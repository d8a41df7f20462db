"""Open port forwards, and the ports that one can go to."""

from collections.abc import Sequence

from rich.text import Text

from engine.model.port_forward import DeclaredPort, PortForward
from tui.views.text import joined, literal, plural

_MAX_IN_BANNER = 2


def declared_line(ports: Sequence[DeclaredPort]) -> Text:
    names = [
        " ".join(
            filter(
                None, [str(each.number), each.name, "" if each.protocol == "TCP" else f"({each.protocol})"]
            )
        )
        for each in ports
    ]
    return literal(f"Its ports: {', '.join(names)}" if names else "It declares no port.", "muted")


def destination(forward: PortForward) -> str:
    return f"{forward.kind} {forward.name}:{forward.port}"


def forward_state(forward: PortForward) -> Text:
    if forward.error:
        return literal(" ".join(forward.error.split()), "warning")
    return literal("" if forward.pod == forward.name else f"pod {forward.pod}", "muted")


def banner_lines(forwards: Sequence[PortForward], offer: Text) -> list[Text]:
    """A line for each forward. Of many, those with an error come first and the rest are counted."""
    shown = sorted(forwards, key=lambda each: not each.error)[:_MAX_IN_BANNER]
    lines = [
        joined(
            [
                Text.assemble((each.address, "accent"), " → ", literal(destination(each))),
                forward_state(each) if each.error else None,
            ]
        )
        for each in shown
    ]
    if lines:
        more = len(forwards) - len(shown)
        lines[-1] = joined(
            [lines[-1], literal(plural(more, "more forward"), "muted") if more else None, offer]
        )
    return lines
