"""The window onto a log."""

import re

import pytest

from engine.model.logs import MAX_LINES, LogLine, LogStatus, LogUpdate
from tui.views.log import LogFormat, LogWindow, status_lines
from tui.views.search import parse_query
from tui.widgets.painting import wrapped

pytestmark = pytest.mark.quick


def window_of(*texts, wrap=wrapped, width=20):
    window = LogWindow(wrap)
    window.lay_out(LogFormat(), width, 3)
    window.add(LogUpdate([LogLine(0, "", each) for each in texts], LogStatus()))
    return window


def add(window, numbers):
    window.add(LogUpdate([LogLine(each, "", f"line {each}") for each in numbers], LogStatus()))


def shown(window):
    return [each.plain.strip() for each in window.rows()]


def test_late_lines_take_their_place_in_time():
    add(window := window_of(), [1, 3])
    add(window, [2])

    assert shown(window) == ["line 1", "line 2", "line 3"]


def test_only_the_newest_lines_are_kept_and_only_those_in_view_are_styled():
    styled = []
    window = window_of(wrap=lambda text, *_: styled.append(text.plain) or [text])
    add(window, range(3 * MAX_LINES))

    assert shown(window) == sorted(styled) == [f"line {3 * MAX_LINES - each}" for each in (3, 2, 1)]
    window.move(-1 << 30)
    assert shown(window)[0] == f"line {2 * MAX_LINES}"


def test_scrolling_up_holds_the_position_while_the_whole_log_is_replaced():
    add(window := window_of(), range(10))
    window.move(-2)
    add(window, range(10, 2 * MAX_LINES))

    assert shown(window) == ["line 5", "line 6", "line 7"]
    assert window.position.plain == "paused at 6 of 10 · 19,990 new"
    window.move(2)
    assert shown(window)[-1] == f"line {2 * MAX_LINES - 1}"


def test_a_match_outlasts_the_lines_around_it():
    window = window_of("a panic", "fine")
    window.search(parse_query("PANIC"))
    add(window, range(2 * MAX_LINES))

    assert shown(window) == ["a panic"]


def test_a_line_taller_than_the_view_is_scrolled_by_rows_or_cut():
    window = window_of("first", " ".join(each * 15 for each in "ABCDE"))

    assert [each[0] for each in shown(window)] == ["C", "D", "E"]
    window.move(-3)
    assert [each[0] for each in shown(window)] == ["f", "A", "B"]
    window.lay_out(LogFormat(wraps=False), 20, 3)
    assert shown(window) == ["first", f"{'A' * 15} BBB…"]


def test_markup_and_control_characters_stay_text_after_the_time():
    window = window_of("[bold]\x1b[2J")
    window.lay_out(LogFormat(times=True), 80, 3)

    assert re.fullmatch(r"\d\d-\d\d \d\d:\d\d:00\.000 \[bold\]\\x1b\[2J", shown(window)[0])


def test_the_limit_is_named_and_like_problems_share_a_line():
    status = LogStatus((("a", "denied"), ("b", "denied"), ("c", "waiting")), left_out=7)

    assert [each.plain for each in status_lines(status)] == [
        "7 containers left out: at most 50 are read at once",
        "2 containers: denied",
        "c: waiting",
    ]
