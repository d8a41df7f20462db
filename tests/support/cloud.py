"""A cloud in memory, and its provider.

A `Thing` is known by its name, given or generated, as a Kubernetes object is. A `Ticket` gets its id from the
cloud, so nobody knows it before the create. Changing `name`, `zone`, `anchor` or `within` needs a new object;
anything else changes in place. An object goes when the one whose uid it has as `within` does.
"""

import asyncio
import enum
import itertools
from dataclasses import dataclass, field, replace

from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.model.plan import Target
from engine.model.values import UNKNOWN, carry_secrets, has_unknown, reveal
from engine.planning.diff import Diff, changed_paths
from engine.providers.base.provider import (
    CreateResult,
    MissingDependency,
    PreviewResult,
    Provider,
    ReadResult,
)

THING = "cloud:index:Thing"
TICKET = "cloud:index:Ticket"
IMMUTABLE = ("name", "zone", "anchor", "within")


def uid_of(record):
    return reveal(record.outputs["uid"])


class Fault(enum.Enum):
    REFUSED = "the cloud refused"
    UNREADY = "it never became ready"
    """The write is made and reported first. For a delete: it is accepted, and the object lingers."""
    ANSWER_LOST = "the answer was lost"
    REQUEST_LOST = "the request was lost"


@dataclass(frozen=True)
class Object:
    region: str
    id: str
    uid: str
    inputs: dict
    mark: str = ""
    revision: int = 1


@dataclass
class Gate:
    """Holds one call, just before its write or while it waits for readiness."""

    waiting: bool
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    opened: asyncio.Event = field(default_factory=asyncio.Event)


class Cloud:
    def __init__(self):
        self.objects = {}
        """By uid."""
        self.region = "east"
        """Where a provider without a region goes, like a kubeconfig's current context."""
        self.calls = []
        """Such as "create web", for each write that was made."""
        self.strangers = set()
        """The uids of objects that the stack need not account for."""
        self.vanished = set()
        """The uids of objects that were deleted behind the stack's back."""
        self.faults = {}
        """By call, or by the number of writes that are tried before it. Each strikes once."""
        self.tried = 0
        self.observe = lambda moment, verb, record: None
        self.delay = lambda: 0
        """How many turns of the event loop a call takes."""
        self._gates = {}
        self._serial = itertools.count(1)

    def fail(self, call, fault=Fault.REFUSED):
        self.faults[call] = fault

    def hold(self, call, *, waiting=False):
        self._gates[call] = Gate(waiting)
        return self._gates[call]

    def find(self, region, id_):
        return next((each for each in self.objects.values() if (each.region, each.id) == (region, id_)), None)

    def make(self, region, id_, inputs, mark=""):
        serial = next(self._serial)
        made = Object(region, id_ or f"ticket-{serial:04}", f"uid-{serial:06}", reveal(inputs), mark)
        self.objects[made.uid] = made
        return made

    def plant(self, name, **inputs):
        """An object that someone else made."""
        made = self.make(self.region, name, {"name": name, **inputs})
        self.strangers.add(made.uid)
        return made

    def change(self, found, **inputs):
        self.objects[found.uid] = replace(found, inputs=found.inputs | inputs, revision=found.revision + 1)

    def remove(self, found):
        """Gives the uids of all that went."""
        gone = [found.uid]
        for uid in gone:
            del self.objects[uid]
            gone += [each.uid for each in self.objects.values() if each.inputs.get("within") == uid]
        return gone

    def vanish(self, found):
        self.vanished.update(self.remove(found))

    async def pause(self):
        for _ in range(self.delay()):
            await asyncio.sleep(0)

    async def call(self, verb, record, progress, write):
        """`write` makes the change, and gives the id and outputs that result."""
        call = f"{verb} {record.urn.name}"
        fault = self.faults.pop(call, None) or self.faults.pop(self.tried, None)
        self.tried += 1
        gate = self._gates.pop(call, None)
        await self.pause()
        if gate and not gate.waiting:
            gate.reached.set()
            await gate.opened.wait()
        if fault is Fault.REQUEST_LOST:
            raise OutcomeUnknownError(fault.value)
        if fault is Fault.UNREADY and verb == "delete":
            progress.waiting("waiting for it to go")
        if fault is Fault.REFUSED or (fault is Fault.UNREADY and verb == "delete"):
            raise StackdeckError(fault.value)
        self.observe("before", verb, record)
        result = write()
        self.calls.append(call)
        self.observe("after", verb, record)
        await self.pause()
        if fault is Fault.ANSWER_LOST:
            raise OutcomeUnknownError(fault.value)
        if fault is Fault.UNREADY or (gate and gate.waiting):
            await progress.written(*result)
            progress.waiting("0/1 ready")
            if fault:
                raise StackdeckError(fault.value)
            gate.reached.set()
            await gate.opened.wait()
        return result


