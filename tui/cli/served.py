"""The process that `stackdeck serve` starts for each browser tab. The server runs the sandbox, and keeps the token."""

from urllib.parse import parse_qsl

import click

from engine.model.access import Access
from tui.cli.main import run
from tui.cli.options import Invocation, common_options, invocation
from tui.cli.workbench import run_app
from tui.models.link import Link
from tui.models.requests import OpenRequest
from tui.serve.workbench import ServedApp, take_standard_streams


@click.group(invoke_without_command=True)
@click.option("--access", type=click.Choice([Access.READ.name, Access.UPDATE.name]), required=True)
@click.option("--url", required=True)
@click.option("--link", "query", required=True)
@common_options
def served(access: str, url: str, query: str) -> None:
    given, link = invocation(), Link.parse(parse_qsl(query))
    stack = link.stack or given.stack
    request = OpenRequest(given.cwd, stack, given.sandbox, access=Access[access], url=url, link=link)
    run_app(lambda: ServedApp(request))


if __name__ == "__main__":
    take_standard_streams()
    run(served, Invocation())
