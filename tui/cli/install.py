"""`install`."""

import click

from engine.api.project import install_advice, install_dependencies, load_project
from tui.cli.opening import asynchronous
from tui.cli.options import common_options, invocation
from tui.cli.pulumi_flags import without_effect
from tui.cli.terminal import say


@click.command()
@click.option("--no-dependencies", is_flag=True, hidden=True)
@without_effect("--no-plugins")
@common_options
@asynchronous
async def install(no_dependencies: bool) -> None:
    """Install the program's dependencies with its package manager. Plugins are downloaded when they are needed."""
    project = load_project(invocation().cwd)
    if no_dependencies or not (command := install_advice(project)):
        return say("There is nothing to install.")
    say(f"Running `{command}`.")
    return await install_dependencies(project, lambda line: say(f"  {line}"), advise=False)
