"""The check that every test has: no planted secret is in the clear in what Stackdeck writes or prints.

    password = planted.new()    # or planted.add("hunter22")
    ...
    planted.check()             # at any moment; it also runs when the test ends

A secret that a test sets with `Stack.set_config` or `config set --secret` is planted by that alone. The check covers
each write to a store in this process, the output of each command, the log, and the files in the test's temporary
folder and home. A test that plants nothing pays nothing.
"""

import base64
import os
import uuid
from pathlib import Path

import pytest

from engine.api.stack import Stack
from engine.state.local import LocalStore
from engine.state.remote import RemoteStore
from tests.support.cloud_store import MemoryStore

# What the test wrote as a user, and what other programs keep there.
_SOURCES = (".py", ".pyc", ".ts", ".js", ".go", ".cs", ".tf")
_OTHERS = {"node_modules", ".git", ".venv", "venv", "plugins", "tools", "etcd", ".cache"}
_SHORTEST = 7

_running: list["Planted"] = []


def spellings(secret: str) -> list[bytes]:
    """In base64 it looks different at each of three offsets."""
    data = secret.encode(errors="surrogateescape")
    encoded = (base64.b64encode(b"." * shift + data)[4 * bool(shift) : -4] for shift in range(3))
    return [data, *(each for each in encoded if len(each) >= 8)]


class Planted:
    def __init__(self, *folders: Path) -> None:
        self._folders = folders
        self._secrets: dict[str, list[bytes]] = {}
        self._allowed: list[Path] = []
        self._leaks: list[str] = []

    def new(self) -> str:
        """Make up a secret and plant it."""
        return self.add(f"planted-{uuid.uuid4().hex[:12]}")

    def add(self, secret: str) -> str:
        assert len(secret) >= _SHORTEST, "a shorter one would be found by chance"
        self._secrets[secret] = spellings(secret)
        return secret

    def allow(self, path: Path) -> None:
        """The test means this file or folder to have secrets in the clear."""
        self._allowed.append(path)

    def saw(self, place: object, data: str | bytes) -> None:
        """Note output of Stackdeck's, for the next `check`."""
        if self._secrets:
            raw = data.encode(errors="replace") if isinstance(data, str) else data
            found = (secret for secret, forms in self._secrets.items() if any(each in raw for each in forms))
            self._leaks += [f"{secret} is in {place}" for secret in found]

    def saw_command(self, arguments: tuple[str, ...], output: str, stdin: str = "") -> None:
        if {"config", "set", "--secret"} <= set(arguments):
            self.notice(stdin.strip() or arguments[-1])
        if "--show-secrets" not in arguments and not {"config", "get"} <= set(arguments):
            self.saw(f"the output of `{' '.join(map(str, arguments))}`", output)

    def notice(self, secret: str) -> None:
        """Plant a secret that the test has set, unless it is an ordinary word."""
        if len(secret) >= _SHORTEST and not secret.isalpha() and not secret.startswith("--"):
            self.add(secret)

    def check(self) -> None:
        for path in self._files() if self._secrets else ():
            try:
                self.saw(path, path.read_bytes())
            except (FileNotFoundError, PermissionError):
                continue
        leaks, self._leaks = self._leaks, []
        assert not leaks, "\n".join(dict.fromkeys(leaks))

    def _files(self):
        for root in self._folders:
            for folder, folders, names in os.walk(root):
                folders[:] = set(folders) - _OTHERS
                for path in (Path(folder, name) for name in names if not name.endswith(_SOURCES)):
                    if path.is_file() and not any(map(path.is_relative_to, self._allowed)):
                        yield path


def current() -> Planted:
    """The running test's. Outside a test, as in a benchmark, one that nobody checks."""
    return _running[-1] if _running else Planted()


@pytest.fixture(autouse=True)
def planted(tmp_path, home, monkeypatch, caplog):
    found = Planted(tmp_path, home)

    def watch(store, name, position):
        write = getattr(store, name)

        def watched(self, key, *rest):
            found.saw(f"a write to {key}", rest[position])
            return write(self, key, *rest)

        monkeypatch.setattr(store, name, watched)

    for store in LocalStore, RemoteStore, MemoryStore:
        for name, position in ("put", 0), ("put_if", 0), ("append", 1):
            watch(store, name, position)

    set_config = Stack.set_config

    def setting(self, key, value, **options):
        set_config(self, key, value, **options)
        if options.get("secret"):
            found.notice(value)

    monkeypatch.setattr(Stack, "set_config", setting)
    _running.append(found)
    yield found
    _running.remove(found)
    for record in caplog.get_records("call"):
        if record.name.startswith(("engine", "tui")):
            found.saw("the log", caplog.handler.format(record))
    found.check()
