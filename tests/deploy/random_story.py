"""One stack's life, a random step at a time. `Bench` checks each step; `end` checks where it all leads."""

import asyncio

from engine.model.plan import Kind, Request
from engine.model.recovery import Choice, Finding
from engine.model.values import reveal
from tests.deploy.random_programs import RandomProgram, is_managed
from tests.support.cloud import Fault, uid_of
from tests.support.cloud_bench import Bench, changes, messages
from tests.support.cloud_checks import holds_object
from tests.support.cloud_program import PROVIDER, Out, Raise

# What a random request can rightly be refused for.
_REFUSALS = (
    "is protected",
    "leaves out",
    "leave it out",
    "needs it",
    "can't be rolled back",
    "matches no resource",
)


class Story:
    def __init__(self, folder, note):
        self.bench = Bench(folder)
        self.cloud = self.bench.cloud
        self.program = RandomProgram()
        self._note = note
        self._drifted = False

    def _edit(self, rng):
        before = self.program.script()
        for _ in range(rng.randint(2, 8) if before else 7):
            self.program.edit(rng)
        script = self.program.script()
        self.bench.declare(*script)
        self._note(f"declare {[each.name for each in script]}")
        for resource in script:
            if resource not in before:
                self._note(f"    { {name: value for name, value in vars(resource).items() if value} }")

    async def update(self, rng):
        self._edit(rng)
        await self._carry_out(rng, await self._plan())

    async def begin(self, rng):
        self._edit(rng)
        await self.bench.up()

    async def update_a_part(self, rng):
        self._edit(rng)
        whole = await self._plan()
        urns = sorted({step.urn for step in whole.changes if not step.urn.is_root})
        chosen = tuple(rng.sample(urns, rng.randint(0, min(len(urns), 3))))
        scope = rng.choice(
            [{"excludes": chosen}, {"targets": chosen, "target_dependents": rng.random() < 0.5}]
        )
        plan = await self._plan(**scope)
        if "excludes" in scope:
            assert not [step.urn for step in plan.changes if step.urn in chosen]
        elif chosen and not scope["target_dependents"]:
            named = {*chosen, *plan.request.replaces}
            touched = [
                step for step in plan.changes if step.record.is_physical and not step.record.pending_delete
            ]
            assert all(named & {step.urn, step.old and step.old.urn} or "*" in step.urn for step in touched)
        await self._carry_out(rng, plan)

    async def replace(self, rng):
        urns = [self.program.urn(key) for key in self.program.resources]
        await self._carry_out(rng, await self._plan(replaces=tuple(rng.sample(urns, min(len(urns), 2)))))

    async def destroy(self, rng):
        urns = [each.urn for each in self.bench.state.records]
        targets = tuple(rng.sample(urns, min(len(urns), rng.randint(0, 2))))
        await self._carry_out(
            rng, await self._plan(kind=Kind.DESTROY, targets=targets, target_dependents=True)
        )

    async def roll_back(self, rng):
        if updates := self.bench.stack.history():
            plan = await self.bench.attempt(
                kind=Kind.ROLLBACK, version=rng.choice(updates).version, refresh=True
            )
            self._note(f"roll back to {plan.request.version}: {changes(plan)} {messages(plan)}")
            await self._carry_out(rng, plan)

    async def drift(self, rng):
        if self.cloud.objects:
            found = rng.choice(list(self.cloud.objects.values()))
            self._note(f"drift of {found.id}")
            self.cloud.change(found, size=9) if rng.random() < 0.5 else self.cloud.vanish(found)
            self._drifted = True
        if rng.random() < 0.5:
            await self._carry_out(rng, await self._plan(kind=Kind.REFRESH))

    async def run_a_broken_program(self, rng):
        self._edit(rng)
        script = self.program.script()
        cut = rng.randint(0, len(script))
        self._note(f"it raises after {cut}, without a preview")
        self.bench.declare(*script[:cut], Raise())
        before = {uid_of(each) for each in self.bench.state.records if holds_object(each)}
        report = await self.bench.apply(Request(refresh=self._drifted))
        assert not report.update.succeeded
        if not any(each.step.delete_first for each in report.steps):
            assert before - self.cloud.vanished <= self.cloud.objects.keys()
        self.bench.declare(*script)
        await self._recover()

    async def _plan(self, **request):
        """Does what a refusal's hint says, where that is to accept a rename or to confirm a move."""
        request = {"refresh": self._drifted, "renames": (), "replaces": (), **request}
        while True:
            plan = await self.bench.attempt(**request)
            moves = [each.urn for each in plan.errors if "add --replace" in each.hint]
            if any("is pinned to" in each.message for each in plan.errors):
                moves += self._providers()
            hinted = {"renames": plan.renames if plan.errors else (), "replaces": moves}
            more = {name: tuple(dict.fromkeys((*request[name], *each))) for name, each in hinted.items()}
            if all(len(more[name]) == len(set(request[name])) for name in more):
                break
            request |= more
        self._note(
            f"plan { {name: each for name, each in request.items() if each} }: {changes(plan)} {messages(plan)}"
        )
        for error in plan.errors:
            is_expected = any(words in error.message for words in _REFUSALS) or self._in_the_way([error])
            assert is_expected or self._is_partial(plan), error
        return plan

    def _in_the_way(self, errors):
        """What is no longer declared, but still has a name that another resource moves to."""
        declared = set(map(self.program.urn, self.program.resources))
        return tuple(
            record.urn
            for error in errors
            for record in self.bench.state.records
            if record.urn not in declared and error.message.startswith(f"{record.id} already belongs to")
        )

    def _is_partial(self, plan):
        """Its scope can keep it from doing what the hint says, or from seeing what has drifted."""
        return plan.request.targets or plan.request.excludes

    def _providers(self):
        return [self.program.urn(each.key) for each in self.program.script() if each.type == PROVIDER]

    async def _carry_out(self, rng, plan):
        if plan.errors:
            return
        bench, cloud = self.bench, self.cloud
        cloud.delay = lambda: rng.choice([0, 0, 1, 3, 20])
        fate = rng.choice(["clean", "clean", "faults", "faults", "crash", "crash", "stop", "abandon"])
        moment = rng.randint(0, 8 + 3 * len(plan.changes))
        if fate != "clean":
            count = rng.randint(fate == "faults", 2)
            cloud.faults = {rng.randint(0, len(plan.changes)): rng.choice(list(Fault)) for _ in range(count)}
        self._note(f"{fate} at {moment}, {cloud.faults}")
        parallel = rng.choice([1, 2, 16])
        if fate == "crash":
            await bench.crash(moment, plan, parallel=parallel)
        else:
            stop = asyncio.Event()

            def interrupt(name):
                if bench.moments == moment and fate in ("stop", "abandon"):
                    stop.set() if fate == "stop" else applying.cancel()

            applying = asyncio.ensure_future(
                bench.apply(plan, stop=stop, parallel=parallel, on_moment=interrupt)
            )
            await asyncio.wait([applying])
            report = None if applying.cancelled() else applying.result()
            self._note(f"    {cloud.calls} {report and messages(report)}")
            if fate == "clean" and not (self._drifted and self._is_partial(plan)):
                assert report.update.succeeded or self._may_stop(plan, report), messages(report)
        cloud.faults = {}
        await self._recover()

    def _may_stop(self, plan, report):
        """What "may replace" is refused only once it is known to."""
        errors = [each.message for each in report.diagnostics if each.is_error]
        return any(step.uncertain for step in plan.steps) and all("is protected" in each for each in errors)

    async def _recover(self):
        recovery = await self.bench.stack.examine()
        if recovery.needed:
            self._note(f"recover {[(e.action, e.record.urn.name, e.finding) for e in recovery.interrupted]}")
            by_mark = {each.mark: each.id for each in self.cloud.objects.values()}
            unknown = (each for each in recovery.interrupted if each.finding is Finding.UNKNOWN)
            ids = {each.key: by_mark.get(each.record.outputs.get("mark"), "") for each in unknown}
            assert not await self.bench.recover({key: Choice(bool(id_), id_) for key, id_ in ids.items()})
        self._note(f"    state {self.bench.names()}")

    async def end(self):
        """After one clean update the world equals the program, and the next plan is empty."""
        bench = self.bench
        await bench.stack.protect(None, False)
        plan = await self._plan()
        if holders := self._in_the_way(plan.errors):
            await bench.destroy(targets=holders, target_dependents=True)
            plan = await self._plan()
        assert not plan.errors, messages(plan)
        report = await bench.apply(plan)
        assert report.update.succeeded, messages(report)
        await bench.require_settled()

        state = bench.state
        assert {self.program.urn(key) for key in self.program.resources} == {
            each.urn for each in state.records if not each.urn.is_root and not each.urn.is_default_provider
        }
        assert not [each.urn for each in state.records if each.pending_delete or each.pending_replacement]
        for resource in filter(is_managed, self.program.script()):
            self._require_as_declared(resource, state)

    def _require_as_declared(self, resource, state):
        def object_of(key):
            return self.cloud.objects[state.find(self.program.urn(key)).outputs["uid"]]

        def value(given):
            return getattr(object_of(given.resource), given.key) if isinstance(given, Out) else reveal(given)

        found = object_of(resource.key)
        open_ = {*resource.options.get("ignore_changes", ()), "generated"}
        open_ |= set() if "name" in resource.inputs else {"name"}
        wanted = {name: value(given) for name, given in resource.inputs.items() if name not in open_}
        assert {name: each for name, each in found.inputs.items() if name not in open_} == wanted, resource
        provider = self.program.resources.get(resource.provider)
        assert found.region == (provider.inputs["region"] if provider else "east")
