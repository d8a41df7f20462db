"""`new`, `login`, `logout`, `whoami` and `version`."""

from contextlib import suppress
from importlib import metadata
from pathlib import Path

import click

from engine import stack as engine
from engine.model.errors import NoProjectError
from tui.cli.options import common_options, general_options, invocation, json_option
from tui.cli.terminal import ask, is_interactive, say, show_json, show_table
from tui.views.text import literal, short_path


def _complete_template(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    return [name for name in engine.templates() if name.startswith(begun)]


@click.command()
@click.argument("template", required=False, shell_complete=_complete_template)
@click.option("-n", "--name", help="The project's name. By default the folder's.")
@click.option("-d", "--description", default="", help="A line about the project.")
@click.option("--dir", "folder", type=click.Path(file_okay=False, path_type=Path), help="Make it here.")
@click.option("-y", "--yes", is_flag=True, help="Take the defaults without asking.")
@common_options
def new(template: str | None, name: str | None, description: str, folder: Path | None, yes: bool) -> None:
    """Make a project from a template, with a first stack. Without TEMPLATE, list the templates."""
    if template is None:
        return show_table(
            [[literal(key), literal(about, "muted")] for key, about in engine.templates().items()]
        )
    stack = invocation().stack
    if is_interactive() and not yes and template in engine.templates():
        name = name or ask("Project name (the folder's):") or None
        stack = stack or ask("Stack name (dev):")
    stack = stack or "dev"
    engine.check_stack_name(stack)
    project = engine.create_project(template, invocation().cwd / (folder or ""), name, description)
    say(f"Made the project {project.name} in {short_path(project.root)}.")
    opened = engine.OpenProject(project.root, sandbox=invocation().sandbox)
    if stack in opened.stack_names() and not invocation().sandbox:
        opened.select(stack)
        say(
            f'warning: {project.name} has a stack "{stack}" already in {opened.backend_url}, and this program now '
            "manages it. If that is another project's, change the name in Pulumi.yaml."
        )
    else:
        opened.create_stack(stack)
        say(f'Made the stack "{stack}" in {opened.backend_url}.')
    return say(
        "Run `stackdeck` there to open the workbench, or `stackdeck --sandbox` to try it without a cluster."
    )


@click.command()
@click.argument("url", required=False)
@click.option("-l", "--local", is_flag=True, help="The same as file://~.")
@common_options
def login(url: str | None, local: bool) -> None:
    """Keep state at URL from now on: file://FOLDER, or s3://BUCKET/PREFIX."""
    if bool(url) == local:
        raise click.UsageError("Give a URL, or --local.")
    chosen = engine.log_in(url or engine.LOCAL_BACKEND)
    say(f"Logged in to {chosen}.")
    if (backend := _who()[1]) != chosen:
        say(f"note: PULUMI_BACKEND_URL or Pulumi.yaml takes precedence here, and names {backend}.")


@click.command()
@common_options
def logout() -> None:
    """Forget the last login. Pulumi's own login applies again, or else file://~."""
    engine.logout()
    say(f"Logged out. The backend is now {_who()[1]}.")


@click.command()
@json_option
@click.option("-v", "--verbose", is_flag=True, help="Show the backend too.")
@common_options
def whoami(as_json: bool, verbose: bool) -> None:
    """Show the name under which updates are recorded."""
    user, url = _who()
    if as_json:
        show_json({"user": user, "url": url})
    else:
        click.echo(f"User: {user}\nBackend URL: {url}" if verbose else user)


@click.command()
@general_options
def version() -> None:
    """Show Stackdeck's version."""
    click.echo(metadata.version("stackdeck"))


def _who() -> tuple[str, str]:
    with suppress(NoProjectError):
        return engine.who_am_i(engine.load_project(invocation().cwd))
    return engine.who_am_i(None)
