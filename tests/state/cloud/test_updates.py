"""Updates under the service's lease, what a crash leaves there, and the history."""

import asyncio
import copy
import threading

import pytest

from engine.model.errors import LockedError, LockLostError, NeedsRecoveryError, StackdeckError, StalePlanError
from engine.model.plan import Kind, Request, Target
from engine.model.plugin import Extension
from engine.model.record import Record, Snapshot
from engine.model.recovery import Choice, Finding
from engine.model.urn import Urn
from engine.model.values import Secret
from engine.secrets.passphrase import Keyring
from engine.secrets.provider import Vault
from engine.state.checkpoint import Checkpoint
from engine.state.cloud.lease import UpdateRequest
from engine.state.cloud.pins import read_pins, with_pins
from engine.state.cloud.transaction import _CachingCodec
from engine.state.opening import open_backend
from tests.support.cloud import Fault, uid_of
from tests.support.cloud_bench import changes, messages
from tests.support.cloud_program import out, thing
from tests.support.pulumi_cloud import Refusal

NAME = "ada/shop/dev"
REQUEST = UpdateRequest("update", "", {}, {})
CHAIN = thing("first"), thing("second", after_first=out("first", "uid"))


def pending(deployment):
    return [
        (each["type"], each["resource"]["urn"].rpartition("::")[2])
        for each in deployment.get("pending_operations", ())
    ]


async def held_at(team, stack, call, *script):
    plan, gate = await team.plan(stack, *script), team.cloud.hold(call)
    update = asyncio.create_task(stack.apply(plan))
    await gate.reached.wait()
    return update, gate


async def test_a_preview_writes_nothing(team, pulumi_cloud):
    stack = team.stack()
    pulumi_cloud.requests.clear()
    await team.plan(stack, thing("web", password=Secret("hunter-pass")))
    assert {method for method, _ in pulumi_cloud.requests} == {"GET"}


async def test_a_crash_at_any_moment_is_recovered_from_the_service_alone(team, pulumi_cloud):
    def replaced(zone):
        return thing("created-first", zone=zone), thing("deleted-first", name="fixed", zone=zone)

    await team.up(team.stack(), thing("kept", size=1), thing("gone"), *replaced("a"))
    remote, moments = pulumi_cloud.stacks[NAME], []

    def freeze(moment, verb, record):
        with pulumi_cloud.mutex:
            assert (verb[:-1] + "ing", record.urn.name) in pending(remote.deployment)
            moments.append((copy.deepcopy(remote.deployment), dict(team.cloud.objects)))

    script = thing("kept", size=2), thing("added", password=Secret("hunter-pass")), *CHAIN, *replaced("b")
    team.cloud.observe = freeze
    await team.up(team.stack(), *script)
    team.cloud.observe = lambda *_: None
    assert len(moments) == 18

    for remote.deployment, team.cloud.objects in moments:
        stack = team.stack()
        assert team.project().summaries()[0].interrupted
        with pytest.raises(NeedsRecoveryError):
            await stack.apply(Request())
        found = (await stack.examine()).interrupted
        choices = {each.key: Choice(adopt=True) for each in found if each.finding is Finding.EXISTS}
        assert await stack.recover(choices) == ()
        await team.up(stack, *script)
        recorded = [uid_of(each) for each in stack.snapshot(reveal=True).records if each.is_physical]
        assert sorted(recorded) == sorted(team.cloud.objects)


async def test_a_running_update_locks_the_stack_and_a_cancelled_one_stops_writing(team, pulumi_cloud):
    update, gate = await held_at(team, team.stack(), "create first", *CHAIN)
    colleague = team.stack()
    [holder] = colleague.holders()
    assert (holder.user, holder.tool, holder.dead) == ("ada", "stackdeck", False)
    for attempt in colleague.apply(Request()), colleague.recover({}), colleague.protect(None, True):
        with pytest.raises(LockedError):
            await attempt

    colleague.cancel()
    gate.opened.set()
    with pytest.raises(LockLostError):
        await update
    assert team.cloud.calls == ["create first"]
    assert pending(pulumi_cloud.stacks[NAME].deployment) == [("creating", "first")]


async def test_the_lease_is_renewed_while_a_step_runs(team, pulumi_cloud, monkeypatch):
    monkeypatch.setattr("engine.state.cloud.lease.RENEW_SECONDS", 0.01)
    update, gate = await held_at(team, team.stack(), "create first", *CHAIN)
    renewed = threading.Event()
    pulumi_cloud.before = lambda _, path: path.endswith("renew_lease") and renewed.set()
    assert await asyncio.to_thread(renewed.wait, 60)
    gate.opened.set()
    assert (await update).update.succeeded


async def test_an_outage_stops_the_update_and_recover_takes_over_its_lease(team, pulumi_cloud):
    stack = team.stack()
    update, gate = await held_at(team, stack, "create first", *CHAIN)

    def refuse(*_):
        raise Refusal(503, "Unavailable")

    pulumi_cloud.before = refuse
    gate.opened.set()
    with pytest.raises(StackdeckError, match="answered 503"):
        await update
    pulumi_cloud.before = lambda *_: None
    assert team.cloud.calls == ["create first"]
    assert (await stack.examine()).holder.dead
    assert await stack.recover({}) == ()
    assert changes(await team.plan(stack, *CHAIN))["second"] == "create"
    assert [(each.kind, each.succeeded) for each in stack.history()] == [("recover", True), ("update", False)]


async def test_a_holder_on_another_machine_is_never_taken_for_dead(team, pulumi_cloud):
    update, gate = await held_at(team, team.stack(), "create first", *CHAIN)
    environment = pulumi_cloud.stacks[NAME].running.request["metadata"]["environment"]
    environment["stackdeck.holder"] = "0 999999999 1.0 laptop another machine"
    with pytest.raises(LockedError, match="ada@laptop"):
        await team.stack().recover({})
    gate.opened.set()
    assert (await update).update.succeeded


