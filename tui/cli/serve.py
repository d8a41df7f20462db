"""`stackdeck serve`."""

import sys
from pathlib import Path

import click

from engine.model.access import Access
from engine.model.errors import MissingExtraError, NoProjectError
from tui.cli.options import common_options, invocation
from tui.cli.terminal import say
from tui.cli.workbench import enter_demo, running_sandbox
from tui.serve.address import Address, load_tls
from tui.signals import run_loop

_STOPPING = "Stopping: any running steps will end. Press Ctrl+C to abandon them."
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--allow-updates", is_flag=True, help="Let whoever has the token approve updates.")
@click.option("--demo", is_flag=True, help="Serve the project of `stackdeck demo`, in the sandbox.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="IP", help="Listen on this address.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8642, show_default=True, help="0 takes a free one."
)
@click.option("--tls-cert", type=_FILE, help="The certificate chain, as PEM.")
@click.option("--tls-key", type=_FILE, help="Its private key, as PEM.")
@click.option("--behind-proxy", is_flag=True, help="A proxy provides TLS, at --public-url.")
@click.option("--public-url", default="", metavar="URL", help="The https:// URL that browsers open.")
@click.option(
    "--max-connections",
    type=click.IntRange(1),
    default=4,
    show_default=True,
    help="The limit of open tabs. Each is a process.",
)
@common_options
def serve(
    allow_updates: bool,
    demo: bool,
    host: str,
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    behind_proxy: bool,
    public_url: str,
    max_connections: int,
) -> None:
    """Show the workbench in a browser, to whoever has the printed URL. It is read-only by default."""
    tls = load_tls(tls_cert, tls_key)
    address = Address(host, port, tls is not None, behind_proxy, public_url)
    try:
        from tui.serve.server import Server
    except ModuleNotFoundError as error:
        raise MissingExtraError("serve", error.name) from None
    access = Access.UPDATE if allow_updates else Access.READ

    def announce(url: str) -> None:
        may = "read the stacks and approve updates" if allow_updates else "read the stacks"
        say(f"Whoever has this URL can {may}. Ctrl+C stops the server.")
        click.echo(url)

    with address.listen() as listener:
        if demo:
            enter_demo(None)
        _require_project()
        site = address.site(listener.getsockname()[1])
        server = Server(site, _workbench_command(access, site.url), max_connections)
        with running_sandbox():
            run_loop(server.run(listener, tls, announce, lambda: say(_STOPPING)))


def _require_project() -> None:
    from engine.api.project import OpenProject, projects_below

    given = invocation()
    try:
        project = OpenProject(given.cwd, sandbox=given.sandbox, access=Access.READ)
    except NoProjectError:
        if not projects_below(given.cwd):
            raise
    else:
        if given.stack:
            project.open(given.stack)


def _workbench_command(access: Access, url: str) -> list[str]:
    given = invocation()
    return [
        # With -P, a module in the working folder can't take the place of one of ours.
        *(sys.executable, "-P", "-m", "tui.cli.served"),
        *(f"--access={access.name}", f"--url={url}", f"--cwd={given.cwd.absolute()}"),
        *([f"--stack={given.stack}"] if given.stack else []),
        *(["--sandbox"] if given.sandbox else []),
        *(["--debug"] if given.debug else []),
    ]
