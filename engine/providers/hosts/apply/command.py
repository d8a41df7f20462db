"""The `exec` type: a command, and the conditions under which it runs."""

import asyncio
import re
import time
from dataclasses import replace

from engine.model.values import Value
from engine.providers.hosts.apply.declaration import Declaration
from engine.providers.hosts.apply.handler import REDACTED, Handler, ResourceError
from engine.providers.hosts.transport.job import Job, JobResult

# The command arrives on standard input, to stay out of the arguments of `timeout` and its shell.
# Its output goes to a deleted file, since a daemon that it starts would hold a pipe open.
_LIMIT = """
output=$(mktemp) || exit 127
exec 3> "$output" 4< "$output" 5<&0; rm -f -- "$output"
unset HOME USER LOGNAME
timeout -k 5 "$1" /bin/sh -c 'IFS= read -r _job && eval "$_job"' <&5 >&3 2>&3 3>&- 4<&- 5<&- &
trap 'kill $!' HUP INT TERM
wait $!; status=$?
cat <&4; exit $status
"""
_PREPARE = """
[ -z "$1" ] || cd -- "$1" || exit 127
[ -z "$2" ] || umask "$2"
shift 2
"""
_AS_TEXT = '_command=$1; shift; eval "$_command"'
_AS_WORDS = '"$@"'
_ANY_EXISTS = 'for path; do [ ! -e "$path" ] || echo exists; done'
_NOT_FOUND, _TIMED_OUT = 127, (124, 137)
_LOGGED_LINES = 200


class Exec(Handler):
    @classmethod
    def validate(cls, wanted: Declaration) -> None:
        is_shell = wanted.text("provider") == "shell"
        for attribute, command in commands(wanted):
            if is_shell and isinstance(command, list):
                raise wanted.error(f"{attribute} can't be an array of words with provider => shell")
            if not (is_shell or "path" in wanted or executable(command).startswith("/")):
                raise wanted.error(
                    f"{attribute} doesn't start with an absolute path, and no path is given",
                    "Add path => ['/usr/bin', '/bin'], or provider => shell.",
                )

    async def sync(self) -> None:
        if not self.wanted.flag("refreshonly") and await self._is_due():
            if not self.noop:
                await self._execute("command")
            await self.change("returns", "notrun", ", ".join(self._returns), message="executed successfully")

    async def needs_refresh(self) -> bool:
        return await self._is_due()

    async def refresh(self) -> None:
        await self._execute("refresh" if "refresh" in self.wanted else "command")

    @property
    def _returns(self) -> list[str]:
        return [str(int(each)) for each in self.wanted.items("returns") or [0]]

    async def _is_due(self) -> bool:
        if (paths := self.wanted.items("creates")) and (await self.output(Job(_ANY_EXISTS, paths))).stdout:
            return False
        for attribute, must_succeed in ("unless", False), ("onlyif", True):
            for command in self.wanted.items(attribute):
                if ((await self._run(attribute, command)).status == 0) != must_succeed:
                    return False
        return True

    async def _execute(self, attribute: str) -> None:
        command = self.wanted.values[attribute]
        for attempt in range(int(self.wanted.text("tries", "1"))):
            if attempt:
                await asyncio.sleep(float(self.wanted.text("try_sleep", "0")))
            result = await self._run(attribute, command)
            if is_ok := str(result.status) in self._returns:
                break
        when = self.wanted.text("logoutput", "on_failure")
        if result.merged.strip() and (when == "true" or (when == "on_failure" and not is_ok)):
            self.log("notice", self._printed(attribute, result), "returns")
        if not is_ok:
            expected = ", ".join(self._returns)
            raise ResourceError(
                f"{self._shown(attribute, command)} returned {result.status} instead of one of [{expected}]"
            )

    async def _run(self, attribute: str, command: Value) -> JobResult:
        wanted, host = self.wanted, self.run.host
        if user := wanted.text("user"):
            host = replace(host, run_as=f"#{user}" if user.isdigit() else user)
        environment = {"PATH": ":".join(wanted.items("path"))} if "path" in wanted else {}
        environment |= dict(each.split("=", 1) for each in wanted.items("environment"))
        script, words = (_AS_TEXT, [command]) if isinstance(command, str) else (_AS_WORDS, command)
        inner = Job(_PREPARE + script, [wanted.text("cwd"), wanted.text("umask"), *words], environment)
        seconds, started = wanted.text("timeout", "300"), time.monotonic()
        result = await host.run(Job(_LIMIT, [seconds], stdin=inner.payload()))
        if result.status in _TIMED_OUT and 0 < float(seconds) <= time.monotonic() - started:
            raise ResourceError(f"{self._shown(attribute, command)} exceeded its timeout of {seconds} s")
        if result.status == _NOT_FOUND and not (
            attribute in ("command", "refresh") and "127" in self._returns
        ):
            raise ResourceError(
                f"{self._shown(attribute, command)} could not be run: {self._printed(attribute, result)}"
            )
        return result

    def _shown(self, attribute: str, command: Value) -> str:
        if self.wanted.is_secret(attribute):
            return f"its {attribute} {REDACTED}"
        return f"'{command if isinstance(command, str) else ' '.join(command)}'"

    def _printed(self, attribute: str, result: JobResult) -> str:
        return REDACTED if self.wanted.is_secret(attribute, "environment") else result.tail(_LOGGED_LINES)


def commands(wanted: Declaration) -> list[tuple[str, Value]]:
    """List each command of an exec, with the attribute that it is in."""
    own = [(name, wanted.values[name]) for name in ("command", "refresh") if name in wanted]
    return own + [(name, each) for name in ("onlyif", "unless") for each in wanted.items(name)]


def executable(command: Value) -> str:
    if isinstance(command, list):
        return str(command[0])
    first = re.match(r"""\s*(?:"([^"]+)"|'([^']+)'|(\S+))""", command)
    return "".join(first.groups("")) if first else ""
