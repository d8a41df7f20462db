"""The lines around the panes: the header, the tabs, the status line and the banner."""

import time
from collections.abc import Sequence

from rich.text import Text

from engine.api.project import has_guard
from engine.model.access import Access
from engine.model.errors import PassphraseError
from engine.model.plan import Kind, Target
from tui.models.update import UpdateRun
from tui.models.workbench import WorkbenchModel
from tui.preferences.actions import BY_NAME
from tui.preferences.keys import Keymap
from tui.views.confirmation import target_noun, target_words
from tui.views.diagnostics import all_diagnostic_lines
from tui.views.git import checkout_label
from tui.views.history import update_title
from tui.views.step_rows import spinner
from tui.views.text import (
    ago,
    bar,
    duration,
    fetching_line,
    joined,
    literal,
    offer,
    short_path,
    shortened,
    spread,
)

ON_THE_SERVER = "Start `stackdeck serve` with PULUMI_CONFIG_PASSPHRASE set."

_HINT_SECONDS = 60
_MIN_CHECKOUT_WIDTH = 24
_WIDEST_BAR = 30
_DOING = {Kind.DESTROY: "Destroying", Kind.REFRESH: "Refreshing", Kind.ROLLBACK: "Rolling back"}


def _targets(model: WorkbenchModel) -> list[Target]:
    plan = model.proposal or model.planner.plan
    return [*(plan.basis.targets.values() if plan else ()), *model.stored.targets]


def target_of(model: WorkbenchModel) -> str:
    return "sandbox (pods simulated)" if model.project.sandbox else target_words(_targets(model))


def backend_of(model: WorkbenchModel) -> str:
    return "sandbox" if model.project.sandbox else model.stack.backend_url


def backend_line(model: WorkbenchModel, width: int) -> Text:
    return literal(f"state: {shortened(backend_of(model), width - 7)}" if width > 12 else "", "muted")


def guard_title(model: WorkbenchModel) -> str:
    """The words in the border around a guarded stack's screen. Empty for any other stack."""
    stack = model.stack
    return f"GUARDED · {stack.project.name} / {stack.name}" if has_guard(model.stored.config) else ""


def tab_labels(model: WorkbenchModel, keys: Keymap, panes: Sequence[str]) -> list[Text]:
    """Return the tabs' labels. A tab with a problem is marked, so that it is noticed from the other tabs."""
    live_snapshot = model.live_snapshot
    troubled = {
        "preview": bool(blocker_lines(model, keys)),
        "resources": live_snapshot.failing or (model.shows_drift and live_snapshot.drift),
    }
    return [
        Text.assemble(
            literal(keys[f"show_{name}"], "muted"),
            f" {BY_NAME[f'show_{name}'].label}",
            ("!" if troubled.get(name) else "", "error"),
        )
        for name in panes
    ]


