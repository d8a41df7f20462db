"""The `service` type, for systemd."""

from engine.providers.hosts.apply.handler import Handler, ResourceError, program
from engine.providers.hosts.resources.service import CHANGE_UNIT, INSPECT_UNIT
from engine.providers.hosts.transport.job import Job


class Service(Handler):
    _is_running = False
    _was_started = False

    async def sync(self) -> None:
        wanted = self.wanted
        states = (await self.output(Job(INSPECT_UNIT, [wanted.name]))).output.split()
        self._is_running, is_enabled = "running" in states, "enabled" in states
        if "ensure" in wanted and (wanted.text("ensure") in ("running", "true")) != self._is_running:
            old, new, verb = (
                ("running", "stopped", "stop") if self._is_running else ("stopped", "running", "start")
            )
            await self.change("ensure", old, new, self._job(verb))
            self._is_running = self._was_started = not self._is_running
        if "enable" in wanted and wanted.flag("enable") != is_enabled:
            if not is_enabled:
                await self.change("enable", "false", "true", self._job("enable"))
            elif await self._can_be_disabled():
                await self.change("enable", "true", "false", self._job("disable"))

    async def needs_refresh(self) -> bool:
        return self._is_running and not self._was_started

    async def refresh(self) -> None:
        command = self.wanted.values.get("restart")
        if command is None:
            await self.output(self._job("restart"))
            return
        await self.output(self._job())
        result = await self.run.host.run(Job(command) if isinstance(command, str) else program(*command))
        if result.status:
            words = "" if self.wanted.is_secret("restart") else result.tail()
            raise ResourceError(f"its restart command exited with status {result.status}\n{words}".strip())

    async def _can_be_disabled(self) -> bool:
        result = await self.run.host.run(program("systemctl", "is-enabled", "--", self.wanted.name))
        return result.output.strip() not in ("static", "indirect", "generated")

    def _job(self, *verbs: str) -> Job:
        """Reload the unit files, and then run each verb."""
        return Job(CHANGE_UNIT, [self.wanted.name, *verbs])
