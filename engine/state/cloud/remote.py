"""One stack's endpoints in the service. Every call blocks."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import orjson

from engine.model import deep_json
from engine.model.errors import NoStackError, StackdeckError
from engine.state.checkpoint import Checkpoint
from engine.state.cloud.account import Account
from engine.state.cloud.client import RefusedError
from engine.state.codec import Json, dump_json, reading


@dataclass(frozen=True, slots=True)
class StackStatus:
    """What the service says of a stack, without its resources."""

    id: str
    version: int
    latest_update: str
    """The id of the running update, else of the last one."""
    operation: Json | None
    """The running update's kind, author and start. A preview doesn't count."""
    tags: Mapping[str, str]
    environment: str
    """The ESC environment that holds the stack's config, if it has no file."""

    @property
    def revision(self) -> str:
        """Changes when an update starts and when it ends."""
        return f"{self.id} {self.version} {'running' if self.operation else 'ended'}"


@dataclass(frozen=True)
class RemoteStack:
    account: Account
    organization: str
    project: str
    stack: str

    def __str__(self) -> str:
        return f"{self.organization}/{self.project}/{self.stack}"

    def call(self, method: str, path: str = "", body: Any = None, **options: Any) -> Any:
        return self.account.client.call(method, f"{self._path}/{path}".rstrip("/"), body, **options)

    def status(self) -> StackStatus | None:
        """None if there is no such stack."""
        answer = self.account.client.get_optional(self._path)
        if answer is None:
            return None
        with reading(f"the description of {self}"):
            operation = answer.get("currentOperation")
            return StackStatus(
                answer.get("id", ""),
                int(answer["version"]),
                answer.get("activeUpdate") or "",
                operation if operation and operation.get("kind") != "preview" else None,
                dict(answer.get("tags") or {}),
                (answer.get("config") or {}).get("environment", ""),
            )

    def existing_status(self) -> StackStatus:
        if status := self.status():
            return status
        raise NoStackError(
            f'there is no stack "{self}" in {self.account.url}',
            hint=f"Make it with `stackdeck stack init {self.organization}/{self.stack}`, or see `stackdeck stack ls`.",
        )

    def create(self, checkpoint: Checkpoint | None = None) -> None:
        body: Json = {"stackName": self.stack, "tags": {"pulumi:project": self.project}}
        if checkpoint:
            body["state"] = self.encode(checkpoint)
        self.account.client.call("POST", self._path.rpartition("/")[0], body)

    def export(self, version: int | None = None) -> bytes:
        """Read the current state, or the one after an update."""
        answer = self.call("GET", "export" if version is None else f"export/{version}")
        return dump_json({"version": 3, "deployment": None} | answer)

    def encode(self, checkpoint: Checkpoint) -> Json:
        """Return a checkpoint in the newest format that the service takes."""
        document: Json = {**checkpoint.format_version(), "deployment": checkpoint.deployment}
        has_extensions = bool(checkpoint.deployment.get("extensions"))
        if document["version"] > 3 or has_extensions:
            newest = self.account.capabilities.get("deployment-schema-version", {}).get("version", 3)
            if newest < 4 and has_extensions:
                raise StackdeckError(
                    "this installation of Pulumi Cloud can't store resources of an extension package"
                )
            if newest < document["version"]:
                return {"version": 3, "deployment": checkpoint.deployment}
        return document

    def updates(self, page: int, size: int) -> list[Json]:
        """Read a page of the history, newest first. A stack that doesn't exist has none."""
        try:
            answer = self.call("GET", "updates", query={"pageSize": size, "page": page})
        except RefusedError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return []
            raise
        return list(answer.get("updates") or ())

    def require_local_config(self, status: StackStatus | None) -> None:
        if status and status.environment:
            raise StackdeckError(
                f'the stack "{self}" keeps its config in the Pulumi ESC environment "{status.environment}", '
                "which is not supported",
                hint="Keep using `pulumi` for this stack.",
            )

    @property
    def _path(self) -> str:
        parts = self.organization, self.project, self.stack
        if any(part in ("", ".", "..") for part in parts):
            raise StackdeckError(f'"{self}" is not a stack name')
        return "/".join(["stacks", *(quote(part, safe="") for part in parts)])


def content_digest(checkpoint: Checkpoint) -> str:
    """Identify a state by what it holds. The service keeps no bytes verbatim, and may write a manifest of its own."""
    content = {key: value for key, value in checkpoint.deployment.items() if value and key != "manifest"}
    return hashlib.sha256(deep_json.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()
