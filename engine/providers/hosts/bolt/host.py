"""Runs an action's jobs on one target as the right user, and stages files in a folder private to that user."""

import io
import tarfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from engine.providers.hosts.bolt.files import UploadEntry
from engine.providers.hosts.bolt.result import TransferError
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.job import Job, JobResult, OnLine
from engine.providers.hosts.transport.pool import Connections

_STAGE = """
_folder=$(mktemp -d "${1:-${TMPDIR:-/tmp}}/stackdeck.XXXXXXXXXX") && cd -- "$_folder" || exit
_folder=$PWD
if [ -n "$2" ]; then cat > "./$2" && chmod "$3" "./$2"; else tar -xpf -; fi || { rm -rf -- "$_folder"; exit 1; }
printf '\\n%s' "$_folder"
"""
_USE = """
_folder=$1; shift
trap 'exit 143' HUP INT PIPE TERM
[ -z "$_folder" ] || trap 'rm -rf -- "$_folder"' EXIT
"$@"
"""


@dataclass(frozen=True, slots=True)
class BoltHost:
    target: HostTarget
    connections: Connections
    run_as: str
    on_line: OnLine

    async def run(self, job: Job, on_line: OnLine | None = None) -> JobResult:
        return await self.connections.run(self.target, replace(job, run_as=self.run_as), on_line)

    async def stage(self, entries: Sequence[UploadEntry]) -> str:
        """Upload to a new temporary folder and return its path. A single file needs no `tar` on the host."""
        first = entries[0]
        if len(entries) == 1 and first.content is not None:
            arguments, content = [first.name, f"{first.mode:o}"], first.content
        else:
            arguments, content = ["", ""], _archive(entries)
        result = await self.run(Job(_STAGE, [self.target.option("tmpdir", ""), *arguments], stdin=content))
        if result.status:
            raise TransferError(
                f"can't copy files to a temporary folder on {self.target.name}: {result.tail()}"
            )
        return result.output.rpartition("\n")[2]

    async def use(
        self,
        folder: str,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        on_line: OnLine | None = None,
    ) -> JobResult:
        """Run the command, then remove the folder whether or not it succeeded."""
        cleanup_folder = folder if self.target.option("cleanup", True) else ""
        return await self.run(Job(_USE, [cleanup_folder, *command], environment or {}, stdin), on_line)

    def interpreter(self, program: str) -> list[str]:
        extension = PurePosixPath(program).suffix.lstrip(".")
        for key, command in self.target.option("interpreters", {}).items():
            if key.lstrip(".") == extension:
                return list(map(str, command if isinstance(command, list) else [command]))
        return []


def _archive(entries: Sequence[UploadEntry]) -> bytes:
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", format=tarfile.GNU_FORMAT) as archive:
        for entry in {each.name: each for each in entries}.values():
            member = tarfile.TarInfo(entry.name)
            member.mode, member.mtime, member.size = entry.mode, int(time.time()), len(entry.content or b"")
            if entry.content is None:
                member.type, member.mode = tarfile.DIRTYPE, entry.mode | 0o700
            archive.addfile(member, io.BytesIO(entry.content or b""))
    return buffer.getvalue()
