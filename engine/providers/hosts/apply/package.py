"""The `package` type, for apt and dnf."""

from engine.providers.hosts.apply.handler import Handler, ResourceError
from engine.providers.hosts.resources.package import CHOOSE_MANAGER, INSTALL, LIST_PRESENT, REMOVE
from engine.providers.hosts.transport.job import Job

_VERSION = f"""{CHOOSE_MANAGER}
case $manager in
  apt) dpkg-query -W -f '${{Version}}\\n' -- "$1";;
  dnf) by=; rpm -q -- "$1" >/dev/null 2>&1 || by=--whatprovides
    rpm -q $by --qf '%{{V}}-%{{R}} %{{V}} %{{EPOCHNUM}}:%{{V}}-%{{R}} %{{EPOCHNUM}}:%{{V}}\\n' -- "$1";;
esac
"""
_NEWER = f"""{CHOOSE_MANAGER}
case $manager in
  apt) policy=$(LC_ALL=C apt-cache policy -- "$1") || exit
    echo "$policy" | awk '$1 == "Installed:" {{ now = $2 }} $1 == "Candidate:" && $2 != now {{ print $2 }}';;
  dnf) dnf -q check-update -- "$1" >&2; status=$?; [ $status = 100 ] || exit $status; echo latest;;
esac
"""
_UPGRADE = f"""{CHOOSE_MANAGER}
case $manager in apt) apt install -y -- "$1";; dnf) dnf upgrade -y -- "$1";; esac
"""
_INSTALL_VERSION = f"""{CHOOSE_MANAGER}
case $manager in
  apt) apt update && apt install -y --allow-downgrades -- "$1=$2";;
  dnf) dnf install -y -- "$1-$2";;
esac
"""
_LEFTOVERS = f"""{CHOOSE_MANAGER}
[ $manager != apt ] || dpkg-query -W -f '${{db:Status-Status}}\\n' -- "$1" 2>/dev/null | grep -x config-files
exit 0
"""
_PURGE = f"""{CHOOSE_MANAGER}
case $manager in apt) dpkg --purge -- "$1";; dnf) rpm -e -- "$1";; esac
"""


class Package(Handler):
    async def sync(self) -> None:
        ensure = self.wanted.text("ensure", "present")
        is_present = bool(await self._ask(LIST_PRESENT))
        if ensure == "purged":
            if is_present or await self._ask(_LEFTOVERS):
                old = "present" if is_present else "absent"
                await self.change("ensure", old, ensure, self._job(_PURGE), message="purged")
        elif ensure == "absent":
            if is_present:
                await self.change("ensure", "present", ensure, self._job(REMOVE), message="removed")
        elif not is_present:
            job = self._job(_INSTALL_VERSION, ensure) if ensure[0].isdigit() else self._job(INSTALL)
            await self.change("ensure", "absent", ensure, job, message="created")
        elif ensure not in ("present", "installed"):
            await self._sync_version(ensure)

    async def _sync_version(self, ensure: str) -> None:
        if not (spellings := await self._ask(_VERSION)):
            raise ResourceError("its installed version can't be read")
        if ensure != "latest":
            if ensure not in spellings:
                await self.change("ensure", spellings[0], ensure, self._job(_INSTALL_VERSION, ensure))
        elif newer := await self._ask(_NEWER):
            await self.change("ensure", spellings[0], newer[0], self._job(_UPGRADE))

    async def _ask(self, script: str) -> list[str]:
        return (await self.output(self._job(script))).output.split()

    def _job(self, script: str, *more: str) -> Job:
        return Job(script, [self.wanted.text("provider"), self.wanted.name, *more])
