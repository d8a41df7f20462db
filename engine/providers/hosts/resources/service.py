"""A unit of systemd."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.values import UNKNOWN, Props, Value, reveal
from engine.providers.base.provider import PreviewResult
from engine.providers.hosts.resources.base import COMMON_INPUTS, HostResource, differ, succeeded, target_in
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.job import Job

UNIT_NAME = re.compile(r"\w[\w:.@\\-]*", re.ASCII)
INSPECT_UNIT = """
command -v systemctl >/dev/null || { echo "it has no systemctl" >&2; exit 1; }
systemctl is-active --quiet -- "$1" && echo running
systemctl is-enabled --quiet -- "$1" 2>/dev/null && echo enabled
exit 0
"""
# Its unit file may just have been written.
CHANGE_UNIT = """
name=$1; shift
systemctl daemon-reload || exit
for verb; do
  systemctl "$verb" -- "$name" || { status=$?; systemctl status --no-pager -- "$name" >&2; exit $status; }
done
"""
_VERBS = {"enabled": ("disable", "enable"), "running": ("stop", "start")}


class ServiceResource(HostResource):
    INPUTS: ClassVar[Mapping[str, Any]] = {
        **COMMON_INPUTS,
        "name": str,
        "running": bool,
        "enabled": bool,
        "reload": bool,
        "watch": list,
    }
    REQUIRED = ("target", "name")
    OUTPUTS = ("before",)
    UPDATE_INPUTS = ("running", "enabled", "watch")
    REPLACE_INPUTS = ("name",)
    IS_UNIQUE = True

    async def check(self, inputs: Props, target: HostTarget | None) -> Props:
        if (name := reveal(inputs["name"])) is not UNKNOWN and not UNIT_NAME.fullmatch(name):
            raise StackdeckError(f"{name!r} is not a unit's name")
        return {"running": True, "enabled": True} | inputs

    def label(self, record: Record) -> Value:
        name = reveal(record.inputs["name"])
        return name if name is UNKNOWN else name.removesuffix(".service")

    async def preview(self, new: Record, old: Record | None) -> PreviewResult:
        word = "reloaded" if reveal(new.inputs.get("reload")) is True else "restarted"
        note = f"it will be {word} if it is running, because what it watches changes"
        notes = (note,) if _needs_restart(old, new) else ()
        return PreviewResult({"before": old.outputs.get("before") if old else UNKNOWN}, notes)

    async def write(self, new: Record, old: Record | None) -> Props:
        wanted, now = reveal(new.inputs), await self._inspect(new)
        verbs = [pair[wanted[name]] for name, pair in _VERBS.items() if wanted[name] != now[name]]
        if now["running"] and _needs_restart(old, new):
            verbs.append("reload-or-restart" if wanted.get("reload") else "restart")
        await self._change(new, verbs)
        return {"before": old.outputs.get("before", now) if old else now}

    def has_cleanup(self, old: Record) -> bool:
        return any(
            reveal(old.inputs[name]) and not was for name, was in old.outputs.get("before", {}).items()
        )

    async def delete(self, old: Record) -> None:
        """Stop or disable the unit, but only if this resource started or enabled it."""
        now = await self._inspect(old)
        await self._change(
            old, [pair[0] for name, pair in _VERBS.items() if now[name] and not old.outputs["before"][name]]
        )

    async def read(self, record: Record) -> Props | None:
        return record.inputs | await self._inspect(record)

    async def _inspect(self, record: Record) -> dict[str, bool]:
        job = Job(INSPECT_UNIT, [reveal(record.inputs["name"])])
        result = await self.site.inspect(target_in(record), job, without_sudo=True)
        states = succeeded(result, record, "checking the service").output.split()
        return {name: name in states for name in _VERBS}

    async def _change(self, record: Record, verbs: list[str]) -> None:
        if verbs:
            name = reveal(record.inputs["name"])
            await self.run(
                record, Job(CHANGE_UNIT, [name, *verbs]), f"systemctl {' and '.join(verbs)} {name}"
            )


def _needs_restart(old: Record | None, new: Record) -> bool:
    """Whether `watch` requires a restart. A new unit does too: its package may start it before its config exists."""
    watch_changed = old is None or bool(old.init_errors) or differ(old, new, ["watch"])
    return (
        watch_changed and bool(reveal(new.inputs.get("watch"))) and reveal(new.inputs["running"]) is not False
    )
