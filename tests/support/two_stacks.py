"""Two projects' stacks in one backend in memory, with one cloud and a passphrase each."""

import functools

from engine.api.stack import Stack
from engine.deploy.session import StackSession
from engine.model.errors import StoreError
from engine.model.plan import Request
from engine.model.record import Snapshot
from engine.operations.state_move import StateMove
from engine.project.project import load_project
from engine.providers.packages.pool import ProviderPool
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.state.backend import StoreBackend
from tests.support.cloud import Cloud, CloudProvider
from tests.support.cloud_bench import messages
from tests.support.cloud_program import ScriptedRunner
from tests.support.cloud_store import MemoryStore


@functools.cache
def _secrets_provider(passphrase):
    return Keyring([passphrase]).create().provider


class FailingStore(MemoryStore):
    """Once `writes_left` reaches zero, every write and delete fails, as after a kill or in an outage."""

    writes_left = None
    recovers = False
    """Only one write fails, so the locks are released."""

    def _count(self):
        if self.writes_left == 0:
            self.writes_left = None if self.recovers else 0
            raise StoreError("the backend is down")
        if self.writes_left:
            self.writes_left -= 1

    def put(self, key, data):
        self._count()
        super().put(key, data)

    def delete(self, key):
        self._count()
        super().delete(key)


class ScriptedStack:
    def __init__(self, folder, name, backend, cloud):
        folder.mkdir()
        (folder / "Pulumi.yaml").write_text(f"name: {folder.name}\nruntime: python\n")
        (folder / "__main__.py").write_text("")
        passphrase = f"passphrase of {folder.name}"
        self.keys, self.runner = Keyring([passphrase]), ScriptedRunner()
        self.files = backend.stack(folder.name, name)
        empty, vault = self.files.load(missing_ok=True), Vault(self.keys, _secrets_provider(passphrase))
        self.files.save(self.files.draft(empty, empty.checkpoint.with_snapshot(Snapshot(), vault)))
        providers = ProviderPool({"cloud": functools.partial(CloudProvider, cloud)})
        self.stack = Stack(
            StackSession(load_project(folder), name, self.files, providers, self.runner, self.keys, self.keys)
        )

    @property
    def records(self):
        """By name, without the root and the default providers."""
        found = self.stack.snapshot(reveal=True).records
        return {
            each.urn.name: each for each in found if not each.urn.is_root and not each.urn.is_default_provider
        }

    async def preview(self, *script, **request):
        self.runner.script = script
        return await self.stack.preview(Request(**request))

    async def up(self, *script, **request):
        plan = await self.preview(*script, **request)
        assert not plan.errors, messages(plan)
        report = await self.stack.apply(plan)
        assert report.update.succeeded, messages(report)


class TwoStacks:
    def __init__(self, folder):
        self.cloud, self.store = Cloud(), FailingStore()
        backend = StoreBackend(self.store)
        self.source = ScriptedStack(folder / "shop", "dev", backend, self.cloud)
        self.destination = ScriptedStack(folder / "data", "prod", backend, self.cloud)

    def plan(self, *names, include_parents=False, back=False):
        source, destination = (self.destination, self.source) if back else (self.source, self.destination)
        urns = {each.urn.name: each.urn for each in source.stack.snapshot().records}
        return StateMove(
            source.files,
            destination.files,
            [urns.get(name, name) for name in names],
            include_parents=include_parents,
            source_keys=source.keys,
            destination_keys=lambda provider: destination.keys,
        )

    async def move(self, *names, **options):
        planned = self.plan(*names, **options)
        await planned.apply()
        return planned.plan