def header_line(model: WorkbenchModel, width: int) -> Text:
    place = Text.assemble(
        literal(model.stack.project.name, "heading"), (" / ", "muted"), literal(model.stack.name, "shortcut")
    )
    if checkout := checkout_label(model.checkout):
        checkout.truncate(max(_MIN_CHECKOUT_WIDTH, width // 3), overflow="ellipsis")
        place += Text.assemble("  ", checkout)
    target, states = target_of(model), _planning_state(model)
    if place.cell_len + len(target) + 12 + joined(states).cell_len > width:
        states = states[:1]
    state = joined(states)
    if target:
        room = max(12, width - place.cell_len - state.cell_len - 12)
        place += Text.assemble((f"  {target_noun(_targets(model))}: ", "muted"), shortened(target, room))
    return spread(place, state, width)


def _planning_state(model: WorkbenchModel) -> list[Text]:
    """Return the parts of the header's status, the most important first."""
    planner, stored = model.planner, model.stored
    watching = literal("watching", "muted") if planner.watching else literal("paused", "warning")
    if model.updating:
        updating = literal("updating", "accent")
        return [updating, literal("a save is waiting", "muted")] if planner.is_stale else [updating]
    if stored.active_holder or stored.needs_recovery:
        return [literal("locked" if stored.active_holder else "interrupted", "error"), watching]
    if planner.is_slow:
        return [literal(f"{spinner()} planning", "accent")]
    if planner.failure:
        return [literal("✗ preview failed", "error"), watching]
    if planner.is_stale:
        return [literal("paused, out of date", "warning")]
    return [
        watching,
        *([literal(f"planned in {duration(planner.plan.seconds)}", "muted")] if planner.plan else []),
    ]


def status_line(model: WorkbenchModel, width: int) -> Text:
    """The running update, or else the last one's result. For the first minute it also says which file to edit."""
    if fetching := (model.run.fetching if model.run and model.run.running else model.planner.fetching):
        return fetching_line(fetching.label, fetching.done, fetching.total)
    if model.run and model.run.running:
        return _progress(model.run, width)
    is_new_here = (
        model.stack.access is Access.FULL
        and not model.planner.has_seen_save
        and time.monotonic() - model.opened < _HINT_SECONDS
    )
    if not model.stored.updates:
        return edit_hint(model, width) if is_new_here else Text()
    latest = model.stored.updates[0]
    result = Text.assemble(update_title(latest), (f"  {ago(latest.started)}", "muted"))
    room = width - result.cell_len - 3
    return spread(result, edit_hint(model, room), width) if is_new_here and room >= 40 else result


def edit_hint(model: WorkbenchModel, width: int) -> Text:
    path = short_path(model.program_file)
    endings = " and save to update the plan", " and save"
    ending = next((each for each in endings if len(path) + len(each) + 5 <= width), "")
    return Text.assemble(("Edit ", "muted"), shortened(path, width - 5), (ending, "muted"))


def _progress(run: UpdateRun, width: int) -> Text:
    doing = "Stopping" if run.stop.is_set() else _DOING.get(run.plan.request.kind, "Updating")
    count = f"  {len(run.ended):,} of {len(run.planned):,} · {time.monotonic() - run.began:.0f} s"
    track = max(4, min(_WIDEST_BAR, width // 8))
    done = bar(len(run.ended), len(run.planned), track, "error" if run.errors else "accent")
    return joined([Text.assemble((doing, "heading"), "  ", done, (count, "muted")), _reason(run)])


def _reason(run: UpdateRun) -> Text | None:
    """Say what the update is, or was, waiting for."""
    focus = run.focus
    status = focus and (focus.status or focus.said).partition("\n")[0]
    return literal(f"{focus.step.urn.name}: {status}", "warning") if focus and status else None


def blocker_lines(model: WorkbenchModel, keys: Keymap) -> list[Text]:
    """Describe what blocks the plan, or why the last update failed, with the keys that help."""
    stored, failure, run = model.stored, model.planner.failure, model.run
    if run and run.running:
        return all_diagnostic_lines(run.errors)
    if holder := stored.active_holder:
        return [
            Text.assemble(("Locked ", "error"), literal(f"by {holder}.")),
            joined(
                [
                    literal("The preview runs again when that update ends.", "muted"),
                    offer(keys["fix"], "remove the lock"),
                ]
            ),
        ]
    if failure and isinstance(failure.cause, PassphraseError):
        return [
            literal(failure.errors[0].message.capitalize() + ".", "warning"),
            offer(keys["fix"], "enter it") or literal(ON_THE_SERVER, "muted"),
        ]
    if stored.needs_recovery:
        who = f" Its holder is gone: {stored.holders[0]}." if stored.holders else ""
        return [
            Text.assemble(("An update was interrupted.", "error"), literal(who)),
            offer(keys["fix"], "review it, and recover"),
        ]
    if failure:
        return [*all_diagnostic_lines(failure.errors), *_failure_hints(model, keys)]
    if run and run.errors:
        good = model.last_good_update if run.result else None
        back = offer(keys["undo_failure"], f"roll back to update {good.version}") if good else None
        is_explained = run.focus is None or any(each.urn == run.focus.step.urn for each in run.errors)
        reason = [] if is_explained or not (line := _reason(run)) else [line]
        return [*all_diagnostic_lines(run.errors), *reason, joined([back, offer(keys["back"], "dismiss")])]
    return []


def _failure_hints(model: WorkbenchModel, keys: Keymap) -> list[Text]:
    planner = model.planner
    assert planner.failure is not None
    missing, located = planner.failure.missing_config, planner.failure.location
    ways = [
        offer(keys["fix"], f"set {missing.missing_config}") if missing else None,
        offer(
            keys["accept_rename"], "accept all" if len(planner.offered_renames) > 1 else "accept the rename"
        )
        if planner.offered_renames
        else None,
        offer(keys["edit"], f"edit {located}")
        if located and keys["edit"]
        else offer(keys["preview_again"], "try again"),
        offer(keys["back"], "cancel forced replacements and renames") if planner.has_requests else None,
    ]
    return [joined(ways)]
