"""Checks a set of config changes as a whole, so that a bad one leaves the file as it was."""

from collections.abc import Mapping

from engine.model.errors import StackdeckError
from engine.model.paths import PropertyPath, format_path
from engine.model.values import ABSENT, Value, has_secret, reveal
from engine.project.guarding import require_valid_guard
from engine.project.project import Project
from engine.project.scalars import as_text


def check_changes(project: Project, changes: Mapping[PropertyPath, Value]) -> None:
    secret_paths = {each.path for each in project.declarations if each.secret}
    for where, value in changes.items():
        if value is ABSENT:
            continue
        text, is_secret = as_text(reveal(value)), has_secret(value)
        try:
            "".join([*map(str, where), text]).encode()
        except UnicodeEncodeError:
            raise StackdeckError("config must be UTF-8 text", hint="Encode binary data in base64.") from None
        require_valid_guard(where, text, secret=is_secret)
        if where in secret_paths and not is_secret:
            raise StackdeckError(
                f"{project.file.name} declares `{format_path(where)}` a secret", hint="Set it with --secret."
            )
