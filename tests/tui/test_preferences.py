"""Themes and keys, as files and on screen."""

import itertools
import math
from pathlib import Path

import pytest
from textual.color import Color, rgb_to_lab

from engine.model.errors import StackdeckError
from tests.tui.programs import PARTS
from tui.panes.history import HistoryPane
from tui.panes.preview import PreviewPane
from tui.panes.resources import ResourcesPane
from tui.panes.values import ConfigPane, OutputsPane
from tui.preferences.actions import ACTIONS
from tui.preferences.keys import Keymap, load_keymap
from tui.preferences.palette import MEANINGS, built_in, built_in_names, load_palette
from tui.screens.main import MainScreen

PANES = PreviewPane, ResourcesPane, OutputsPane, HistoryPane, ConfigPane
GROUNDS = "background", "surface", "selection"

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
DICHROMACIES = {
    "protanopia": ((0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)),
    "deuteranopia": ((0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)),
}


def linear(colour):
    return [
        c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in Color.parse(colour).normalized
    ]


def contrast(*colours):
    """As WCAG 2 defines it."""
    darker, lighter = sorted(0.2126 * r + 0.7152 * g + 0.0722 * b for r, g, b in map(linear, colours))
    return (lighter + 0.05) / (darker + 0.05)


def lab_as_seen(colour, matrix):
    seen = (min(1, max(0, sum(map(math.prod, zip(row, linear(colour), strict=True))))) for row in matrix)
    return rgb_to_lab(Color(*(round(255 * max(0, 1.055 * c ** (1 / 2.4) - 0.055)) for c in seen)))


def closest_pair(theme, matrix):
    colours = [built_in(theme).colors[name] for name in ("create", "update", "replace", "delete")]
    pairs = itertools.combinations((lab_as_seen(each, matrix) for each in colours), 2)
    return min(itertools.starmap(math.dist, pairs))


@pytest.mark.parametrize("name", built_in_names())
def test_all_text_can_be_read_on_every_ground(name):
    colours, least = built_in(name).colors, 7 if name == "high-contrast" else 4.5
    inks = set(MEANINGS) - {*GROUNDS, "guide"}

    ratios = {(ink, ground): contrast(colours[ink], colours[ground]) for ink in inks for ground in GROUNDS}

    assert {pair: round(ratio, 1) for pair, ratio in ratios.items() if ratio < least} == {}


@pytest.mark.parametrize("matrix", DICHROMACIES.values(), ids=DICHROMACIES)
def test_the_colour_blind_theme_keeps_the_operations_apart(matrix):
    assert closest_pair("colorblind", matrix) > 20 > closest_pair("dark", matrix)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("colors: {create: green}", "`create` is not a colour"),
        ("colors:\n  create: #7fd48c\n", "`create` is not a colour"),
        ("colors: {craete: '#fff'}", "craete"),
        ("extends: sepia", "must name a built-in theme"),
        ("colors: [", "mine.yaml:"),
    ],
)
def test_a_bad_theme_is_refused(tmp_path, text, complaint):
    (path := tmp_path / "mine.yaml").write_text(text)

    with pytest.raises(StackdeckError) as caught:
        load_palette(path)

    assert complaint in caught.value.diagnostic.headline


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("updaet: U", "updaet"),
        ("update: control-u", "invalid key"),
        ("update: Q\nquit: Q", "`Q` is also the key of `quit`"),
        ("update: t\ntick: [space, t]", "is also the key of `tick`"),
    ],
)
def test_bad_keys_are_refused(tmp_path, text, complaint):
    (path := tmp_path / "keys.yaml").write_text(text)

    with pytest.raises(StackdeckError) as caught:
        load_keymap(path)

    assert complaint in caught.value.diagnostic.headline


def test_a_key_that_the_user_chose_replaces_another_actions_default(tmp_path):
    (path := tmp_path / "keys.yaml").write_text("update: [B, ctrl+p]")

    keymap = load_keymap(path)

    assert keymap.action("B", "preview").name == "update"
    assert (keymap.keys("last_change"), keymap.keys("palette")) == ((), (":",))


@pytest.mark.parametrize("pane", PANES)
def test_every_key_of_a_pane_does_one_thing(pane):
    for action in (each for each in ACTIONS if each.applies_in(pane.NAME)):
        assert [Keymap().action(key, pane.NAME) for key in action.keys] == [action] * len(action.keys)
        method = f"action_{action.name}"
        assert action.name.startswith("show_") or hasattr(pane, method) or hasattr(MainScreen, method)


def ground(driver):
    return driver.style_of("beta-part").bgcolor.triplet.hex


async def choose_theme(driver, name):
    await driver.press("ctrl+p")
    await driver.see("Search actions and themes")
    await driver.type(f"Theme: {name}")
    await driver.see(f"Theme: {name}  ", without="Theme: dark")
    await driver.press("enter")


async def test_the_chosen_theme_is_remembered(offline_shop, workbench, home):
    offline_shop.write(PARTS)
    paper = built_in("light").colors["background"]
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")
        assert ground(driver) != paper
        await choose_theme(driver, "light")
        await driver.until(lambda: ground(driver) == paper and (home / "stackdeck/workbench.json").exists())

    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")
        assert ground(driver) == paper


async def test_a_theme_of_ones_own_reloads_on_save_and_outlives_a_mistake(offline_shop, workbench, home):
    offline_shop.write(PARTS)
    (theme := home / "stackdeck/themes/mine.yaml").parent.mkdir(parents=True, exist_ok=True)
    theme.write_text("colors: {background: '#101010'}")
    async with workbench(offline_shop) as driver:
        await driver.planned("beta-part")
        await choose_theme(driver, "mine")
        await driver.until(lambda: ground(driver) == "#101010")

        theme.write_text("colors: {background: '#202020', create: '#00ffff'}")
        await driver.until(lambda: ground(driver) == "#202020")
        assert driver.style_of("5 to create").color.triplet.hex == "#00ffff"

        theme.write_text("colors: {background: '#30'}")
        await driver.see("mine.yaml:1: `background` is not a colour")
        assert ground(driver) == "#202020"


async def test_a_rebound_key_works_and_is_the_one_in_the_hints(offline_shop, workbench, home):
    offline_shop.write(PARTS)
    async with workbench(offline_shop) as driver:
        await driver.planned("u update")

        (home / "stackdeck/keys.yaml").write_text("update: [f5, ctrl+u]\n")
        await driver.see("f5 update")
        await driver.press("u", "?")
        await driver.see("f5 ctrl+u", without="Update shop / dev?")
        await driver.press("escape")
        await driver.see("beta-part", without="Keys")
        await driver.press("f5")

        await driver.see("Update shop / dev?")


async def test_the_palette_runs_an_action_of_another_tab(offline_shop, workbench):
    async with workbench(offline_shop) as driver:
        await driver.planned()
        await driver.press("ctrl+p")
        await driver.see("Search actions and themes")
        await driver.type("Add a config")
        await driver.see("Config: Add a config value", without="Show the keys")

        await driver.press("enter")

        await driver.see("╭─ Add a config value", "Pulumi.dev.yaml")


def test_the_manual_lists_every_action_with_its_keys():
    manual = (Path(__file__).parents[2] / "docs/workbench.md").read_text().replace("\\|", "|")

    for action in ACTIONS:
        assert f"{' '.join(f'`{key}`' for key in action.keys)} | `{action.name}` | {action.help} |" in manual
