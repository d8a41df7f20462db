"""The `notify` type: a message, which counts as a change in every run."""

import json

from engine.model.values import masked
from engine.providers.hosts.apply.handler import Handler


class Notify(Handler):
    async def sync(self) -> None:
        value = masked(self.wanted.resource.parameters.get("message", self.wanted.name))
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        await self.change("message", "absent", text, message=text)
