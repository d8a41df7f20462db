import json
import os
import sys
import time
from dataclasses import dataclass

import pexpect
import pyte
import pytest

from tests.support.projects import STACKDECK
from tui.cli.main import main


@dataclass
class Done:
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli(offline_shop, monkeypatch, capsys, planted):
    """The entry point in this process, in the shop's folder and without a terminal."""
    monkeypatch.chdir(offline_shop.folder)

    def run(*arguments: str, status: int = 0) -> Done:
        monkeypatch.setattr(sys, "argv", ["stackdeck", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        done = Done(*capsys.readouterr())
        planted.saw_command(arguments, done.stdout + done.stderr)
        assert ended.value.code == status, done
        return done

    return run


class Terminal:
    """A command on a real pty, and the screen that a person would see."""

    def __init__(self, folder, command) -> None:
        self._screen = pyte.Screen(140, 80)
        self._stream = pyte.Stream(self._screen)
        self.process = pexpect.spawn(
            command[0],
            command[1:],
            cwd=folder,
            env={**os.environ, "TERM": "xterm-256color"},
            dimensions=(80, 140),
            encoding="utf-8",
            timeout=90,
        )

    @property
    def text(self) -> str:
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def see(self, words: str) -> None:
        self._read_until(lambda: words in self.text, words)

    def answer(self, question: str, line: str) -> None:
        """The question must stay in view while a person thinks, with the cursor behind it."""
        self._read_until(lambda: self.text.endswith(question), question)
        self._read(0.3)
        assert self.text.endswith(question), self.text
        self.process.sendline(line)
        self._read(self.process.timeout)

    def status(self) -> int:
        while self._read(self.process.timeout):
            pass
        assert self.process.eof(), f"it never ended:\n{self.text}"
        assert "Traceback" not in self.text, self.text
        return self.process.wait()

    def _read_until(self, condition, what: str) -> None:
        """A spinner never stops writing, so there is a deadline too."""
        deadline = time.monotonic() + self.process.timeout
        while not condition():
            assert time.monotonic() < deadline, f"{what!r} never came:\n{self.text}"
            assert self._read(self.process.timeout), f"{what!r} never came:\n{self.text}"

    def _read(self, seconds: float) -> bool:
        try:
            self._stream.feed(self.process.read_nonblocking(1 << 16, seconds))
        except (pexpect.TIMEOUT, pexpect.EOF):
            return False
        return True


@pytest.fixture
def terminal(offline_shop):
    opened = []

    def start(*arguments: str, command=STACKDECK) -> Terminal:
        opened.append(Terminal(offline_shop.folder, [*command, *arguments]))
        return opened[-1]

    yield start
    for each in opened:
        each.process.close(force=True)
