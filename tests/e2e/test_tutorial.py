"""Follows docs/tutorial.md on a real terminal, and docs/ci.md in a shell. The steps are read from the pages."""

import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

import pytest
import yaml

from tests.e2e.test_terminal import Terminal

pytestmark = pytest.mark.slow

DOCS = Path(__file__).parents[2] / "docs"
KEYS = {"ctrl+c": "\x03", "space": " ", "end": "\x1b[F"}


def shell_blocks(page: str) -> list[str]:
    return re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def steps(page: str) -> list[tuple[str, list[str], list[str]]]:
    """Each table row's verb, the verb's arguments, and the texts that must then be on screen."""
    rows = re.findall(r"^\| (?!Do |---)(\w+)(.*?)\|(.*?)\|", page, re.MULTILINE)
    return [(verb, re.findall("`(.+?)`", do), re.findall("`(.+?)`", see)) for verb, do, see in rows]


def run_script(script: str, folder: Path) -> str:
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env={**os.environ, "PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_works_as_written(tools_folder, home):
    page = (DOCS / "tutorial.md").read_text()
    # Installing needs the network. test_install.py covers it with a local wheel.
    _install, start, commands = shell_blocks(page)
    command, *arguments = shlex.split(start)
    assert command == "stackdeck"
    program = home / re.search(r"`(\S+/__main__\.py)`", page)[1]
    *working, (_, [quit_key], _) = steps(page)

    terminal = Terminal(home, arguments, (140, 40), {})
    try:
        for verb, words, expected in working:
            if verb == "Press":
                terminal.press("".join(KEYS.get(key, key) for key in words))
            elif verb == "Change":
                old, new = words
                assert program.read_text().count(old) == 1
                program.write_text(program.read_text().replace(old, new))
            else:
                assert verb == "Wait"
            assert expected
            terminal.see(*expected)
        assert terminal.end(lambda: terminal.press(quit_key)) == 0
    finally:
        terminal.child.close(force=True)

    assert run_script(commands, home).endswith("7 deleted\n")


def test_the_commands_for_ci_work_as_written(shop, cluster, monkeypatch, tmp_path):
    (gh := tmp_path / "gh").write_text(f'#!/bin/sh\ncp "$5" {tmp_path}/comment\n')
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name, value in {"RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "outputs", "PR": 1}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PULUMI_STACK", "dev")
    shop.write('k8s.core.v1.ConfigMap("settings", metadata={"name": "settings"}, data={"level": "info"})')
    page = (DOCS / "ci.md").read_text()
    workflow = yaml.safe_load(re.search(r"^```yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1])
    runs = [step["run"] for job in workflow["jobs"].values() for step in job["steps"] if "run" in step]

    for script in *runs, *shell_blocks(page)[1:]:
        run_script(script, shop.folder)

    assert (tmp_path / "outputs").read_text() == "status=2\n"
    assert "1× ConfigMap  create  settings" in (tmp_path / "comment").read_text()
    assert cluster.get(shop.path("configmaps", "settings"))["data"] == {"level": "info"}
