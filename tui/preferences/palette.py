"""Reads a theme file into colours that are named for their meaning."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from rich.theme import Theme as RichTheme
from textual.color import Color
from textual.theme import Theme

from engine.api.local import parse, read_source
from themes import FOLDER

DEFAULT = "dark"
MEANINGS = (
    *("background", "surface", "selection", "foreground", "muted", "guide", "accent", "key"),
    *("create", "update", "replace", "delete", "secret", "unknown"),
    *("success", "warning", "error", "keyword", "string", "number"),
)

_COLOR = re.compile(r"#([0-9a-fA-F]{3}){1,2}")


@dataclass(frozen=True, slots=True)
class Palette:
    name: str
    description: str
    colors: Mapping[str, str]
    """A colour for each of `MEANINGS`."""

    def text_styles(self) -> RichTheme:
        """Return the Rich styles for the style names that `tui.views` uses."""
        colors = {name: Color.parse(value).hex for name, value in self.colors.items()}

        def tint(name: str) -> str:
            return Color.parse(colors["background"]).blend(Color.parse(colors[name]), 0.22).hex

        derived = {
            "added": f"bold on {tint('create')}",
            "removed": f"bold on {tint('delete')}",
            "secret": f"italic {colors['secret']}",
            "unknown": f"italic {colors['unknown']}",
            "error": f"bold {colors['error']}",
            "odd": f"bold {colors['warning']}",
            "match": f"bold {colors['background']} on {colors['warning']}",
            "comment": f"italic {colors['muted']}",
            "hint": colors["foreground"],
            "heading": f"bold {colors['foreground']}",
            "shortcut": f"bold {colors['accent']}",
            "current": f"bold {colors['accent']} on {colors['selection']}",
            "selected": f"on {colors['selection']}",
            "chosen": f"bold {colors['background']} on {colors['accent']}",
        }
        return RichTheme(colors | derived, inherit=False)

    def widget_theme(self) -> Theme:
        """Return the Textual theme that defines the stylesheet's variables."""
        colors = self.colors
        scrollbar = {"": "guide", "-hover": "muted", "-active": "accent"}
        variables = {
            **{f"scrollbar{state}": colors[name] for state, name in scrollbar.items()},
            **{f"scrollbar-background{state}": colors["background"] for state in scrollbar},
            "border": colors["accent"],
            "border-blurred": colors["guide"],
            "text-muted": colors["muted"],
            "block-cursor-background": colors["selection"],
            "block-cursor-blurred-background": colors["selection"],
            "block-cursor-foreground": colors["foreground"],
        }
        return Theme(
            name=self.name,
            primary=colors["accent"],
            accent=colors["accent"],
            foreground=colors["foreground"],
            background=colors["background"],
            surface=colors["surface"],
            panel=colors["surface"],
            success=colors["success"],
            warning=colors["warning"],
            error=colors["error"],
            dark=Color.parse(colors["background"]).brightness < 0.5,
            text_alpha=1,
            variables=variables,
        )


def built_in_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yaml"))


def built_in(name: str) -> Palette:
    return load_palette(FOLDER / f"{name}.yaml")


def load_palette(path: Path) -> Palette:
    """Load a theme file. A colour that it omits comes from the built-in theme that it extends."""
    document = parse(read_source(path, path.name), path.name)
    document.allow_only("description", "extends", "colors")
    colors = {}
    if given := document.child("colors", dict, '{create: "#7fd48c"}'):
        given.allow_only(*MEANINGS)
        for name, (key, value) in given.fields.items():
            if not (isinstance(value.data, str) and _COLOR.fullmatch(value.data)):
                raise key.error(f"`{name}` is not a colour", 'Write it like "#7fd48c", with the quotes.')
            colors[name] = value.data
    base = document.child("extends", str, DEFAULT)
    if base and base.data not in built_in_names():
        raise base.error("`extends` must name a built-in theme", f"They are: {', '.join(built_in_names())}.")
    if len(colors) < len(MEANINGS):
        colors = {**built_in(base.data if base else DEFAULT).colors, **colors}
    return Palette(path.stem, document.text("description", "My colours"), colors)
