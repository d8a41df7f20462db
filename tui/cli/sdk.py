"""`sdk` and its subcommands."""

import shlex

import click

from engine.api.project import add_built_in_sdk
from engine.model.plugin import BICEP, HOSTS
from tui.cli.opening import asynchronous, open_project
from tui.cli.options import common_options, invocation
from tui.cli.progress import fetch_progress
from tui.cli.terminal import say


@click.group()
def sdk() -> None:
    """Generate typed Python packages for providers that have no Pulumi SDK."""


@sdk.command()
@click.argument("name")
@click.option(
    "--source", default="", metavar="NAMESPACE/NAME", help="Default: the stack's source, or hashicorp/NAME."
)
@click.option(
    "--version", default="", metavar="CONSTRAINT", help="Default: the stack's version, or the newest."
)
@click.option("--force", is_flag=True, help="Replace generated files that were edited.")
@common_options
@asynchronous
async def add(name: str, source: str, version: str, force: bool) -> None:
    """Write the package for hosts, Bicep or a Terraform provider into the project, or bring it up to date.

    \b
    stackdeck sdk add hosts
    stackdeck sdk add bicep
    stackdeck sdk add aws
    stackdeck sdk add cloudflare --source cloudflare/cloudflare --version '~> 5.0'
    """
    project = open_project()
    if name in (HOSTS, BICEP):
        if source or version:
            raise click.UsageError(f"{name} is built in, and has no --source or --version")
        folder = add_built_in_sdk(project.project, name, force=force)
        say(f"Wrote {project.project.label(folder)}. Use it with `import {folder.name} as {name}`.")
        return
    with fetch_progress() as progress:
        added = await project.add_sdk(name, invocation().stack, source, version, progress, force=force)
    title = f"{added.source} {added.version}".strip()
    say(
        f"Wrote {project.project.label(added.folder)} for {title}. "
        f"Resource types: {added.resource_types:,}. Data sources: {added.data_sources:,}."
    )
    for path, value in added.configured.items():
        say(f"Set {path} to {value} in the stack's config.")
    for path, value in added.unconfigured.items():
        say(
            f"note: a stack uses that provider after `stackdeck config set --path {path} {shlex.quote(value)}`."
        )
    say(f"Use it with `import {added.folder.name}`.")
