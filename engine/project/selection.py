"""The stack that commands act on when none is named."""

import hashlib
import os
from pathlib import Path

from engine.model.backend_url import public_url
from engine.model.references import StackName
from engine.project.login import absolute_url
from engine.project.preferences import read_json_file, write_json_file
from engine.project.project import Project, check_stack_name, without_organization
from engine.support.home import pulumi_home, stackdeck_home


def selected_stack(project: Project, backend_url: str, default_organization: str | None = None) -> str | None:
    """Return the stack selected in Stackdeck, else the one selected in Pulumi, by the name that the backend lists."""
    ours = read_json_file(_selection_file(project, backend_url))
    name = ours["stack"] if "stack" in ours else _selected_in_pulumi(project, backend_url)
    if not name:
        return None
    # Pulumi writes `organization/project/stack`.
    stack = str(name).rpartition("/")[2]
    check_stack_name(stack)
    if default_organization is None:
        return stack
    found = StackName.referenced(str(name), project.name, default_organization)
    return found.stack if found and found.project == project.name else None


def select_stack(
    project: Project, backend_url: str, name: str | None, default_organization: str | None = None
) -> None:
    """Store the selection. None is stored too, so that Pulumi's selection isn't used after a stack is removed."""
    if name is not None:
        stack = without_organization(name)
        if default_organization and name == stack:
            # The selection stays the same stack if the default organization changes.
            name = f"{default_organization}/{stack}"
    write_json_file(_selection_file(project, backend_url), {"project": str(project.file), "stack": name})


def _selection_file(project: Project, backend_url: str) -> Path:
    identity = os.fsencode(f"{project.file.resolve()}\n{_selection_key(backend_url, project)}")
    return (
        stackdeck_home() / "selections" / f"{project.name}-{hashlib.sha256(identity).hexdigest()[:16]}.json"
    )


def _selected_in_pulumi(project: Project, backend_url: str) -> object:
    digest = hashlib.sha1(bytes(project.file), usedforsecurity=False).hexdigest()
    workspace = read_json_file(pulumi_home() / "workspaces" / f"{project.name}-{digest}-workspace.json")
    by_backend = workspace.get("stacks")
    for url, name in by_backend.items() if isinstance(by_backend, dict) else ():
        if _selection_key(url, project) == _selection_key(backend_url, project):
            return name
    # Older versions keep one selection for all backends.
    return workspace.get("stack")


def _selection_key(url: str, project: Project) -> str:
    """Return the text that a backend's selection is stored under: a folder's real path, or the URL without a password.

    Stored files are named for it, so it can't be `backend_identity`, which also ignores the user and most options.
    """
    if not url.startswith("file://"):
        return url.rstrip("/") if url.startswith("http") else public_url(url)
    path = absolute_url(url, project).removeprefix("file://").partition("?")[0]
    return f"file://{os.path.realpath(os.path.expanduser(path))}"  # noqa: PTH111 (never raises)
