"""The real engine between a scripted program, a cloud in memory and a backend in memory.

Whatever a test does through a `Bench`, these are checked on the way: a preview writes nothing; each write is
approved, and journalled before it is made; the state is valid after every prefix of the journal; no object
leaks, or is deleted before what is anchored to it; the lock is released; and no exception of the engine's own
is passed off as a diagnostic.
"""

import asyncio
import functools
import itertools
from contextlib import contextmanager, suppress

from engine.api.stack import Controls, Stack
from engine.deploy.session import StackSession
from engine.deploy.stack_references import StackReferences
from engine.model.errors import StackdeckError
from engine.model.plan import Kind, Plan, Request
from engine.model.urn import Urn
from engine.project.project import load_project
from engine.providers.packages.pool import ProviderPool
from engine.secrets.passphrase import Keyring
from engine.state.backend import StoreBackend
from engine.state.working_state import WorkingState
from tests.support import cloud_checks as checks
from tests.support.cloud import THING, Cloud, CloudProvider, uid_of
from tests.support.cloud_program import ScriptedRunner
from tests.support.cloud_store import MemoryStore

_PASSPHRASE = "correct horse"


@functools.cache
def _salt():
    """One for all tests, since deriving a key is slow on purpose."""
    return Keyring([_PASSPHRASE]).create().provider.state["salt"]


def urn(name, type_=THING, parent=None):
    return Urn.of("dev", "shop", type_, name, parent)


def changes(plan):
    """Each changed resource's name and operation, without the root. A leftover's name ends in a tilde."""
    steps = (step for step in plan.changes if not step.urn.is_root)
    return {step.urn.name + "~" * (step.key != step.urn): str(step.op) for step in steps}


def step_of(plan, name):
    return next(step for step in plan.steps if step.urn.name == name)


def outcomes(report):
    steps = (each for each in report.steps if not each.step.urn.is_root)
    return {f"{each.step.op} {each.step.urn.name}": str(each.outcome) for each in steps}


def messages(result):
    """Of a plan or a report, with their hints."""
    return "\n".join(f"{each.headline} {each.hint}" for each in result.diagnostics)


