"""What a command starts ahead of its imports, and what it doesn't import."""

import json
import os
import subprocess
import sys
import threading

import psutil
import pytest

from engine.api.ahead import start_deriving_key
from engine.programs.python import parent_process
from engine.secrets import passphrase
from tests.support.projects import PASSPHRASE

# The real entry point, which reports at its exit how many interpreters it started and what it has imported.
REPORTING = """
import atexit, json, sys
started = []
def on_event(event, details):
    if event == "subprocess.Popen" and "_stackdeck_child" in str(details[1]):
        started.append(sorted({"asyncio", "rich", "textual", "cryptography", "engine.api.stack"} & sys.modules.keys()))
sys.addaudithook(on_event)
atexit.register(lambda: print(json.dumps({"started_after": started, "modules": list(sys.modules)})))
from tui.cli.main import main
main()
"""
HEAVY = {"kubernetes", "pydantic", "requests", "grpc", "boto3", "pulumi", "psutil", "pygments.lexers"}


def printed_by(script, *arguments, folder=None):
    command = [sys.executable, "-P", "-c", script, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_a_preview_starts_one_interpreter_before_its_imports_and_imports_nothing_heavy(offline_shop):
    report = printed_by(REPORTING, "preview", "--diff", "-C", str(offline_shop.folder))

    assert report["started_after"] == [[]]
    assert "engine.providers.packages.kubernetes" in report["modules"]
    assert not {*HEAVY, "textual"} & {*report["modules"]}


def test_the_workbench_of_one_stack_imports_no_other_screen_and_nothing_heavy():
    script = "import json, sys, tui.app, tui.screens.opening; print(json.dumps(list(sys.modules)))"
    others = {"tui.screens.grid", "tui.screens.gitops", "tui.models.grid", "engine.platform.projects"}

    assert not (HEAVY | others) & {*printed_by(script)}


@pytest.fixture
def started(monkeypatch):
    """The warm parents that are started in this process."""
    found = []
    start = subprocess.Popen

    def record(command, **options):
        process = start(command, **options)
        if "_stackdeck_child" in str(command):
            found.append(process.pid)
        return process

    monkeypatch.setattr("engine.api.ahead.started_ahead", parent_process.started_ahead)
    monkeypatch.setattr(subprocess, "Popen", record)
    return found


@pytest.mark.parametrize("arguments", ["--help", "preview --help", "up -h", "stack ls", "config"])
def test_a_command_that_runs_no_program_starts_no_interpreter(cli, started, arguments):
    cli(*arguments.split())

    assert started == []


def test_completion_starts_no_interpreter(cli, started, monkeypatch):
    monkeypatch.setenv("_STACKDECK_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "stackdeck preview --di")
    monkeypatch.setenv("COMP_CWORD", "2")

    assert "--diff" in cli().stdout
    assert started == []


@pytest.mark.parametrize(
    ("arguments", "status"), [("preview -s absent", 1), ("up --no-such-flag", 2), ("up -s", 2)]
)
def test_a_command_that_fails_early_ends_its_interpreter(cli, started, arguments, status):
    cli(*arguments.split(), status=status)

    [pid] = started
    assert not psutil.pid_exists(pid)


@pytest.fixture
def derivations(cli, monkeypatch):
    """The threads in which a key is derived, once the config has a secret."""
    monkeypatch.setattr(passphrase, "_ROUNDS", 1)
    cli("config", "set", "--secret", "word", "swordfish")
    passphrase._cached_key.cache_clear()
    threads, function = [], passphrase.PBKDF2HMAC

    def record(*arguments):
        threads.append(threading.current_thread())
        return function(*arguments)

    monkeypatch.setattr(passphrase, "PBKDF2HMAC", record)
    return threads


def test_a_key_that_was_derived_ahead_is_not_derived_again(offline_shop, cli, derivations):
    start_deriving_key(offline_shop.folder, None, sandbox=False)
    for thread in threading.enumerate():
        if thread.name == "derive key":
            thread.join()

    assert cli("config", "get", "word").stdout == "swordfish\n"
    assert [thread.name for thread in derivations] == ["derive key"]


@pytest.mark.usefixtures("derivations")
def test_a_passphrase_in_a_pipe_is_left_for_the_command(offline_shop, cli, monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading):
        with os.fdopen(writing, "w") as pipe:
            pipe.write(PASSPHRASE)
        monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
        monkeypatch.setenv("PULUMI_CONFIG_PASSPHRASE_FILE", f"/dev/fd/{reading}")

        start_deriving_key(offline_shop.folder, None, sandbox=False)

        assert cli("config", "get", "word").stdout == "swordfish\n"
