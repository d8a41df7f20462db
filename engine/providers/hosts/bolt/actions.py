"""The actions that run on a target. A constructor validates its action and reads the local files it needs."""

import asyncio
import io
import json
import posixpath
import tarfile
import time
from abc import ABC, abstractmethod
from pathlib import Path
from urllib.parse import quote

import orjson

from engine.model.errors import StackdeckError
from engine.model.values import Props, Secret, Value, has_secret, masked, reveal
from engine.providers.hosts.bolt.files import Files, UploadEntry
from engine.providers.hosts.bolt.host import BoltHost
from engine.providers.hosts.bolt.result import BoltFailure, TransferError, as_data
from engine.providers.hosts.bolt.task import BoltTask
from engine.providers.hosts.transport.errors import ConnectError, CutOffError
from engine.providers.hosts.transport.job import Job, JobResult


class BoltAction(ABC):
    kind: str
    subject: str
    inputs: Value = None
    """Secrets in the inputs are masked in the action's output."""

    @abstractmethod
    async def perform(self, host: BoltHost) -> Props:
        """Run the action on one host and return the result's value."""


class RunCommand(BoltAction):
    kind = "command"

    def __init__(self, command: str | Secret, environment: Props) -> None:
        self.subject = masked(command)
        self._job = Job(reveal(command), environment=_variables(environment), shell="")

    async def perform(self, host: BoltHost) -> Props:
        return _command_value(await host.run(self._job, host.on_line))


class RunScript(BoltAction):
    kind = "script"

    def __init__(self, files: Files, path: Path, arguments: list[Value], environment: Props) -> None:
        if has_secret(arguments):
            raise StackdeckError(
                "a secret can't be a script's argument, where every user of the host could read it",
                hint="Pass it in env_vars.",
            )
        self.subject = str(path)
        self._program = UploadEntry(path.name, 0o700, files.read(path))
        self._arguments = list(map(_word, arguments))
        self._environment = _variables(environment)

    async def perform(self, host: BoltHost) -> Props:
        folder = await host.stage([self._program])
        command = [f"{folder}/{self._program.name}", *self._arguments]
        return _command_value(await host.use(folder, command, self._environment, on_line=host.on_line))


class Upload(BoltAction):
    kind = "upload"

    def __init__(self, files: Files, path: Path, destination: str) -> None:
        self.subject = str(path)
        self._entries = files.entries(path, path.name or "files")
        self._destination = destination

    async def perform(self, host: BoltHost) -> Props:
        folder = await host.stage(self._entries)
        place = f"{_address(host)}:{self._destination}"
        command = ["mv", "-f", "--", f"{folder}/{self._entries[0].name}", self._destination]
        if (result := await host.use(folder, command)).status:
            raise TransferError(f"can't write {place}: {result.tail()}")
        return {"_output": f"Uploaded '{self.subject}' to '{place}'"}


class WriteFile(Upload):
    def __init__(self, content: Value, destination: str) -> None:
        self.subject = posixpath.basename(destination) or "content"
        self._entries = [UploadEntry("content", 0o600, _word(content).encode(errors="replace"))]
        self._destination = destination


class WaitUntilAvailable(BoltAction):
    kind = "wait"
    subject = "until available"

    def __init__(self, seconds: float, interval: float) -> None:
        self._seconds, self._interval = seconds, interval

    async def perform(self, host: BoltHost) -> Props:
        deadline = time.monotonic() + self._seconds
        while True:
            try:
                await host.run(Job(":"))
            except (ConnectError, CutOffError) as error:
                if time.monotonic() >= deadline:
                    return {"_error": BoltFailure("bolt/wait-timeout", f"timed out waiting: {error}").data()}
                await asyncio.sleep(self._interval)
            else:
                return {}


class Download(BoltAction):
    kind = "download"

    def __init__(self, source: str, folder: Path) -> None:
        self.subject = source
        self._folder = folder

    async def perform(self, host: BoltHost) -> Props:
        parent, name = posixpath.split(posixpath.normpath(self.subject))
        place = f"{_address(host)}:{self.subject}"
        result = await host.run(Job('tar -chf - "./$1"', [name], directory=parent))
        if result.status:
            raise TransferError(f"can't read {place}: {result.stderr.decode(errors='replace').strip()}")
        folder = self._folder / quote(host.target.name, safe="")
        try:
            await asyncio.to_thread(_unpack, result.stdout, folder)
        except (OSError, KeyError, tarfile.TarError) as error:
            raise TransferError(f"can't write {place} to {folder}: {error}") from None
        return {"path": str(folder / name), "_output": f"Downloaded '{place}' to '{folder}'"}