class CloudProvider(Provider):
    def __init__(self, cloud, config):
        self._cloud = cloud
        self._config = reveal(config)
        self._known = not has_unknown(config)

    @property
    def _region(self):
        assert self._known, "a provider with unknown settings was asked to reach the cloud"
        return self._config.get("region", self._cloud.region)

    def _find(self, record):
        return self._cloud.find(self._region, record.id)

    def _outputs(self, found, record):
        given = {"uid": found.uid, "revision": found.revision}
        return carry_secrets(found.inputs, record.inputs) | given

    async def target(self):
        return Target(self._region, self._region, self._region) if self._known else None

    async def recognises(self, records):
        return any((found := self._find(each)) and found.uid == uid_of(each) for each in records)

    async def check(self, urn, inputs, old_inputs, seed):
        await self._cloud.pause()
        if "typo" in inputs:
            raise StackdeckError("unknown field typo")
        if "name" in inputs or urn.type == TICKET:
            return inputs
        kept = old_inputs and old_inputs.get("generated") and old_inputs["name"]
        return inputs | {"name": kept or f"{urn.name}-{seed[:8]}", "generated": True}

    async def diff(self, old, new):
        await self._cloud.pause()
        changed = changed_paths(old.inputs, new.inputs)
        forcing = [key for key in IMMUTABLE if reveal(old.inputs.get(key)) != reveal(new.inputs.get(key))]
        name = new.inputs.get("name")
        return Diff(
            changed,
            tuple(forcing),
            uncertain=bool(forcing) and all(has_unknown(new.inputs.get(key)) for key in forcing),
            delete_first=not new.inputs.get("generated") and name in (old.id, UNKNOWN),
        )

    async def prepare_create(self, new, seed):
        name = new.inputs.get("name", "")
        return replace(new, id=name if self._known and name is not UNKNOWN else "", outputs={"mark": seed})

    async def preview(self, new, old, *, vacated=False):
        await self._cloud.pause()
        if self._known and not old and not vacated:
            self._require_free(new)
        wanted = new.inputs.get("requires")
        lacking = wanted and self._known and not self._cloud.find(self._region, wanted)
        given = {"uid": old.outputs["uid"] if old else UNKNOWN, "revision": UNKNOWN}
        return PreviewResult(new.inputs | given, lacks=MissingDependency(wanted, wanted) if lacking else None)

    def _require_free(self, new):
        if self._find(new):
            raise StackdeckError(f"{new.id} exists already")

    async def create(self, new, progress):
        def write():
            self._require_free(new)
            made = self._cloud.make(self._region, new.id, new.inputs, new.outputs["mark"])
            return made.id, self._outputs(made, new)

        return CreateResult(*await self._cloud.call("create", new, progress, write))

    async def update(self, old, new, progress):
        def write():
            found = self._find(old)
            if found is None:
                raise StackdeckError(f"{old.id} is gone")
            changed = replace(found, inputs=reveal(new.inputs), revision=found.revision + 1)
            self._cloud.objects[found.uid] = changed
            return found.id, self._outputs(changed, new)

        return (await self._cloud.call("update", new, progress, write))[1]

    async def delete(self, old, progress):
        def write():
            if found := self._find(old):
                self._cloud.remove(found)

        await self._cloud.call("delete", old, progress, write)

    async def read(self, record):
        await self._cloud.pause()
        found = self._find(record)
        if found is None:
            return None
        inputs = carry_secrets(found.inputs, record.inputs)
        return ReadResult(
            found.id, inputs, self._outputs(found, record), found.mark == record.outputs.get("mark")
        )

    async def invoke(self, token, args):
        if token != "cloud:index:getRegion":
            return await super().invoke(token, args)
        return {"region": self._region, **args}

    def identity(self, record):
        return record.id or None

    def holds_data(self, record):
        return bool(record.inputs.get("data"))
