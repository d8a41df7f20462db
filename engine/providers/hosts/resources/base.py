"""The base class and helpers of the host resource types."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from engine.model.diagnostic import Severity
from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.spelling import did_you_mean
from engine.model.values import UNKNOWN, Props, Value, reveal
from engine.planning.diff import changed_paths
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import PreviewResult
from engine.providers.hosts.site import Site, address_of, target_of
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.job import Job, JobResult

COMMON_INPUTS: Mapping[str, Any] = {"target": str | dict, "runAs": str, "waitSeconds": int | float}
_TYPE_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "a map"}


class HostResource(ABC):
    """One resource type. After `check`, the input `target` is a map or unknown."""

    INPUTS: ClassVar[Mapping[str, Any]]
    REQUIRED: ClassVar[tuple[str, ...]]
    OUTPUTS: ClassVar[tuple[str, ...]] = ()
    """The outputs other than `revision`, which changes whenever the resource runs something."""
    UPDATE_INPUTS: ClassVar[tuple[str, ...]]
    """The inputs whose change requires running something on the host."""
    REPLACE_INPUTS: ClassVar[tuple[str, ...]] = ()
    IS_UNIQUE: ClassVar[bool] = False
    """Whether two resources with the same id are the same object on the host."""

    def __init__(self, site: Site) -> None:
        self.site = site

    async def mark_sensitive(self, inputs: Props) -> Props:
        """Make the sensitive inputs secret."""
        return inputs

    async def check(self, inputs: Props, target: HostTarget | None) -> Props:
        """Validate inputs whose names and types are already checked. `target` is None while it is unknown."""
        return inputs

    def label(self, record: Record) -> Value:
        """Return the part of the id that follows the host."""
        return record.urn.name

    def has_work(self, old: Record | None, new: Record) -> bool:
        return old is None or bool(old.init_errors) or differ(old, new, self.UPDATE_INPUTS)

    async def preview(self, new: Record, old: Record | None) -> PreviewResult:
        """Predict the outputs. Called only if `has_work` is true."""
        return PreviewResult(dict.fromkeys(self.OUTPUTS, UNKNOWN))

    async def targets(self, record: Record) -> list[HostTarget]:
        """Return the targets that must be reachable before a write."""
        return [target_in(record)]

    @abstractmethod
    async def write(self, new: Record, old: Record | None) -> Props:
        """Create or update the resource, and return its outputs."""

    def has_cleanup(self, old: Record) -> bool:
        return False

    async def delete(self, old: Record) -> None:  # noqa: B027
        """Delete the resource. Called only if `has_cleanup` is true."""

    async def read(self, record: Record) -> Props | None:
        """Read the live inputs from the host, or return None if the resource isn't there."""
        return record.inputs if record.outputs else None

    async def run(self, record: Record, job: Job, what: str, *, shown: bool = True) -> JobResult:
        """Run a job, streaming its output if `shown`. Raises if it fails."""
        job = replace(job, run_as=reveal(record.inputs.get("runAs", "")))
        result = await self.site.connections.run(target_in(record), job, stream if shown else None)
        return succeeded(result, record, what)


def stream(line: str, is_error: bool) -> None:
    call_context().log(Severity.INFO, line)


def succeeded(result: JobResult, record: Record, what: str) -> JobResult:
    if result.status:
        output = f":\n{words}" if (words := result.tail()) else ""
        raise StackdeckError(f"{what} failed on {target_in(record).name} with status {result.status}{output}")
    return result


def target_in(record: Record) -> HostTarget:
    return target_of(record.inputs["target"])


def is_reachable(record: Record) -> bool:
    """Whether everything needed to connect is known."""
    return bool(address_of(record.inputs["target"])) and target_in(record).is_known


def differ(old: Record, new: Record, names: Collection[str]) -> bool:
    """Whether any of the named inputs differs. Becoming secret doesn't count."""
    return any(changed_paths(reveal(old.inputs.get(name)), reveal(new.inputs.get(name))) for name in names)


def new_revision() -> str:
    """Return a random revision. A digest could reveal a secret."""
    return secrets.token_hex(4)


def validate_inputs(inputs: Props, known: Mapping[str, Any], required: Collection[str]) -> None:
    for name, value in reveal(inputs).items():
        if name not in known:
            hint = did_you_mean(name, known) or f"It takes: {', '.join(known)}."
            raise StackdeckError(f"unknown input {name}", hint=hint)
        if value is not UNKNOWN and not isinstance(value, known[name]):
            words = [
                word
                for kind, word in _TYPE_NAMES.items()
                if issubclass(kind, known[name]) and kind is not bool
            ]
            raise StackdeckError(
                f"{name} must be {' or '.join(words) or _TYPE_NAMES.get(known[name], 'a number')}"
            )
    if missing := [name for name in required if name not in inputs]:
        raise StackdeckError(f"{missing[0]} is required")