class Bench:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "Pulumi.yaml").write_text("name: shop\nruntime: python\n")
        (folder / "Pulumi.dev.yaml").write_text(f"encryptionsalt: {_salt()}\n")
        self.folder = folder
        self.cloud, self.store, self.runner = Cloud(), MemoryStore(), ScriptedRunner()
        self.keys = Keyring([_PASSPHRASE])
        self.backend = StoreBackend(self.store)
        self.files = self.backend.stack("shop", "dev")
        empty = self.files.load(missing_ok=True)
        self.files.save(self.files.draft(empty, empty.checkpoint))
        factories = {
            "cloud": functools.partial(CloudProvider, self.cloud),
            "pulumi": lambda _: StackReferences(self.backend, "shop", self.keys),
        }
        self.session = StackSession(
            load_project(folder),
            "dev",
            self.files,
            ProviderPool(factories),
            self.runner,
            self.keys,
            self.keys,
        )
        self.stack = Stack(self.session)
        self.events = []
        """Of the last update."""
        self.moments = 0
        """How many moments the last update had at which it could have been killed."""
        self._edits = itertools.count()
        self._problems = []
        self.declare()

    def declare(self, *script):
        """Edit the program."""
        self.runner.script = script[0] if script and callable(script[0]) else script
        (self.folder / "__main__.py").write_text(f"# edit {next(self._edits)}\n")

    # Looking

    @property
    def state(self):
        return self.stack.snapshot(reveal=True)

    def record(self, name):
        return next(each for each in self.state.records if each.urn.name == name and not each.pending_delete)

    def object(self, name):
        return self.cloud.objects[uid_of(self.record(name))]

    def names(self):
        """Of what the state has, without the root and default providers. A leftover's name ends in a tilde."""
        records = (each for each in self.state.records if not each.urn.is_root)
        return sorted(
            each.urn.name + "~" * each.pending_delete for each in records if not each.urn.is_default_provider
        )

    # Doing

    async def attempt(self, **request):
        """A preview, which may have errors."""
        before = dict(self.store.files), dict(self.cloud.objects)
        plan = await self.stack.preview(Request(**request))
        assert (self.store.files, self.cloud.objects) == before, "a preview wrote something"
        assert "bug in Stackdeck" not in messages(plan), messages(plan)
        return plan

    async def preview(self, **request):
        plan = await self.attempt(**request)
        assert not plan.errors, messages(plan)
        return plan

    async def refusal(self, **request):
        """The errors of a preview that must have some."""
        plan = await self.attempt(**request)
        assert plan.errors, changes(plan)
        return messages(plan)

    async def apply(self, approved=None, *, stop=None, ask=None, parallel=16, on_moment=None):
        """An update, which may fail. `cloud.calls` then holds its writes."""
        approved = approved or await self.preview()
        allowed = list(approved.steps) if isinstance(approved, Plan) else None

        async def asking(step):
            if answer := await ask(step):
                allowed.append(step)
            return answer

        controls = Controls(stop or asyncio.Event(), ask and asking, parallel)
        self.events = []
        with self._watched(allowed, on_moment):
            report = await self.stack.apply(approved, self.events.append, controls)
        assert "bug in Stackdeck" not in messages(report), messages(report)
        return report

    async def up(self, *script, **request):
        """Gives the plan, which must apply without a failure."""
        if script:
            self.declare(*script)
        plan = await self.preview(**request)
        report = await self.apply(plan)
        assert report.update.succeeded, messages(report)
        return plan

    async def destroy(self, **request):
        return await self.up(kind=Kind.DESTROY, **request)

    async def settle(self):
        """One clean update, after which there must be nothing left to do. Gives its changes."""
        plan = await self.up()
        await self.require_settled()
        return changes(plan)

    async def require_settled(self):
        plan = await self.preview()
        assert not plan.has_work, changes(plan)

    async def crash(self, moment, approved=None, **controls):
        """Leave everything as `kill -9` would at a moment such as "after create web", or at the nth of all.

        Gives whether that moment came.
        """
        frozen = []

        def freeze(name):
            if not frozen and moment in (name, self.moments):
                frozen.append((dict(self.store.files), dict(self.cloud.objects)))

        with suppress(StackdeckError):
            await self.apply(approved, on_moment=freeze, **controls)
        if frozen:
            self.store.files, self.cloud.objects = frozen[0]
            # The lock names this process, which lives on.
            self.stack.cancel()
            self._check()
        return bool(frozen)

    async def recover(self, choices=None):
        """Gives what is still undecided."""
        before = dict(self.cloud.objects)
        try:
            return await self.stack.recover(choices or {})
        finally:
            assert self.cloud.objects == before, "a recovery changed the cloud"
            self._check()

    # Checking

    @contextmanager
    def _watched(self, allowed, on_moment):
        cloud, journals = self.cloud, []
        start = self.state
        self._release(start.records)

        def moment(name):
            if on_moment:
                on_moment(name)
            self.moments += 1

        def observe(when, verb, record):
            if when == "before":
                durable = self.state
                self._release(durable.records)
                self._problems += checks.unannounced(verb, record, durable)
                self._problems += checks.leaks(cloud, durable)
                if allowed is not None:
                    self._problems += checks.unapproved(verb, record, allowed)
                    self._problems += (
                        checks.premature(cloud, record, durable, allowed) if verb == "delete" else ()
                    )
            moment(f"{when} {verb} {record.urn.name}")

        def stored(key):
            if "/journal/" in key and key in self.store.files:
                journals[:] = [dict(self.store.files)]
            moment(key)

        cloud.calls, cloud.tried, self.moments = [], 0, 0
        cloud.observe, self.store.after_write = observe, stored
        try:
            yield
        finally:
            self.store.after_write = lambda key: None
            for files in journals:
                self._check_prefixes(start, files)
            self._check()

    def _check_prefixes(self, start, files):
        copy = MemoryStore()
        copy.files = files
        working_state = WorkingState(start.records)
        for entry in StoreBackend(copy).stack("shop", "dev").journal().entries(self.keys):
            working_state.apply(entry)
            self._release(entry.put.values())
            if entry.put or entry.drop:
                self._problems += checks.invalid(working_state)

    def _release(self, records):
        """The stack may let go of what it retains or only reads."""
        released = (each for each in records if each.retain_on_delete or each.external)
        self.cloud.strangers.update(uid_of(each) for each in released if "uid" in each.outputs)

    def _check(self):
        state = self.state
        problems, self._problems = self._problems, []
        problems += checks.integrity_errors(state.records)
        problems += [*checks.leaks(self.cloud, state), *checks.phantoms(self.cloud, state)]
        problems += [f"the lock is still held by {holder}" for holder in self.stack.holders()]
        assert not problems, problems
