"""Everything that a key can do. The keys, the help, the key bar and the command palette all come from here.

The action `name` is carried out by the method `action_name` of the pane in view, or else of the main screen.
"""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True, slots=True)
class KeyAction:
    name: str
    keys: tuple[str, ...]
    label: str
    """The short text for the key bar."""
    help: str
    group: str
    panes: tuple[str, ...] = ()
    """The panes in which it applies. Empty means all."""

    def applies_in(self, pane: str) -> bool:
        return not self.panes or pane in self.panes


MOVING = "Moving"


def _group(title: str, panes: str, *rows: tuple[str, str, str, str]) -> list[KeyAction]:
    return [
        KeyAction(name, tuple(keys.split()), label, help_, title, tuple(panes.split()))
        for name, keys, label, help_ in rows
    ]


ACTIONS = (
    *_group(
        "Everywhere",
        "",
        ("update", "u", "update", "Apply the ticked changes"),
        ("refresh", "r", "refresh", "Refresh the state from the real objects"),
        ("destroy", "D", "destroy", "Destroy the stack"),
        ("stop", "ctrl+c", "stop", "Stop the running update"),
        ("preview_again", "p", "preview", "Preview again"),
        ("watch", "w", "watch", "Pause or resume watching for saves"),
        ("fix", "f", "fix", "Set missing config, unlock, or recover"),
        ("edit", "e", "edit", "Open this in $EDITOR"),
        ("copy", "y", "copy", "Copy the URN or value"),
        ("copy_link", "L", "link", "In a browser, copy the link to this"),
        ("filter", "/", "filter", "Search rows, values, diffs or a log"),
        ("stacks", "s", "stack", "Switch, create or remove a stack"),
        ("compare", "=", "compare", "Compare with another stack"),
        ("palette", "ctrl+p :", "commands", "Search all actions and themes"),
        ("help", "?", "help", "Show the keys"),
        ("quit", "q", "quit", "Quit"),
    ),
    *_group(
        MOVING,
        "",
        ("up", "up k", "up", "Up"),
        ("down", "down j", "down", "Down"),
        ("fold", "left h", "fold", "Fold, or go to the parent"),
        ("unfold", "right l", "unfold", "Unfold"),
        ("page_up", "pageup", "page up", "A page up"),
        ("page_down", "pagedown", "page down", "A page down"),
        ("top", "home g", "top", "To the top"),
        ("bottom", "end G", "bottom", "To the bottom"),
        ("other_side", "tab shift+tab", "other side", "Switch between list and details"),
        ("open", "enter", "open", "Open the details or an edit, or change a value"),
        ("next_change", "n", "next", "Next match, change or problem"),
        ("previous_change", "N", "previous", "Previous match, change or problem"),
        ("previous_detail", "[", "tab", "Previous details tab"),
        ("next_detail", "]", "details", "Next details tab"),
        ("zoom", "z", "zoom", "Maximise or restore this side"),
        ("narrow_list", "<", "less list", "Give the list less room"),
        ("widen_list", ">", "more list", "Give the list more room"),
        ("back", "escape", "back", "Clear the filter, or go back"),
    ),
    *_group(
        "Tabs",
        "",
        ("show_preview", "1", "Preview", "Show the preview"),
        ("show_resources", "2", "Resources", "Show the live resources"),
        ("show_outputs", "3", "Outputs", "Show the outputs"),
        ("show_history", "4", "History", "Show the history"),
        ("show_config", "5", "Config", "Show the config"),
        ("show_gitops", "6", "GitOps", "Show the cluster's Stacks"),
    ),
    *_group(
        "Preview",
        "preview",
        ("tick", "space", "tick", "Tick or untick this change, edit or drift"),
        ("tick_drift", "V", "undo drift", "Tick or untick this resource's drift"),
        ("tick_all", "a", "all", "Tick all the changes shown, or none"),
        ("hide_unchanged", "H", "hide unchanged", "Hide or show unchanged resources"),
        ("force_replacement", "X", "replace", "Force a replacement, or cancel that"),
        ("accept_rename", "m", "accept renames", "Accept all renames as moves in the state"),
        ("split_diff", "|", "split", "Diff side by side, or unified"),
        ("unfold_context", "C", "context", "Show changed texts in full, or fold them"),
        ("copy_review", "Y", "copy review", "Copy the review as Markdown"),
        ("undo_failure", "R", "roll back", "Roll back a failed update"),
    ),
    *_group(
        "Preview and Resources",
        "preview resources",
        ("last_change", "B", "last change", "Who last changed this property"),
        ("container", "c", "container", "Next container, for logs and shell"),
        ("previous_log", "b", "before restart", "The log from before the last restart"),
        ("wrap_log", "W", "wrap", "Wrap long log lines, or cut them"),
        ("log_times", "t", "times", "Show or hide the time of each log line"),
        ("shell", "x", "shell", "Open a shell with kubectl exec"),
        ("port_forward", "o", "forward", "Forward a local port to this pod or Service"),
        ("port_forwards", "O", "forwards", "List the open port forwards, or close one"),
        ("restart", "T", "restart", "Restart this workload's pods in turn"),
    ),
    *_group(
        "Resources",
        "resources",
        ("revert_drift", "R", "revert", "Revert this drift"),
        ("accept_drift", "A", "accept", "Accept this drift into the state"),
        ("read_objects", "i", "read", "Read the objects that are not watched"),
        ("read_interval", "E", "read every", "Read those on an interval"),
        ("scale", "S", "scale", "Set this workload's replicas by hand"),
        ("delete_pod", "d delete", "delete pod", "Delete this pod"),
        ("run_now", "J", "run now", "Start a Job from this CronJob"),
        ("protect", "P", "protect", "Protect or unprotect"),
        ("forget", "F", "forget", "Remove from the state, keep the object"),
        ("import", "I", "import", "Import an existing object"),
    ),
    *_group(
        "History",
        "history",
        ("mark", "space", "compare", "Mark an update, to compare two"),
        ("roll_back", "R", "roll back", "Roll back to this update"),
    ),
    *_group("Outputs and Config", "outputs config", ("reveal", "v", "reveal", "Reveal or hide this secret")),
    *_group(
        "Config",
        "config",
        ("add_value", "a", "add", "Add a config value"),
        ("remove_value", "d delete", "remove", "Remove this config value"),
    ),
)