class RunTask(BoltAction):
    kind = "task"

    def __init__(self, task: BoltTask, parameters: Props, *, noop: bool = False) -> None:
        if noop and not task.supports_noop:
            raise StackdeckError(
                f"the task {task.name} doesn't support noop", hint="Its metadata has no `supports_noop`."
            )
        self.subject = task.name
        self.task = task
        self.inputs = task.parameters.bind(as_data(parameters)) | ({"_noop": True} if noop else {})

    async def perform(self, host: BoltHost) -> Props:
        chosen = self.task.implementation(host.target)
        given = reveal(self.inputs) | {"_task": self.task.name}
        has_variables, has_stdin = chosen.input_method != "stdin", chosen.input_method != "environment"
        variables = _variables({f"PT_{name}": each for name, each in given.items()} if has_variables else {})
        folder = await host.stage([*chosen.others, chosen.program])
        if chosen.others:
            given["_installdir"] = folder
            variables |= {"PT__installdir": folder} if has_variables else {}
        held = False

        def on_line(line: str, is_error: bool) -> None:
            """Stream a line, unless it is part of a JSON result, whose secrets are known only once it is parsed."""
            nonlocal held
            held = held or (not is_error and line.lstrip().startswith("{"))
            if is_error or not held:
                host.on_line(line, is_error)

        command = [*host.interpreter(chosen.program.name), f"{folder}/{chosen.program.name}"]
        stdin = _word(given).encode() if has_stdin else b""
        return _task_value(await host.use(folder, command, variables, stdin, on_line))


def _word(value: Value) -> str:
    value = reveal(as_data(value))
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=repr)


def _variables(values: Props) -> dict[str, str]:
    variables = {name: _word(each) for name, each in values.items()}
    # Building the payload raises if a name or a value is invalid in an environment.
    Job("", environment=variables).payload()
    return variables


def _address(host: BoltHost) -> str:
    return str(host.target.option("host", "localhost"))


def _unpack(archive: bytes, folder: Path) -> None:
    """Extract only files and folders, so that a host can't cause a write outside `folder`."""
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as opened:
        for member in opened:
            if (name := Path(member.name)).is_absolute() or ".." in name.parts:
                raise tarfile.TarError(f"{member.name!r} is outside the folder")
            (folder / (name if member.isdir() else name.parent)).mkdir(parents=True, exist_ok=True)
            if (member.isfile() or member.islnk()) and (content := opened.extractfile(member)):
                (folder / name).touch(0o600)
                (folder / name).chmod(member.mode & 0o755 | 0o600)
                (folder / name).write_bytes(content.read())


def _command_value(result: JobResult) -> Props:
    streams = {"stdout": result.stdout, "stderr": result.stderr, "merged_output": result.merged}
    value: Props = {name: each.decode(errors="backslashreplace") for name, each in streams.items()}
    value["exit_code"] = result.status
    if result.status:
        message, details = (f"the command exited with status {result.status}", {"exit_code": result.status})
        value["_error"] = BoltFailure(
            "puppetlabs.tasks/command-error", message, details, "COMMAND_ERROR"
        ).data()
    return value


def _task_value(result: JobResult) -> Props:
    def failed(message: str, details: Props) -> Props:
        return BoltFailure("puppetlabs.tasks/task-error", message, details, "TASK_ERROR").data()

    try:
        text = result.stdout.decode()
    except UnicodeDecodeError:
        return {"_error": failed("the task printed something that is not UTF-8 text", {})}
    try:
        parsed = orjson.loads(text)
    except orjson.JSONDecodeError:
        parsed = None
    value: Props = parsed if isinstance(parsed, dict) else {"_output": text}
    if "_sensitive" in value:
        value["_sensitive"] = Secret(value["_sensitive"])
    error = value.get("_error")
    if isinstance(error, dict) and "msg" in error:
        value["_error"] = error | {
            "kind": error.get("kind") or "bolt/error",
            "details": error.get("details") or {},
        }
    elif error is None and result.status:
        message = (
            f"the task exited with status {result.status}\n{result.stderr.decode(errors='replace')}".strip()
        )
        value["_error"] = failed(message, {"exit_code": result.status})
    elif "_error" in value:
        message = "the task's `_error` is not an object with a `msg`"
        value["_error"] = BoltFailure("bolt/invalid-task-error", message, {"original_error": error}).data()
    return value