def test_of_eight_racers_one_gets_the_lease(team, pulumi_cloud):
    team.stack()
    state = open_backend(pulumi_cloud.url).stack("shop", "dev")
    leases, expected, refused = [state.lock() for _ in range(8)], state.load().tag, []

    def race(lease):
        try:
            lease.start(REQUEST, expected)
        except LockedError:
            refused.append(lease)

    for lease in leases:
        lease.acquire()
    racers = [threading.Thread(target=race, args=[each]) for each in leases]
    for racer in racers:
        racer.start()
    for racer in racers:
        racer.join()
    for lease in leases:
        lease.release()
    assert (len(refused), len(pulumi_cloud.stacks[NAME].history), state.lock().holders()) == (7, 1, [])


async def test_an_update_that_ends_just_before_the_lease_is_not_overwritten(team, pulumi_cloud):
    stack = team.stack()
    await team.up(stack, thing("web", size=1))
    plan, remote = await team.plan(stack, thing("web", size=2)), pulumi_cloud.stacks[NAME]

    def overtake(method, path):
        if (method, path) == ("POST", f"/api/stacks/{NAME}/update"):
            remote.deployment["resources"][-1]["protect"] = True

    pulumi_cloud.before = overtake
    with pytest.raises(StalePlanError):
        await stack.apply(plan)
    assert (team.cloud.calls, remote.running) == (["create web"], None)
    assert remote.deployment["resources"][-1]["protect"]


async def test_a_stale_plan_adds_nothing_to_the_history(team):
    stack = team.stack()
    plan = await team.plan(stack, thing("web"))
    await team.up(team.stack(), thing("web"))
    with pytest.raises(StalePlanError):
        await stack.apply(plan)
    assert len(stack.history()) == 1


async def test_a_colleague_is_held_to_the_pinned_target(team, pulumi_cloud):
    stack = team.stack()
    stack.set_config("pulumi:tags.team", "web", path=True)
    await team.up(stack, thing("web", size=1))
    assert pulumi_cloud.stacks[NAME].tags["team"] == "web"
    team.cloud.region, team.runner.script = "west", [thing("web", size=2)]
    colleague = team.stack()
    assert "stack retarget" in messages(await colleague.preview())
    await colleague.retarget(write=True)
    assert "west" in team.stack().targets()[0].label


async def test_setting_a_tag_keeps_the_pins_and_they_are_not_listed(team):
    stack = team.stack()
    await team.up(stack, thing("web", size=1))
    pinned, before = stack.targets(), stack.tags()

    stack.set_tag("team", "web")

    assert pinned
    assert (team.stack().targets(), stack.tags()) == (pinned, {**before, "team": "web"})
    assert not [name for name in before if "pins" in name]
    with pytest.raises(StackdeckError, match="holds the stack's pins"):
        stack.set_tag("stackdeck:pins.0", None)


def test_many_pins_fit_in_tags():
    pins = {f"id{n}": Target(f"{hash(str(n))}", "a" * 64, f"cluster {n} é") for n in range(50)}
    tags = with_pins({"team": "web"}, pins)
    assert (read_pins(tags), max(map(len, tags.values()))) == (pins, 256)
    assert with_pins(tags, {}).keys() == {"team", "stackdeck:pins.0"}
    with pytest.raises(StackdeckError, match="damaged"):
        read_pins(tags | {"stackdeck:pins.0": "AAAA"})


async def test_the_history_has_every_write_and_a_rollback_reads_it(team, pulumi_cloud, monkeypatch):
    monkeypatch.setattr("engine.state.cloud.history.PAGE_SIZE", 2)
    stack = team.stack()
    stack.set_config("db.password", "hunter-config", secret=True, path=True)
    await team.up(stack, thing("web", size=1), message="First")
    assert (await team.up(stack, thing("web", size=2))).update.version == 2
    await stack.protect(None, False)
    team.cloud.fail("update web", Fault.REFUSED)
    await stack.apply(await team.plan(stack, thing("web", size=3)))
    await stack.apply(await stack.preview(Request(Kind.ROLLBACK, version=1)))

    updates = stack.history()
    assert [(each.version, each.kind, each.succeeded) for each in updates] == [
        (5, "rollback", True),
        (4, "update", False),
        (3, "state-edit", True),
        (2, "update", True),
        (1, "update", True),
    ]
    assert (updates[-1].message, updates[-1].user, updates[1].counts.get("update")) == ("First", "ada", None)
    assert (updates[3].counts["update"], updates[0].restored_version) == (1, 1)
    assert updates[2].config == updates[3].config != {}
    assert [(each.step.op, each.step.urn.name) for each in stack.report(2).steps] == [("update", "web")]
    assert [each.inputs["size"] for each in team.cloud.objects.values()] == [1]
    assert "the cloud refused" in str(pulumi_cloud.stacks[NAME].history[3].events)
    with pytest.raises(StackdeckError, match="no update 9"):
        stack.report(9)


def test_an_extension_is_in_every_checkpoint_of_an_update():
    vault = Vault(Keyring())
    record = Record(
        Urn.of("dev", "shop", "ext:index:Thing", "a"), extension=Extension("ext", "1.0.0", "eA==")
    )
    codec, checkpoint = _CachingCodec(vault), Checkpoint("dev")

    for _ in range(2):
        checkpoint = checkpoint.with_snapshot(Snapshot((record,)), vault, codec)

    assert checkpoint.snapshot(None).records[0].extension == record.extension
