"""Errors, warnings and a program's output as lines."""

from collections.abc import Iterable

from rich.text import Text

from engine.model.diagnostic import Diagnostic, Severity
from tui.views.text import literal, paragraph


def all_diagnostic_lines(diagnostics: Iterable[Diagnostic]) -> list[Text]:
    return [line for diagnostic in diagnostics for line in diagnostic_lines(diagnostic)]


def diagnostic_lines(diagnostic: Diagnostic) -> list[Text]:
    first, *rest = paragraph(diagnostic.headline)
    if diagnostic.severity is Severity.INFO:
        return [first, *rest]
    lines = [Text.assemble((f"{diagnostic.severity}: ", str(diagnostic.severity)), first)]
    lines += [Text.assemble("  ", line) for line in rest]
    width = max((len(str(frame.location)) for frame in diagnostic.frames), default=0)
    for frame in diagnostic.frames:
        place = literal(f"  {frame.location!s:<{width}}", "muted")
        lines.append(Text.assemble(place, (" │ ", "guide"), literal(frame.code)) if frame.code else place)
    return lines + (paragraph(diagnostic.hint, "hint", "  ") if diagnostic.hint else [])
