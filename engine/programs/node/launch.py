"""One Node.js process, from its start to its last report. `child/start.cjs` is the child's side."""

import asyncio
import json
import os
import socket
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from engine.model.goal import Registrar
from engine.model.values import Secret
from engine.programs.node.project import CHILD, NodeProject
from engine.programs.program_process import PARALLEL, FailurePatterns, ProgramExit, ProgramProcess
from engine.programs.python_child.sources import is_system
from engine.programs.runner import ProgramRun
from engine.programs.translation import Translations
from engine.support.sources import current_digests, digest

_MAX_REPORT = 1 << 26
# Linux refuses an argument that is larger than 128 KiB.
_MAX_ARGUMENT = 100_000


class NodeLaunch:
    def __init__(self, project: NodeProject, run: ProgramRun) -> None:
        self._project = project
        self._run = run
        self._environment = _environment(project, run)
        self._process = ProgramProcess(FailurePatterns(reports_secrets=True))
        self._read: dict[str, str] = {}
        self._written: set[str] = set()
        self._started_at = time.time_ns()
        self.failure: dict[str, Any] | None = None
        self.drained = False
        """The event loop became empty, as opposed to the program calling `process.exit`."""
        self.loaded: list[str] = []
        """The user's files that were loaded with `require`."""
        self.reusable: list[str] = []
        self.may_have_skipped_resources = True
        self.outputs_read: dict[str, list[str]] = {}

    @classmethod
    async def start(cls, project: NodeProject, run: ProgramRun, preloads: list[str]) -> Self:
        """Start a process that loads the SDK, TypeScript and `preloads`. The user's code waits for `finish`."""
        launch = cls(project, run)
        try:
            await launch._start(preloads)
        except BaseException:
            await launch.close()
            raise
        return launch

    async def _start(self, preloads: list[str]) -> None:
        project, run, process = self._project, self._run, self._process
        program, address = run.program, await process.listen()
        while len(listed := json.dumps(preloads)) > _MAX_ARGUMENT:
            preloads = preloads[: len(preloads) // 2]
        flags = {
            "monitor": address,
            "engine": address,
            "organization": run.organization,
            "project": program.project,
            "root-directory": program.root,
            "stack": run.stack,
            "pwd": program.folder,
            "parallel": PARALLEL,
        }
        command: list[str | Path] = [
            project.node,
            *("-r", str(CHILD / "reads.cjs"), *project.arguments),
            *(str(CHILD / "start.cjs"), str(project.sdk), listed, f"{address}-transforms"),
            *(["--dry-run"] if run.preview else []),
            *(f"--{name}={value}" for name, value in flags.items()),
            "." if program.main == program.folder else f"./{program.main.name}",
        ]
        ours, theirs = socket.socketpair()
        process.cleanup.callback(ours.close)
        with theirs:
            environment = self._environment | {"STACKDECK_CHANNEL": str(theirs.fileno())}
            await process.start(command, program.folder, environment, [theirs.fileno()])
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=_MAX_REPORT)
        process.cleanup.callback(writer.close)
        self._listening = asyncio.ensure_future(self._listen(reader, writer))
        process.cleanup.callback(self._listening.cancel)

    def matches(self, project: NodeProject, run: ProgramRun) -> bool:
        """Whether this process is in the same state as a new one for `project` and `run` would be."""
        return (
            (project, replace(run, redactor=self._run.redactor)) == (self._project, self._run)
            and _environment(project, run) == self._environment
            and self._process.child.is_alive
            and not (self._process.has_logged or self.failure)
            and current_digests(self._read, run.program.root) == self._read
        )

    async def finish(self, run: ProgramRun, registrar: Registrar, translations: Translations) -> ProgramExit:
        self._run, self._started_at = run, time.time_ns()
        return await self._process.supervise(run, registrar, translations, self._listening)

    async def close(self) -> None:
        await self._process.close()

    @property
    def sources(self) -> dict[str, str]:
        """The digests of the files read, except those that the program wrote, and missing ones outside the project."""
        root = f"{self._run.program.root.resolve()}/"
        changed = self._written | {f"{Path(path).parent}/" for path in self._written}
        return self._project.manifests | {
            path: value
            for path, value in self._read.items()
            if path not in changed and (path.startswith(root) or (value and not is_system(path)))
        }

    async def _listen(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError):
            async for line in reader:
                # A process that is killed may leave half a line.
                if line.endswith(b"\n"):
                    self._handle_report(json.loads(line), writer)

    def _handle_report(self, report: dict[str, Any], writer: asyncio.StreamWriter) -> None:
        match report:
            case {"read": path, "digest": value}:
                self._read.setdefault(path, value)
            case {"listed": path}:
                self._read.setdefault(f"{path}/", digest(f"{path}/"))
            case {"imported": paths}:
                for path in paths:
                    self._read.setdefault(path, _digest_as_of(path, self._started_at))
            case {"loaded": path}:
                self.loaded.append(path)
            case {"wrote": path}:
                self._written.add(path)
            case {"secret": value}:
                self._run.redactor.learn(Secret(value))
                writer.write(b".")
            case {"revealed": names}:
                self._run.revealed.update(dict.fromkeys(names, True))
                writer.write(b".")
            case {"failure": failure}:
                self.failure = failure
            case {"reusable": files, "skipped": skipped}:
                self.reusable, self.may_have_skipped_resources = files, skipped
            case {"outputsRead": names}:
                self.outputs_read = names
            case {"drained": _}:
                self.drained = True


def _digest_as_of(path: str, moment: int) -> str:
    """Digest a file that was read earlier. One that was saved since `moment` gets a digest that no content has."""
    value = digest(path)
    with suppress(OSError):
        return value if Path(path).stat().st_ctime_ns <= moment else "saved during the run"
    return value


def _environment(project: NodeProject, run: ProgramRun) -> dict[str, str]:
    # The SDK removes one "config:" from each key.
    config = {key.replace(":", ":config:", 1): value for key, value in run.config.items()}
    return {
        "PULUMI_ERROR_OUTPUT_STRING": "true",
        **os.environ,
        **run.environment,
        "PULUMI_CONFIG": json.dumps(config),
        "PULUMI_CONFIG_SECRET_KEYS": json.dumps(run.secret_keys),
        "PULUMI_NODEJS_TYPESCRIPT": str(project.typescript).lower(),
        "PULUMI_NODEJS_TSCONFIG_PATH": project.tsconfig,
        "PULUMI_NODEJS_TRANSPILE_ONLY": "true",
        # The SDK's own ts-node would keep the compiled program in the folder for temporary files.
        "TS_NODE_CACHE": "false",
        "STACKDECK_SOURCE_MAPS": "1" if project.typescript and project.is_module else "",
    }
