"""The actions of the screen that compares two stacks. They reuse names from `ACTIONS`, and so their keys."""

from dataclasses import replace

from tui.preferences.actions import ACTIONS, BY_NAME, MOVING

COMPARE_ACTIONS = (
    *(
        replace(BY_NAME[name], label=label, help=help_, group="Comparing stacks", panes=("compare",))
        for name, label, help_ in (
            ("tick", "tick", "Tick or untick this config value"),
            ("tick_all", "all", "Tick all the values shown, or none"),
            ("update", "copy ticked", "Copy the ticked values to the target"),
            ("stacks", "swap", "Swap the source and the target"),
            ("fix", "passphrase", "Enter the passphrase to compare secrets"),
            ("preview_again", "compare again", "Read both stacks again"),
            ("copy_review", "copy review", "Copy the comparison as Markdown"),
        )
    ),
    *(BY_NAME[name] for name in ("filter", "palette", "help", "quit")),
    *(each for each in ACTIONS if each.group == MOVING),
)
