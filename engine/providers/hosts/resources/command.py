"""The Command resource: scripts to run on create, update and delete."""

from collections.abc import Mapping
from typing import Any, ClassVar

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.values import UNKNOWN, Props, Secret, has_secret, reveal
from engine.providers.base.call_context import call_context
from engine.providers.base.provider import PreviewResult
from engine.providers.hosts.resources.base import COMMON_INPUTS, HostResource, target_in
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.job import Job

_SCRIPTS = ("create", "update", "delete", "unless")
_MAX_OUTPUT_BYTES = 1 << 16


class CommandResource(HostResource):
    INPUTS: ClassVar[Mapping[str, Any]] = {
        **COMMON_INPUTS,
        **dict.fromkeys((*_SCRIPTS, "stdin", "directory", "shell"), str),
        "environment": dict,
        "triggers": list,
    }
    REQUIRED = ("target", "create")
    OUTPUTS = ("stdout", "stderr", "skipped")
    UPDATE_INPUTS = ("create", "update", "stdin", "directory", "environment")
    REPLACE_INPUTS = ("triggers",)

    async def check(self, inputs: Props, target: HostTarget | None) -> Props:
        plain = reveal(inputs)
        environment = plain.get("environment", {})
        for name, value in environment.items() if environment is not UNKNOWN else ():
            if not isinstance(value, str) and value is not UNKNOWN:
                raise StackdeckError(f"the environment variable {name} must be a string")
            Job("", environment={name: str(value)}).payload()
        return inputs

    async def preview(self, new: Record, old: Record | None) -> PreviewResult:
        note = "it is skipped if its `unless` succeeds, which is run only in the update"
        return PreviewResult(dict.fromkeys(self.OUTPUTS, UNKNOWN), (note,) if "unless" in new.inputs else ())

    async def write(self, new: Record, old: Record | None) -> Props:
        if "unless" in new.inputs:
            result = await self.site.connections.run(target_in(new), _job(new, "unless"))
            if result.status == 0:
                return {"stdout": "", "stderr": "", "skipped": True}
        # A resource whose create was interrupted has no outputs.
        script = "update" if old and old.outputs and "update" in new.inputs else "create"
        result = await self.run(new, _job(new, script), f"its {script} script")
        is_secret = has_secret([value for name, value in new.inputs.items() if name != "target"])
        outputs: Props = {"skipped": False}
        for name, data in ("stdout", result.stdout), ("stderr", result.stderr):
            text = data[-_MAX_OUTPUT_BYTES:].decode(errors="replace").removesuffix("\n")
            outputs[name] = (
                Secret(text) if text and (is_secret or call_context().holds_secret(text)) else text
            )
        return outputs

    def has_cleanup(self, old: Record) -> bool:
        return "delete" in old.inputs

    async def delete(self, old: Record) -> None:
        await self.run(old, _job(old, "delete"), "its delete script")


def _job(record: Record, script: str) -> Job:
    inputs = reveal(record.inputs)
    return Job(
        inputs[script],
        environment=inputs.get("environment", {}),
        stdin=inputs.get("stdin", "").encode() if script != "unless" else b"",
        directory=inputs.get("directory", ""),
        run_as=inputs.get("runAs", ""),
        shell=inputs.get("shell", "/bin/sh"),
    )
