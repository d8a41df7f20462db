"""Help, completion and failures of the command itself."""

import subprocess
import sys
from importlib import metadata

import click
import pytest

from tui.cli.main import stackdeck

HEAVY = {"textual", "grpc", "kubernetes", "pulumi", "boto3", "rattler"}


def packages_loaded(folder, *arguments: str) -> set[str]:
    command = [sys.executable, "-X", "importtime", "-P", "-m", "tui.cli", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_help_loads_nothing_heavy(tmp_path):
    loaded = packages_loaded(tmp_path, "--help")

    assert "click" in loaded
    assert loaded & {*HEAVY, "engine", "rich"} == set()


@pytest.mark.parametrize("command", ["up --help", "stack ls"])
def test_what_runs_no_program_loads_no_sdk_client_or_screen(offline_shop, command):
    loaded = packages_loaded(offline_shop.folder, *command.split())

    assert "engine" in loaded
    assert loaded & HEAVY == set()


def every_command(group=stackdeck, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))


def test_every_command_has_help_and_takes_the_general_options(cli):
    for path, command in every_command():
        shown = cli(*path, "--help").stdout
        assert command.help.split()[0] in shown
        assert isinstance(command, click.Group) or ("--debug" in shown and "--non-interactive" in shown), path


def test_a_mistake_in_the_command_is_status_2_with_a_suggestion(cli):
    assert "'preview'" in cli("prevew", status=2).stderr
    assert "--yes" in cli("up", "--yess", status=2).stderr
    assert "does not exist" in cli("-C", "nowhere", "preview", status=2).stderr


def test_the_version_is_the_packages(cli):
    assert cli("version").stdout == cli("--version").stdout == metadata.version("stackdeck") + "\n"


def test_the_workbench_needs_a_terminal(cli):
    assert "stackdeck preview" in cli(status=1).stderr


def test_a_bug_shows_its_traceback_only_with_debug(cli, monkeypatch):
    monkeypatch.setattr("engine.api.project.templates", lambda: 1 / 0)

    plain = cli("new", status=1).stderr
    assert plain.startswith("error: ZeroDivisionError")
    assert "Traceback" not in plain
    assert "Traceback" in cli("--debug", "new", status=1).stderr


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", ["refresh", "recover"]),
        ("--sa", ["--sandbox"]),
        ("up --target-", ["--target-dependents"]),
        ("sandbox st", ["start", "status", "stop"]),
        ("new kubernetes-p", ["kubernetes-python"]),
        ("preview -s pr", ["prod"]),
    ],
)
def test_the_shell_completes_commands_flags_templates_and_stacks(
    cli, offline_shop, monkeypatch, typed, offered
):
    (offline_shop.folder / "Pulumi.prod.yaml").write_text("config: {}\n")
    monkeypatch.setenv("_STACKDECK_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", f"stackdeck {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))

    assert cli().stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_a_shell_gets_its_completion_script(cli, monkeypatch, shell):
    monkeypatch.setenv("_STACKDECK_COMPLETE", f"{shell}_source")

    assert f"_STACKDECK_COMPLETE={shell}_complete" in cli().stdout
