"""A place in the workbench, as the query of a URL."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from urllib.parse import urlencode

from engine.model.errors import StackdeckError
from tui.preferences.actions import ACTIONS

_TABS = [each.name.removeprefix("show_") for each in ACTIONS if each.name.startswith("show_")]
_NAME = r"(?!\.\.?(?:/|$))[A-Za-z0-9_.-]{1,100}"
_FORMS = {
    "project": (_NAME, "a project's name"),
    "stack": (rf"{_NAME}(/{_NAME})?", "a stack's name"),
    "tab": ("|".join(_TABS), f"one of {', '.join(_TABS)}"),
    "update": (r"[1-9][0-9]{0,8}", "an update's number"),
}


@dataclass(frozen=True, slots=True)
class Link:
    project: str = ""
    stack: str = ""
    tab: str = ""
    update: int = 0

    @classmethod
    def parse(cls, pairs: Iterable[tuple[str, str]]) -> "Link":
        """Read a query. An error never repeats any of it."""
        found: dict[str, str] = {}
        for name, value in pairs:
            if name not in _FORMS or name in found:
                raise StackdeckError(f"a link takes only {', '.join(_FORMS)}, each at most once")
            pattern, what = _FORMS[name]
            if not re.fullmatch(pattern, value):
                raise StackdeckError(f"the link's {name} must be {what}")
            found[name] = value
        update = int(found.get("update", 0))
        tab = found.get("tab", "history" if update else "")
        if update and tab != "history":
            raise StackdeckError("a link to an update opens the history, and no other tab")
        if "project" in found and "stack" not in found:
            raise StackdeckError("a link that names a project must name a stack too")
        return cls(found.get("project", ""), found.get("stack", ""), tab, update)

    @property
    def query(self) -> str:
        return urlencode({name: value for name, value in asdict(self).items() if value}, safe="/")
