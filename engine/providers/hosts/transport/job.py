"""A script for a host's shell, and how it is sent.

The command line is the same for every job. All that varies goes over standard input, as one line in which each value
is quoted. So no value is interpreted by the shell, shown in the process list, or written to disk.
"""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from engine.model.errors import StackdeckError

READY = "stackdeck: ready"
"""The shell prints this on both streams once it has started, after any sudo prompt or output of the login shell."""
BOOTSTRAP = f'echo "{READY}"; echo "{READY}" >&2; IFS= read -r _job && eval "$_job"'

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_NEWLINE = "_nl=$(printf '\\n.'); _nl=${_nl%.}"

OnLine: TypeAlias = Callable[[str, bool], None]
"""Takes a line as it is printed, and whether that was on standard error."""


@dataclass(frozen=True)
class Job:
    script: str
    """Shell code. Values belong in `arguments`, where it finds them as "$1" and so on."""
    arguments: Sequence[str] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    stdin: bytes = b""
    directory: str = ""
    run_as: str = ""
    """Overrides the target's `run-as`."""
    shell: str = "/bin/sh"
    """A Bourne-compatible shell. Empty means the login shell, unless the job runs as another user."""

    def payload(self) -> bytes:
        if bad := [name for name in self.environment if not _VARIABLE.fullmatch(name)]:
            raise StackdeckError(f"{bad[0]!r} can't be the name of an environment variable")
        texts = [self.script, *self.arguments, *self.environment.values(), self.directory]
        if any("\0" in text for text in texts):
            raise StackdeckError(
                "a script, an argument or an environment variable can't hold a NUL character"
            )
        statements = ["unset _job"]
        if any("\n" in text for text in texts):
            statements.append(_NEWLINE)
        statements += (f"export {name}={_quoted(value)}" for name, value in self.environment.items())
        if self.directory:
            statements.append(f"cd -- {_quoted(self.directory)} || exit")
        statements += [f"set -- {' '.join(map(_quoted, self.arguments))}", f"eval {_quoted(self.script)}"]
        return f"{'; '.join(statements)}\n".encode(errors="surrogateescape") + self.stdin


def _quoted(text: str) -> str:
    return '"$_nl"'.join(map(shlex.quote, text.split("\n")))


@dataclass(frozen=True, slots=True)
class JobResult:
    status: int
    """The exit status, or 128 plus the signal number if it was killed."""
    stdout: bytes
    stderr: bytes
    merged: bytes
    """Both streams, in order of arrival."""

    @property
    def output(self) -> str:
        return self.stdout.decode(errors="replace")

    def tail(self, lines: int = 20) -> str:
        return "\n".join(self.merged.decode(errors="replace").strip().splitlines()[-lines:])
