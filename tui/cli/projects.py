"""`new`, `login`, `logout`, `whoami` and `version`."""

from contextlib import suppress
from importlib import metadata
from pathlib import Path

import click
from rich.spinner import Spinner

from engine.api import login as backends
from engine.api import project as engine
from engine.api.stack import Stack
from engine.model.backend_url import public_url
from engine.model.errors import NoProjectError
from tui.cli.options import common_options, general_options, invocation, json_option
from tui.cli.secrets_provider import secrets_provider_option
from tui.cli.terminal import (
    ask,
    ask_passphrase,
    displaying,
    is_interactive,
    notices,
    say,
    show_json,
    show_table,
)
from tui.signals import run_loop
from tui.views.text import literal, short_path


def _complete_template(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    return [name for name in engine.templates() if name.startswith(begun)]


@click.command()
@click.argument("template", required=False, shell_complete=_complete_template)
@click.option("-n", "--name", help="The project's name. By default the folder's.")
@click.option("-d", "--description", default="", help="A line about the project.")
@click.option(
    "--dir", "folder", type=click.Path(file_okay=False, path_type=Path), help="Create it in this folder."
)
@click.option("-c", "--config", "given", multiple=True, metavar="KEY=VALUE", help="Set a config value.")
@click.option("-g", "--generate-only", is_flag=True, help="Only write the files: no stack, no install.")
@click.option("-y", "--yes", is_flag=True, help="Take the defaults without asking.")
@secrets_provider_option
@common_options
def new(
    template: str | None,
    name: str | None,
    description: str,
    folder: Path | None,
    given: tuple[str, ...],
    generate_only: bool,
    yes: bool,
    secrets_provider: str,
) -> None:
    """Create a project with a first stack, and install its dependencies.

    TEMPLATE is a built-in one, a folder or a Git URL. Without it, list the built-in ones.
    """
    if template is None:
        return show_table(
            [[literal(key), literal(about, "muted")] for key, about in engine.templates().items()]
        )
    if not all("=" in each[1:] for each in given):
        raise click.UsageError("Give --config as KEY=VALUE.")
    if (given or secrets_provider) and generate_only:
        flag = "--config" if given else "--secrets-provider"
        raise click.UsageError(f"{flag} needs a stack, and --generate-only doesn't create one.")
    engine.check_provider(secrets_provider, sandboxed=invocation().sandbox)
    loaded = engine.load_template(template, invocation().cwd)
    stack, asking = invocation().stack, is_interactive() and not yes
    if asking:
        name = name or ask("Project name (the folder's):") or None
        stack = stack or ("" if generate_only else ask("Stack name (dev):"))
    stack = stack or "dev"
    engine.check_stack_name(stack)
    project = engine.create_project(loaded, invocation().cwd / (folder or ""), name, description)
    for package in loaded.missing_sdks:
        engine.add_built_in_sdk(project, package)
    say(f"Created the project {project.name} in {short_path(project.root)}.")
    command = engine.install_advice(project)
    if generate_only:
        return say(f"Run {f'`{command}` and ' if command else ''}`stackdeck stack init` there.")
    opened = _with_stack(project, stack, secrets_provider)
    _configure(opened.open(stack), loaded, dict(each.split("=", 1) for each in given), asking=asking)
    if command:
        say(f"Installing its dependencies with `{command}`.")
        _install(project)
    if loaded.quickstart:
        say(loaded.quickstart.strip())
    other = ", or `stackdeck --sandbox` to try it without a cluster" if loaded.is_for_kubernetes else ""
    return say(f"Run `stackdeck` there to open the workbench{other}.")


def _with_stack(project: engine.Project, stack: str, secrets_provider: str) -> engine.OpenProject:
    prompt = ask_passphrase if is_interactive() else None
    opened = engine.OpenProject(project.root, sandbox=invocation().sandbox, prompt=prompt)
    if stack in opened.stack_names() and not invocation().sandbox:
        opened.select(stack)
        say(
            f'warning: {project.name} has a stack "{stack}" already in {opened.backend_url}, and this program now '
            "manages it. If that is another project's, change the name in Pulumi.yaml."
        )
        if secrets_provider:
            say(
                "warning: it keeps its secrets provider, which `stackdeck stack change-secrets-provider` changes."
            )
    else:
        opened.create_stack(stack, secrets_provider)
        say(f'Created the stack "{stack}" in {opened.backend_url}.')
    return opened


def _configure(stack: Stack, template: engine.Template, given: dict[str, str], *, asking: bool) -> None:
    given = {key.removeprefix(f"{stack.project.name}:"): value for key, value in given.items()}
    for setting in template.settings:
        key = setting.key.replace("${PROJECT}", stack.project.name).removeprefix(f"{stack.project.name}:")
        value = given.pop(key, None)
        if value is None and asking:
            about = f" ({setting.description})" if setting.description else ""
            default = f" [{setting.default}]" if setting.default and not setting.secret else ""
            value = ask(f"{key}{about}{default}:", hidden=setting.secret) or None
        if (value := setting.default if value is None else value) is None:
            flag = "--secret " if setting.secret else ""
            say(f"note: set {key} with `stackdeck config set {flag}{key} VALUE`.")
        else:
            stack.set_config(key, value, secret=setting.secret)
    for key, value in given.items():
        stack.set_config(key, value)


def _install(project: engine.Project) -> None:
    spinner = Spinner("dots")

    def progress(line: str) -> None:
        if notices.is_interactive:
            spinner.update(text=literal(line, "muted"))
        else:
            say(f"  {line}")

    with displaying(lambda: spinner):
        run_loop(engine.install_dependencies(project, progress))


@click.command()
@click.argument("url", required=False)
@click.option("-l", "--local", is_flag=True, help="The same as file://~.")
@common_options
def login(url: str | None, local: bool) -> None:
    """Keep state at URL from now on: file://FOLDER, s3://, gs://, azblob://, postgres:// or Pulumi Cloud's https://."""
    if bool(url) == local:
        raise click.UsageError("Give a URL, or --local.")
    chosen = backends.log_in(url or backends.LOCAL_BACKEND)
    say(f"Logged in to {chosen}.")
    if url and url.startswith("postgres://") and url.rstrip("?&") != chosen:
        say(
            "note: the password is kept in login.json until `logout`. PGPASSWORD or ~/.pgpass would avoid that."
        )
    if (backend := public_url(backends.backend_url(_project()))) != chosen:
        say(f"note: PULUMI_BACKEND_URL or Pulumi.yaml takes precedence here, and names {backend}.")


@click.command()
@common_options
def logout() -> None:
    """Log out of the current backend. Pulumi's own login applies again, or else the default."""
    backends.logout()
    say(f"Logged out. The backend is now {public_url(backends.backend_url(_project()))}.")


@click.command()
@json_option
@click.option("-v", "--verbose", is_flag=True, help="Show the backend too.")
@common_options
def whoami(as_json: bool, verbose: bool) -> None:
    """Show the name under which updates are recorded."""
    user, url = backends.who_am_i(_project())
    if as_json:
        show_json({"user": user, "url": url})
    else:
        click.echo(f"User: {user}\nBackend URL: {url}" if verbose else user)


@click.command()
@general_options
def version() -> None:
    """Show Stackdeck's version."""
    click.echo(metadata.version("stackdeck"))


def _project() -> engine.Project | None:
    with suppress(NoProjectError):
        return engine.load_project(invocation().cwd)
    return None
