"""The welcome flow, for a folder with no project in or below it: create one, or start the demo."""

import asyncio
from pathlib import Path
from typing import Any

from textual.app import App

from engine.api.project import (
    Project,
    create_project,
    install_advice,
    install_dependencies,
    templates,
)
from tui.dialogs.dialog import ask
from tui.dialogs.form import Form, FormField, Values
from tui.dialogs.picker import Option, Picker
from tui.models.requests import RestartRequest
from tui.views.rows import Cells, Label
from tui.views.text import literal, short_path


async def choose_project(app: App[Any], folder: Path) -> Path | RestartRequest | None:
    """Return the new project's folder, a restart request, or None to quit."""
    folder = folder.absolute()
    known = await asyncio.to_thread(templates)
    choices: list[tuple[str | RestartRequest, Option]] = [
        *((name, _option("new", name, about)) for name, about in known.items()),
        (RestartRequest.DEMO, _option("try", "the demo", "WordPress on a local cluster, without Docker")),
        (RestartRequest.GITOPS, _option("see", "GitOps", "the cluster's Stacks, and their pending plans")),
    ]
    lines = [literal(f"There is no Pulumi.yaml in {short_path(folder)}, above it or below it.")]
    while True:
        picker = Picker(
            "Welcome to Stackdeck",
            [option for _, option in choices],
            {"enter": "choose"},
            lines,
            escape="quit",
        )
        picked = await ask(app, picker)
        choice = None if picked is None else choices[picked.position][0]
        if not isinstance(choice, str):
            return choice
        if made := await _create(app, folder, choice):
            return made


def _option(verb: str, name: str, about: str) -> Option:
    return Option(Label(name), Cells(literal(verb.ljust(6), "accent"), literal(about, "muted")))


async def _create(app: App[Any], folder: Path, template: str) -> Path | None:
    """Create a project from a template. The default location is `folder` itself if that is empty."""

    def place(values: Values) -> Path:
        return folder / Path(values["folder"].strip()).expanduser()

    made: list[Project] = []

    async def submit(values: Values) -> None:
        """Create the project and install its dependencies. A retry repeats only the install."""
        if not made:
            name = values["name"].strip() or None
            made.append(await asyncio.to_thread(create_project, template, place(values), name))
        if command := await asyncio.to_thread(install_advice, made[0]):
            heading = literal(f"Running `{command}`…")
            form.show_remark([heading])
            await install_dependencies(
                made[0], lambda line: form.show_remark([heading, literal(line, "muted")])
            )

    is_empty = await asyncio.to_thread(lambda: next(folder.glob("[!.]*"), None) is None)
    fields = [FormField("folder", "." if is_empty else "infra"), FormField("name", example="the folder's")]
    form = Form(f"New project from {template}", fields, submit=submit)
    await ask(app, form)
    return made[0].root if made else None
