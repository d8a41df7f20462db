"""The `user` and `group` types, with the programs of shadow-utils."""

from engine.providers.hosts.apply.handler import REDACTED, Handler, ResourceError, program
from engine.providers.hosts.transport.job import Job

_NO_SUCH_KEY = 2
# The option of useradd and usermod for each attribute, and its field in the passwd database.
_FIELDS = {"uid": ("-u", 2), "gid": ("-g", 3), "comment": ("-c", 4), "home": ("-d", 5), "shell": ("-s", 6)}


class _Account(Handler):
    async def _entry(self, database: str, key: str) -> list[str]:
        """Return the fields of an entry, or none if there is no such entry."""
        result = await self.run.host.run(program("getent", database, key))
        if result.status not in (0, _NO_SUCH_KEY):
            raise ResourceError(f"getent {database} failed: {result.tail()}")
        return [] if result.status else result.output.partition("\n")[0].split(":")

    def _command(self, name: str, *options: str) -> Job:
        return program(name, *options, "--", self.wanted.name)


class Group(_Account):
    async def sync(self) -> None:
        ensure, gid = self.wanted.text("ensure", "present"), self.wanted.text("gid")
        found = await self._entry("group", self.wanted.name)
        if not found:
            if ensure == "present":
                options = (["-g", gid] if gid else []) + ["-r"] * self.wanted.flag("system")
                await self.change(
                    "ensure", "absent", ensure, self._command("groupadd", *options), message="created"
                )
        elif ensure == "absent":
            await self.change("ensure", "present", ensure, self._command("groupdel"), message="removed")
        elif gid and gid != found[2]:
            await self.change("gid", found[2], gid, self._command("groupmod", "-g", gid))


class User(_Account):
    async def sync(self) -> None:
        # As in Puppet, a user without `ensure` is made only if something about it is managed.
        is_managed = any(each in self.wanted for each in (*_FIELDS, "groups", "password"))
        ensure = self.wanted.text("ensure", "present" if is_managed else "")
        found = await self._entry("passwd", self.wanted.name)
        if not found:
            if ensure == "present":
                await self._create()
        elif ensure == "absent":
            job = self._command("userdel", *["-r"] * self.wanted.flag("managehome"))
            await self.change("ensure", "present", ensure, job, message="removed")
        else:
            await self._sync_fields(found)
            if "groups" in self.wanted:
                await self._sync_groups()
            if "password" in self.wanted:
                await self._sync_password()

    async def _create(self) -> None:
        wanted = self.wanted
        options = [
            word
            for name, (option, _) in _FIELDS.items()
            if name in wanted
            for word in (option, wanted.text(name))
        ]
        # useradd fails if the group that it would make for the user exists.
        if "gid" not in wanted and await self._entry("group", wanted.name):
            options += ["-g", wanted.name]
        if groups := wanted.items("groups"):
            options += ["-G", ",".join(groups)]
        options += ["-m" if wanted.flag("managehome") else "-M", *["-r"] * wanted.flag("system")]
        jobs = [self._command("useradd", *options), *([self._set_password()] if "password" in wanted else [])]
        await self.change("ensure", "absent", "present", *jobs, message="created")

    async def _sync_fields(self, found: list[str]) -> None:
        for name, (option, position) in _FIELDS.items():
            old = found[position]
            if (new := self.wanted.text(name, old)) == old:
                continue
            if name == "gid" and (await self._entry("group", new))[2:3] == [old]:
                continue
            await self.change(name, old, new, self._command("usermod", option, new))

    async def _sync_groups(self) -> None:
        entries = (
            line.split(":") for line in (await self.output(program("getent", "group"))).output.splitlines()
        )
        old = {each[0] for each in entries if self.wanted.name in each[-1].split(",")}
        named, is_exact = set(self.wanted.items("groups")), self.wanted.text("membership") == "inclusive"
        if (new := named if is_exact else old | named) != old:
            job = self._command("usermod", *([] if is_exact else ["-a"]), "-G", ",".join(sorted(named)))
            await self.change("groups", ",".join(sorted(old)), ",".join(sorted(new)), job)

    async def _sync_password(self) -> None:
        if not (shadow := await self._entry("shadow", self.wanted.name)):
            raise ResourceError("its password can't be read, which only root may do")
        if shadow[1] != self.wanted.text("password"):
            await self.change("password", REDACTED, REDACTED, self._set_password(), message="changed")

    def _set_password(self) -> Job:
        return program(
            "chpasswd", "-e", stdin=f"{self.wanted.name}:{self.wanted.text('password')}\n".encode()
        )
