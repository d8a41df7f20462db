"""Packages of apt or dnf."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.values import UNKNOWN, Props, Value, has_unknown, reveal
from engine.providers.hosts.resources.base import COMMON_INPUTS, HostResource, succeeded, target_in
from engine.providers.hosts.site import Site, address_of
from engine.providers.hosts.target import HostTarget
from engine.providers.hosts.transport.job import Job

# A name can't end in a hyphen, because apt would remove that package.
PACKAGE_NAME = re.compile(r"[A-Za-z0-9]([\w.+:-]*[\w+])?", re.ASCII)

CHOOSE_MANAGER = """
manager=$1; shift
if [ -z "$manager" ]; then
  if command -v apt-get >/dev/null; then manager=apt
  elif command -v dnf >/dev/null; then manager=dnf
  else echo "it has neither apt-get nor dnf" >&2; exit 1; fi
fi
export DEBIAN_FRONTEND=noninteractive
apt() { apt-get -q -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@"; }
"""
LIST_PRESENT = f"""{CHOOSE_MANAGER}
for name; do
  case $manager in
    apt) dpkg-query -W -f '${{db:Status-Status}}\\n' -- "$name" 2>/dev/null | grep -qx installed;;
    dnf) {{ rpm -q -- "$name" || rpm -q --whatprovides -- "$name"; }} >/dev/null 2>&1;;
  esac && echo "$name"
done; exit 0
"""
INSTALL = f"""{CHOOSE_MANAGER}
case $manager in apt) apt update && apt install -y -- "$@";; dnf) dnf install -y -- "$@";; esac
"""
# Unlike apt and dnf, dpkg and rpm refuse to remove a package's dependents.
REMOVE = f"""{CHOOSE_MANAGER}
case $manager in apt) dpkg --remove -- "$@";; dnf) rpm -e -- "$@";; esac
"""


class PackageResource(HostResource):
    INPUTS: ClassVar[Mapping[str, Any]] = {**COMMON_INPUTS, "names": list, "manager": str}
    REQUIRED = ("target", "names")
    OUTPUTS = ("installed",)
    UPDATE_INPUTS = ("names",)
    IS_UNIQUE = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def check(self, inputs: Props, target: HostTarget | None) -> Props:
        if reveal(inputs.get("manager", "apt")) not in ("apt", "dnf"):
            raise StackdeckError("its manager must be apt or dnf")
        if has_unknown(names := reveal(inputs["names"])):
            return inputs | {"names": UNKNOWN}
        if bad := [name for name in names if not isinstance(name, str) or not PACKAGE_NAME.fullmatch(name)]:
            raise StackdeckError(f"{bad[0]!r} is not a package's name")
        if not names:
            raise StackdeckError("names must list at least one package")
        return inputs | {"names": sorted(set(names))}

    def label(self, record: Record) -> Value:
        return UNKNOWN if (names := reveal(record.inputs["names"])) is UNKNOWN else ",".join(names)

    async def write(self, new: Record, old: Record | None) -> Props:
        names, ours = reveal([new.inputs["names"], old.outputs.get("installed", []) if old else []])
        async with self._locks[address_of(new.inputs["target"])]:
            present = await self._present(new, sorted({*names, *ours}))
            if missing := [name for name in names if name not in present]:
                await self.run(new, _job(INSTALL, new, missing), "installing")
            if surplus := [name for name in ours if name in present and name not in names]:
                await self.run(new, _job(REMOVE, new, surplus), "removing")
        return {"installed": [name for name in names if name in (*missing, *ours)]}

    def has_cleanup(self, old: Record) -> bool:
        return bool(old.outputs.get("installed"))

    async def delete(self, old: Record) -> None:
        async with self._locks[address_of(old.inputs["target"])]:
            if present := await self._present(old, reveal(old.outputs["installed"])):
                await self.run(old, _job(REMOVE, old, present), "removing")

    async def read(self, record: Record) -> Props | None:
        return record.inputs | {"names": await self._present(record, reveal(record.inputs["names"]))}

    async def _present(self, record: Record, names: list[str]) -> list[str]:
        result = await self.site.inspect(
            target_in(record), _job(LIST_PRESENT, record, names), without_sudo=True
        )
        return succeeded(result, record, "checking the packages").output.split()


def _job(script: str, record: Record, names: list[str]) -> Job:
    return Job(script, [reveal(record.inputs.get("manager", "")), *names])
