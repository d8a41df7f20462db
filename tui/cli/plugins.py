"""`plugin` and its subcommands."""

from pathlib import Path

import click

from engine.api.plugins import install_plugin, installed_plugins, remove_plugin
from engine.model.errors import StackdeckError
from tui.cli.history import json_time
from tui.cli.options import general_options, json_option, yes_option
from tui.cli.progress import fetch_progress
from tui.cli.terminal import confirm, say, show_json, show_table
from tui.views.text import ago, literal, size

_KIND = click.Choice(["resource"])


@click.group()
def plugin() -> None:
    """Manage provider plugins in Pulumi's plugin folder. A missing plugin is downloaded when needed."""


@plugin.command()
@click.argument("kind", type=_KIND)
@click.argument("name")
@click.argument("version")
@click.option("--server", default="", metavar="URL", help="Download it from here.")
@click.option(
    "-f", "--file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Unpack this archive."
)
@click.option("--checksum", default="", metavar="SHA256", help="The archive's expected SHA-256.")
@click.option("--reinstall", is_flag=True, help="Install it even if it is already installed.")
@general_options
def install(
    kind: str, name: str, version: str, server: str, file: Path | None, checksum: str, reinstall: bool
) -> None:
    """Download and unpack a plugin."""
    version = version.removeprefix("v")
    if server and file:
        raise click.UsageError("Give --server or --file, not both.")
    if not reinstall and any((each.name, each.version) == (name, version) for each in installed_plugins()):
        return say(f"The plugin {name} {version} is installed already.")
    with fetch_progress() as progress:
        install_plugin(name, version, server, checksum, progress, file)
    return say(f"Installed the plugin {name} {version}.")


@plugin.command("ls")
@json_option
@general_options
def list_(as_json: bool) -> None:
    """List the installed plugins."""
    plugins = installed_plugins()
    if as_json:
        about = [
            {"name": each.name, "kind": "resource", "version": each.version, "size": each.size}
            | {"installTime": json_time(each.time), "lastUsedTime": json_time(each.last_read)}
            for each in plugins
        ]
        show_json(about)
    elif plugins:
        rows = [(each.name, "resource", each.version, size(each.size), ago(each.time)) for each in plugins]
        show_table(
            [list(map(literal, row)) for row in rows], ["NAME", "KIND", "VERSION", "SIZE", "INSTALLED"]
        )
    else:
        say("No plugin is installed.")


@plugin.command("rm")
@click.argument("kind", type=_KIND, required=False)
@click.argument("name", required=False)
@click.argument("version", required=False)
@click.option("-a", "--all", "everything", is_flag=True, help="Remove every provider plugin.")
@yes_option
@general_options
def remove(kind: str | None, name: str | None, version: str | None, everything: bool, yes: bool) -> None:
    """Remove a plugin: one version, or all of them. Pulumi shares the folder, so this affects it too."""
    if bool(name) == everything:
        raise click.UsageError("Name a plugin, as in `resource aws`, or give --all.")
    chosen = [
        each
        for each in installed_plugins()
        if name in (None, each.name) and (version is None or version.removeprefix("v") == each.version)
    ]
    if not chosen:
        raise StackdeckError("no such plugin is installed", hint="`stackdeck plugin ls` lists them.")
    listed = ", ".join(f"{each.name} {each.version}" for each in chosen)
    confirm(f"Remove {listed}?", yes=yes, stacks=())
    for each in chosen:
        remove_plugin(each)
    say(f"Removed {listed}.")
