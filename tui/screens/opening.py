"""Opens the project that the command names, and then a main screen for each stack that the user chooses."""

import asyncio
import importlib
from pathlib import Path

from engine.api.project import OpenProject, Sandbox, projects_below
from engine.api.stack import Stack
from engine.model.access import Access
from engine.model.errors import NoProjectError, NoStackError, StackdeckError
from tui.dialogs.dialog import ask
from tui.dialogs.question import Question
from tui.flows.stacks import choose_stack
from tui.flows.unlocking import refuse_to_prompt
from tui.flows.welcome import choose_project
from tui.models.failure import describe_failure
from tui.models.requests import OpenRequest, RestartRequest
from tui.screens.main import MainScreen
from tui.screens.panes import AppServices
from tui.views.diagnostics import diagnostic_lines

_AGAIN = "try again"


async def open_screens(services: AppServices, request: OpenRequest) -> None:
    """Show the requested screens until the app exits."""
    if request.saved_plan:
        from tui.screens.saved_plan import SavedPlanScreen

        return await services.app.push_screen(SavedPlanScreen(services, *request.saved_plan))
    if request.gitops:
        return await _open_gitops(services, request)
    folder = request.folder
    while True:
        try:
            try:
                project = await asyncio.to_thread(
                    OpenProject,
                    folder,
                    sandbox=request.sandbox,
                    prompt=refuse_to_prompt,
                    access=request.access,
                )
            except NoProjectError:
                if await asyncio.to_thread(projects_below, folder):
                    return await _open_grid(services, request)
                if request.access is not Access.FULL:
                    raise
                choice: Path | RestartRequest | None = await choose_project(services.app, folder)
                if choice is RestartRequest.GITOPS:
                    return await _open_gitops(services, request)
                if not isinstance(choice, Path):
                    return services.app.exit(choice)
                folder = choice
            else:
                return await _open_stacks(services, project, request)
        except Exception as error:
            lines = diagnostic_lines(describe_failure(error))
            question = Question("The project can't be opened", lines, ["exit", _AGAIN])
            if await ask(services.app, question) != _AGAIN:
                return services.app.exit(return_code=1)


async def _open_gitops(services: AppServices, request: OpenRequest) -> None:
    from tui.screens.gitops import GitOpsScreen

    screen = GitOpsScreen(services, Sandbox().kubeconfig if request.sandbox else None)
    await services.app.push_screen(screen, lambda _: services.app.exit())


async def _open_grid(services: AppServices, request: OpenRequest) -> None:
    await asyncio.to_thread(importlib.import_module, "tui.screens.grid")
    from engine.platform.projects import Platform
    from tui.screens.grid import GridScreen

    platform = await asyncio.to_thread(
        Platform, request.folder, sandbox=request.sandbox, prompt=refuse_to_prompt, access=request.access
    )
    await services.app.push_screen(GridScreen(services, platform, request.stack, request.link))


async def _open_stacks(services: AppServices, project: OpenProject, request: OpenRequest) -> None:
    name, link = request.stack, request.link
    if link and link.project not in ("", project.project.name):
        raise StackdeckError(f"the link is to the project {link.project}, and this is {project.project.name}")
    stack: Stack | None
    try:
        stack = await asyncio.to_thread(project.open, name)
    except NoStackError as error:
        stack = await choose_stack(services.app, project, None, str(error) if name else "")
        link = None if name else link
    while stack:
        following: asyncio.Future[Stack | None] = asyncio.get_running_loop().create_future()
        screen, link = MainScreen(services, project, stack, link=link), None
        services.app.push_screen(screen, following.set_result)
        stack = await asyncio.shield(following)
    services.app.exit()
