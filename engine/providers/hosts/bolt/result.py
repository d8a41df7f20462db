"""The results of an action on its targets, in Bolt's formats."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Props, Secret, Value
from engine.providers.hosts.puppet.values import as_text
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.errors import ConnectError, CutOffError, EscalationError


class TransferError(StackdeckError):
    """An upload or a download failed."""


class NoImplementationError(StackdeckError):
    """A task has no implementation that suits a target."""


_KINDS = {
    ConnectError: ("puppetlabs.tasks/connect-error", "CONNECT_ERROR"),
    CutOffError: ("puppetlabs.tasks/connect-error", "CONNECTION_LOST"),
    EscalationError: ("puppetlabs.tasks/escalate-error", ""),
    TransferError: ("puppetlabs.tasks/task_file_error", ""),
    NoImplementationError: ("bolt/no-implementation", ""),
}


@dataclass(frozen=True, slots=True)
class BoltFailure:
    kind: str
    message: str
    details: Value = None
    issue_code: str = ""

    @classmethod
    def of(cls, error: StackdeckError) -> "BoltFailure":
        kinds = (each for type_, each in _KINDS.items() if isinstance(error, type_))
        kind, code = next(kinds, ("stackdeck/error", ""))
        return cls(kind, f"{error}\n{error.diagnostic.hint}".strip(), issue_code=code)

    def data(self) -> Props:
        code = {"issue_code": self.issue_code} if self.issue_code else {}
        return {"kind": self.kind, "msg": self.message, "details": as_data(self.details or {}), **code}


@dataclass(frozen=True, slots=True)
class Result:
    target: HostTarget
    action: str
    subject: str
    value: Props

    @property
    def ok(self) -> bool:
        return self.value.get("_error") is None

    @property
    def status(self) -> str:
        return "success" if self.ok else "failure"

    @property
    def failure(self) -> BoltFailure | None:
        if (error := self.value.get("_error")) is None:
            return None
        return BoltFailure(error["kind"], str(error["msg"]), error["details"], error.get("issue_code", ""))

    def data(self) -> Props:
        about = {"target": self.target.name, "action": self.action, "object": self.subject}
        return about | {"status": self.status, "value": self.value}

    def indexed(self) -> Props:
        return self.value


@dataclass(frozen=True, slots=True)
class ResultSet:
    results: tuple[Result, ...]

    @property
    def ok(self) -> bool:
        return all(each.ok for each in self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def indexed(self) -> list[Result]:
        return list(self.results)

    def find(self, name: str) -> Result | None:
        return next((each for each in self.results if each.target.name == name), None)

    def only(self, *, ok: bool) -> "ResultSet":
        return ResultSet(tuple(each for each in self.results if each.ok == ok))

    def data(self) -> list[Props]:
        return [each.data() for each in self.results]


def as_data(value: Any) -> Value:
    """Convert results and targets to their JSON form. Secrets stay secret."""
    if isinstance(value, dict):
        return {key if isinstance(key, str) else as_text(key): as_data(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(as_data, value))
    if isinstance(value, Secret):
        return Secret(as_data(value.value))
    if isinstance(value, Result | ResultSet | BoltFailure):
        return value.data()
    return value if value is UNKNOWN or isinstance(value, str | int | float | bytes | None) else str(value)
