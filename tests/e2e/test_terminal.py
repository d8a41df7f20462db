"""The real command on a real pseudo-terminal."""

import os
import signal
import time

import pexpect
import psutil
import pyte
import pytest

from tests.support.processes import is_alive
from tests.support.projects import STACKDECK
from tests.tui.programs import PARTS, SITE

DOWN = "\x1b[B"


class Terminal:
    def __init__(self, folder, arguments, size, environment):
        self.screen = pyte.Screen(*size)
        self.raw = b""
        self._stream = pyte.ByteStream(self.screen)
        self.child = pexpect.spawn(
            STACKDECK[0],
            [*STACKDECK[1:], *arguments],
            cwd=folder,
            env={**os.environ, "TERM": "xterm-256color", "COLORTERM": "", "LANG": "C.UTF-8", **environment},
            dimensions=size[::-1],
        )

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def press(self, keys):
        self.child.send(keys)

    def see(self, *texts, without=None):
        deadline = time.monotonic() + 90
        while not all(text in self.text for text in texts) or (without and without in self.text):
            assert self._read(), f"it ended before {texts}\n{self.text}"
            assert time.monotonic() < deadline, f"timed out waiting for {texts}\n{self.text}"

    def end(self, how):
        """Gives the exit status, once nothing that it started is left."""
        started = psutil.Process(self.child.pid).children(recursive=True)
        how()
        while self._read():
            pass
        self.child.close()
        _, alive = psutil.wait_procs(started, timeout=20)
        assert list(filter(is_alive, alive)) == []
        return self.child.exitstatus

    def _read(self):
        try:
            data = self.child.read_nonblocking(1 << 16, timeout=0.2)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        # The emulator doesn't know the sequences that set the keyboard's protocol.
        self._stream.feed(data.replace(b"\x1b[<u", b""))
        return True


@pytest.fixture
def terminal():
    opened = []

    def terminal(folder, *arguments, size=(120, 30), **environment):
        opened.append(Terminal(folder, arguments, size, environment))
        return opened[-1]

    yield terminal
    for each in opened:
        each.child.close(force=True)


def test_the_demo_from_its_first_preview_to_the_next_start(terminal, tools_folder, home):
    demo = terminal(home, "demo")
    demo.see("7 to create", "sandbox (pods simulated)", "Edit stackdeck/demo/__main__.py")
    demo.press(DOWN * 5)
    demo.see("wordpress · Deployment", "replicas: 1")
    demo.press("u")
    demo.see("Update wordpress / dev?")
    demo.press("y")
    demo.see("Update 1 succeeded", "no changes")

    program = home / "stackdeck/demo/__main__.py"
    program.write_text(program.read_text().replace("replicas=1", "replicas=2"))
    demo.see("1 to update", "1 → 2")
    demo.press("3")
    demo.see("http://192.0.2.", "[secret]")
    assert demo.end(lambda: demo.press("q")) == 0
    assert b"38;2;" not in demo.raw

    again = terminal(home, "demo")
    again.see("1 to update · 6 unchanged", "Update 1 succeeded")
    again.press("2")
    again.see("6 healthy")
    assert again.end(lambda: again.child.kill(signal.SIGTERM)) == 0


def test_without_colours_at_80_by_24_the_choice_still_shows(terminal, offline_shop):
    offline_shop.write(PARTS)
    small = terminal(offline_shop.folder, size=(80, 24), NO_COLOR="1")
    small.see("[1 Preview]", "▌[x] + shop-dev", "[Review]", "q quit")

    small.press("u")
    small.see("[ no ]")
    small.press("\x1b[D")
    small.see("[ yes ]")

    small.press("\r")
    small.see("Update 1 succeeded")
    assert small.end(lambda: small.press("q")) == 0


def test_the_editor_and_kubectl_get_the_terminal_and_give_it_back(terminal, shop, tools_folder, tmp_path):
    shop.write(SITE)
    shop.run("up", "--yes", "--skip-preview")
    (editor := tmp_path / "my editor").write_text(
        '#!/bin/sh\necho "editing $1 $(basename "$2")"; read -r word; sed -i.bak "s/\\"red\\"/\\"$word\\"/" "$2"\n'
    )
    editor.chmod(0o755)
    app = terminal(shop.folder, EDITOR=f"'{editor}'")
    app.see("no changes")

    app.press(f"{DOWN}e")
    app.see("editing +3 __main__.py")
    app.press("teal\r")
    app.see("1 to update", "red → teal")

    app.press(DOWN)
    app.see("web · Deployment", "Logs")
    app.press("x")
    app.see("the sandbox runs no containers", "Press Enter to go back")
    app.press("\r")
    app.see("1 to update", without="Press Enter")
    assert app.end(lambda: app.press("q")) == 0
