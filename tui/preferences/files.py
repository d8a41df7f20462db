"""The user's own files in Stackdeck's home folder: themes, keys, and remembered choices. Every call blocks."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from engine.api.local import read_json_file, stackdeck_home, write_json_file
from engine.model.diagnostic import Diagnostic
from engine.model.errors import StackdeckError
from tui.preferences.keys import Keymap, load_keymap
from tui.preferences.palette import DEFAULT, Palette, built_in, built_in_names, load_palette

_REMEMBERED = "workbench.json"
_READ_MINUTES = "readMinutes"
MAX_READ_MINUTES = 24 * 60
_KEYS = "keys.yaml"
_THEMES = "themes"


@dataclass(frozen=True, slots=True)
class Preferences:
    palettes: dict[str, Palette] = field(default_factory=dict)
    theme: str = DEFAULT
    keymap: Keymap = field(default_factory=Keymap)
    problems: tuple[Diagnostic, ...] = ()


def load_preferences(before: Preferences | None = None) -> Preferences:
    """Load the preferences. An invalid file keeps its values from `before`, so a half-typed edit is harmless."""
    before, home, problems = before or Preferences(), stackdeck_home(), []
    palettes = {name: built_in(name) for name in built_in_names()}
    for path in sorted((home / _THEMES).glob("[!.]*.y*ml")):
        try:
            palettes[path.stem] = load_palette(path)
        except StackdeckError as error:
            problems.append(error.diagnostic)
            if path.stem in before.palettes:
                palettes[path.stem] = before.palettes[path.stem]
    keymap, theme = before.keymap, before.theme
    try:
        keymap = load_keymap(home / _KEYS)
    except StackdeckError as error:
        problems.append(error.diagnostic)
    try:
        theme = theme if before.palettes else str(read_json_file(home / _REMEMBERED).get("theme", DEFAULT))
    except StackdeckError as error:
        problems.append(error.diagnostic)
    return Preferences(palettes, theme, keymap, tuple(problems))


def remember_theme(name: str) -> None:
    file = stackdeck_home() / _REMEMBERED
    try:
        others = read_json_file(file)
    except StackdeckError:
        others = {}
    write_json_file(file, others | {"theme": name})


def remembered_read_interval(stack_file: Path) -> int:
    """Return the minutes between reads of a stack's unwatched objects, or 0. `load_preferences` reports a bad file."""
    with suppress(StackdeckError):
        minutes = _read_intervals().get(str(stack_file))
        if type(minutes) is int and 0 < minutes <= MAX_READ_MINUTES:
            return minutes
    return 0


def remember_read_interval(stack_file: Path, minutes: int) -> None:
    file = stackdeck_home() / _REMEMBERED
    intervals = {key: each for key, each in (_read_intervals() | {str(stack_file): minutes}).items() if each}
    write_json_file(file, read_json_file(file) | {_READ_MINUTES: intervals})


def _read_intervals() -> dict[str, object]:
    found = read_json_file(stackdeck_home() / _REMEMBERED).get(_READ_MINUTES)
    return found if isinstance(found, dict) else {}


def folders_to_watch() -> list[Path]:
    """Return the folders to watch. The themes folder is created, so that a first theme is noticed."""
    themes = stackdeck_home() / _THEMES
    with suppress(OSError):
        themes.mkdir(parents=True, exist_ok=True)
    return [folder for folder in (themes.parent, themes) if folder.is_dir()]