BY_NAME = {action.name: action for action in ACTIONS}


def _reworded(group: str, panes: str, *rows: tuple[str, str, str]) -> list[KeyAction]:
    return [
        replace(BY_NAME[name], label=label, help=help_, group=group, panes=tuple(panes.split()))
        for name, label, help_ in rows
    ]


def _borrowed(names: str, **changes: Any) -> list[KeyAction]:
    return [replace(BY_NAME[name], **changes) for name in names.split()]


GITOPS = "gitops"
"""The name of the last tab."""

GITOPS_ACTIONS = (
    *_reworded(
        "GitOps",
        "gitops pending",
        ("update", "approve", "Approve the pending plan"),
        ("preview_again", "plan now", "Ask the controller for a run now"),
        ("open", "open", "Open the pending plan, or the details"),
        ("copy", "copy", "Copy the plan's id, or the URN"),
    ),
    *_borrowed(
        "hide_unchanged split_diff unfold_context copy_review", group="A pending plan", panes=("pending",)
    ),
    *_borrowed("filter palette help quit"),
    *(each for each in ACTIONS if each.group in (MOVING, "Tabs") and each.name != "open"),
)
"""The actions of the GitOps tab, which has no open stack. They reuse names from `ACTIONS`, and so their keys."""

SAVED_PLAN_ACTIONS = (
    *_borrowed(
        "copy copy_review hide_unchanged split_diff unfold_context", group="A saved plan", panes=("plan",)
    ),
    *_borrowed("filter palette help quit"),
    *(each for each in ACTIONS if each.group == MOVING),
)

GRID_ACTIONS = (
    *_reworded(
        "The grid",
        "grid",
        ("open", "open", "Open this stack. Esc comes back"),
        ("update", "update in order", "Update it and the stacks linked to it"),
        ("preview_again", "plan all", "Plan every stack"),
        ("compare", "compare", "Compare with another stack"),
        ("fix", "passphrase", "Enter the passphrase"),
        ("stacks", "stacks", "Create or remove a stack of this project"),
        ("copy_review", "copy review", "Copy the linked reviews as Markdown"),
        ("fold", "left", "The previous stage"),
        ("unfold", "right", "The next stage"),
    ),
    *_borrowed("stop filter palette help quit"),
    *(each for each in ACTIONS if each.group == MOVING and each.name not in ("open", "fold", "unfold")),
)
