"""The user's Go settings, and the flags that Stackdeck adds to them."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from engine.support.processes import run_tool
from engine.support.toolchains import nearest, require_tool

# Private modules bypass the proxy, so GOPROXY=off alone would not stop their download.
_OFFLINE = {"GOPROXY": "off", "GONOPROXY": "none"}
_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
_VARIABLE = re.compile(r"C?GO(?!OGLE)")
_READ_OTHER_FILES = ("overlay", "modfile", "toolexec", "pkgdir")

# These apply to the main package only, so the other packages still come from the user's cache. Generics make the main
# package compile much of the SDK again. A stack trace needs neither symbols nor DWARF.
_COMPILER_FLAGS = "-l -dwarf=false"
_LINKER_FLAGS = "-s -w"
_LARGE_HEAP = "-d=gcstart=1024"


@dataclass(frozen=True, slots=True)
class Settings:
    go: Path
    folder: Path
    environment: dict[str, str] = field(repr=False)
    values: dict[str, str] = field(repr=False)
    """What `go env` prints, which includes the settings of `go env -w` and the toolchain that go.mod selects."""
    is_vendored: bool

    @classmethod
    async def read(cls, folder: Path) -> Self:
        """Ask `go env`. If that fails there are no values, and the build reports why."""
        # Go reports files by their real paths, unless PWD holds another path to the folder.
        go, environment = require_tool("go"), {**os.environ, **_OFFLINE, "PWD": str(folder)}
        done = await run_tool([go, "env", "-json"], folder, environment)
        values = {} if done.status else json.loads(done.output)
        # It names a new temporary folder each time.
        values.pop("GOGCCFLAGS", None)
        return cls(go, folder, environment, values, nearest(folder, "vendor/modules.txt") is not None)

    @property
    def digest(self) -> str:
        variables = {name: value for name, value in self.environment.items() if _VARIABLE.match(name)}
        everything = [str(self.go), self.values, variables, self.build_flags(large_heap=False)]
        return hashlib.sha256(json.dumps(everything, sort_keys=True).encode()).hexdigest()

    @property
    def has_unlisted_inputs(self) -> bool:
        """Whether a build may depend on something that `go list` doesn't show."""
        given = self._given_flags()
        return (
            not self.values
            or any(given.get(name) for name in _READ_OTHER_FILES)
            or given.get("pgo", "auto") not in ("auto", "off")
            or given.get("buildvcs", "false") != "false"
        )

    def list_flags(self) -> list[str]:
        given = self._given_flags()
        flags = [] if "buildvcs" in given else ["-buildvcs=false"]
        # `-mod=mod` would edit go.mod.
        return flags if self.is_vendored and given.get("mod") != "mod" else [*flags, "-mod=readonly"]

    def build_flags(self, *, large_heap: bool) -> list[str]:
        """With `large_heap` the compiler collects less garbage. Not every version of Go has that option."""
        compiler = f"{_COMPILER_FLAGS} {_LARGE_HEAP}" if large_heap else _COMPILER_FLAGS
        return [
            *self.list_flags(),
            *self._merged("gcflags", compiler),
            *self._merged("ldflags", _LINKER_FLAGS),
        ]

    def _merged(self, name: str, ours: str) -> list[str]:
        """Put `ours` before the user's, since a flag on the command line replaces that in GOFLAGS."""
        theirs = self._given_flags().get(name, "").strip().removeprefix("all=")
        is_for_some_packages = theirs and not theirs.startswith("-")
        return [] if is_for_some_packages else [f"-{name}={ours} {theirs}".rstrip()]

    def _given_flags(self) -> dict[str, str]:
        flags = (word.lstrip("-").partition("=") for word in words(self.values.get("GOFLAGS", "")))
        return {name: value for name, _, value in flags}


def words(text: str) -> list[str]:
    """Split as Go does: at spaces, except in a word that is quoted as a whole."""
    return ["".join(groups) for groups in _WORD.findall(text)]


def refuses_large_heap(errors: str) -> bool:
    return "unknown debug key" in errors and "gcstart" in errors
