"""Installs the test plugin, writes programs that use its small SDK, and inspects what it did."""

import io
import json
import shlex
import sys
import tarfile
import textwrap
from pathlib import Path

SCRIPT = Path(__file__).with_name("fake_plugin.py")
LAUNCHER = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-P", str(SCRIPT)])} "$@"\n'

SDK = """
import pulumi
from pulumi import ResourceOptions as Options

def versioned(options):
    return Options.merge(Options(version="1.0.0"), options)

class Box(pulumi.CustomResource):
    def __init__(self, name_, options=None, **inputs):
        outputs = dict.fromkeys(["name", "serial", "size"])
        super().__init__("fake:index:Box", name_, outputs | inputs, versioned(options))

class Provider(pulumi.ProviderResource):
    def __init__(self, name, **settings):
        super().__init__("fake", name, settings, versioned(None))

class Pair(pulumi.ComponentResource):
    def __init__(self, name, size, options=None):
        super().__init__("fake:index:Pair", name, {"size": size, "serial": None}, versioned(options), remote=True)

    def label(self, word):
        return pulumi.runtime.call("fake:index:Pair/label", {"__self__": self, "word": word}, self)["label"]
"""


def write(shop, program: str) -> None:
    """The program may use what SDK defines. Its own first line is line 4."""
    (shop.folder / "fake_sdk.py").write_text(SDK)
    shop.write("from fake_sdk import *\n" + textwrap.dedent(program).lstrip("\n"))


def install_plugin(home: Path, name: str) -> None:
    """Put the test plugin into Pulumi's plugin cache under `name`."""
    program = home / f"pulumi/plugins/resource-{name}-v1.0.0/pulumi-resource-{name}"
    program.parent.mkdir(parents=True)
    program.write_text(LAUNCHER)
    program.chmod(0o755)


def archive(members: dict[str, str | tarfile.TarInfo] | None = None) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as packed:
        for name, content in ({"pulumi-resource-fake": LAUNCHER} if members is None else members).items():
            if isinstance(content, str):
                info = tarfile.TarInfo(name)
                info.size, info.mode = len(content.encode()), 0o4777
                packed.addfile(info, io.BytesIO(content.encode()))
            else:
                packed.addfile(content)
    return data.getvalue()


class PluginFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read = 0

    def boxes(self, aisle: str = "north") -> dict[str, dict]:
        return {path.name: json.loads(path.read_text()) for path in (self.folder / aisle).glob("*")}

    def change_by_hand(self, name: str, **fields) -> None:
        path = self.folder / "north" / name
        path.write_text(json.dumps(json.loads(path.read_text()) | fields))

    def _lines(self) -> list[list]:
        file = self.folder / "calls"
        return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []

    def calls(self) -> list[str]:
        """Return the calls made since this was last called."""
        lines = self._lines()[self._read :]
        self._read += len(lines)
        return [call for _, call in lines]

    def pids(self) -> list[int]:
        return list(dict.fromkeys(pid for pid, _ in self._lines()))
