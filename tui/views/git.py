"""The checkout, the commits since the last update, and the update that last changed a property."""

from rich.text import Text

from engine.model.git import Ancestry, Checkout, Commit, CommitRange, GitContext, short_id
from engine.model.paths import format_path
from engine.model.plan import Kind
from engine.model.property_origin import PropertyOrigin
from engine.model.update import Update
from engine.model.values import ABSENT
from tui.views.text import ago, indented, joined, literal, plural
from tui.views.values import is_leaf, leaf_text, value_lines

_MAX_SUBJECTS = 3


def checkout_label(checkout: Checkout | None) -> Text:
    """`main@4f1c2a9 +2 files`. Empty outside a repository."""
    if checkout is None:
        return Text()
    label = literal("@".join(filter(None, [checkout.branch, short_id(checkout.commit)])), "muted")
    if checkout.changed_files:
        label.append(f" +{plural(checkout.changed_files, 'file')}", "update")
    return label


def commit_lines(context: GitContext | None, limit: int = _MAX_SUBJECTS) -> list[Text]:
    """`3 commits since update 7 (4f1c2a9)`, and at most `limit` of them. Empty if there is nothing to say.

    A commit that the checkout lacks has a warning in the plan, which is not repeated here.
    """
    if context is None or context.last_update is None or context.since is None:
        return []
    last, since = context.last_update, context.since
    update = f"update {last.version} ({short_id(last.commit)}{' with uncommitted changes' * last.dirty})"
    if since.ancestry is Ancestry.UNKNOWN:
        return [literal(f"The commits since {update} are not known: this is a shallow clone", "muted")]
    if not since.total:
        return []
    listed = since.commits[:limit]
    lines = list(map(_commit_line, listed))
    if listed and (rest := (since.in_project or since.total) - len(listed)):
        lines.append(literal(f"… and {rest:,} more", "muted"))
    return [_range_title(since, update), *indented(lines)]


def _range_title(since: CommitRange, update: str) -> Text:
    relation = "since" if since.ancestry is Ancestry.ANCESTOR else "not in"
    title = literal(f"{plural(since.total, 'commit')} {relation} {update}")
    if since.in_project < since.total:
        count = f"{since.in_project:,}" if since.in_project else "none"
        title.append(f", {count} in this project's folder", "muted")
    return title


def _commit_line(commit: Commit) -> Text:
    return Text.assemble(
        literal(short_id(commit.id), "accent"),
        " ",
        joined([literal(commit.subject), literal(commit.author, "muted")]),
    )


def origin_lines(origin: PropertyOrigin | None) -> list[Text]:
    """The update, the person, the commit, and the property's value before and after."""
    if origin is None:
        return [literal("No update in the history changed this property.", "muted")]
    update = origin.update
    title = joined(
        [
            literal(f"{_verb(origin)} update {update.version}{_kind(update)}", "heading"),
            None if update.succeeded else literal("failed", "error"),
            literal(update.user),
            literal(ago(update.started), "muted"),
        ]
    )
    details = [_source_line(origin), literal(update.message.partition("\n")[0]), *_value_lines(origin)]
    if origin.uncertain:
        details.append(
            literal("Without the passphrase, it is only known that the resource changed.", "muted")
        )
    return [title, *indented(filter(None, details))]


def _verb(origin: PropertyOrigin) -> str:
    if origin.uncertain:
        return "May have changed in"
    if origin.update.kind == Kind.REFRESH:
        return "Changed outside the stack, and found by"
    if origin.created:
        return "Set with the resource in"
    if origin.old is ABSENT:
        return "Added in"
    return "Removed in" if origin.new is ABSENT else "Changed in"


def _kind(update: Update) -> str:
    if update.restored_version:
        return f" (rollback to {update.restored_version})"
    return {Kind.UPDATE.value: "", Kind.IMPORT.value: " (import)"}.get(update.kind, f" ({update.kind})")


def _source_line(origin: PropertyOrigin) -> Text:
    """The commit. That of an update that didn't run the program says nothing about the value."""
    update = origin.update
    if update.kind != Kind.UPDATE or not update.commit:
        return Text()
    missing = Text.assemble(literal(short_id(update.commit), "accent"), (" is not in this checkout", "muted"))
    dirty = literal("with uncommitted changes", "warning") if update.dirty else None
    return joined([_commit_line(origin.commit) if origin.commit else missing, dirty])


def _value_lines(origin: PropertyOrigin) -> list[Text]:
    path = format_path(origin.path)
    sides = [
        (name, value) for name, value in (("from", origin.old), ("to", origin.new)) if value is not ABSENT
    ]
    if origin.old is ABSENT:
        return list(value_lines(path, origin.new))
    if is_leaf(origin.old) and is_leaf(origin.new):
        return [
            Text.assemble(
                literal(path, "key"), (": ", "muted"), leaf_text(origin.old), " → ", leaf_text(origin.new)
            )
        ]
    return [literal(path, "key"), *indented(line for side in sides for line in value_lines(*side))]
