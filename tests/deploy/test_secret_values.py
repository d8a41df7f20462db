"""A known secret is secret wherever it turns up, with or without a mark."""

import base64
import itertools
import logging
import traceback

import pytest

from engine.model.errors import StackdeckError
from engine.model.goal import Goal
from engine.model.plan import Kind
from engine.model.recovery import Choice, Finding
from engine.model.values import Secret
from engine.secrets.provider import Vault
from tests.support.cloud import CloudProvider
from tests.support.cloud_bench import changes, messages, step_of
from tests.support.cloud_program import component, export, out, provider, thing


def b64(text):
    return base64.b64encode(text.encode()).decode()


async def test_secret_config_that_the_program_reads_as_plain_text_is_secret(bench, planted):
    bench.stack.set_config("pw", password := planted.new(), secret=True)
    url = f"db://app:{password}@host"
    plan = await bench.up(
        thing("db", url=url, basic=b64(f"app:{password}"), users={password: "admin"}, size="large"),
        component("group", args=["-p", password]),
        export(url=url, size="large"),
    )

    assert step_of(plan, "db").declared == {
        "url": Secret(url),
        "basic": Secret(b64(f"app:{password}")),
        "users": Secret({password: "admin"}),
        "size": "large",
    }
    assert plan.new_outputs == bench.state.outputs == {"url": Secret(url), "size": "large"}
    assert bench.object("db").inputs["url"] == url
    planted.saw("the plan", repr(plan) + bench.stack.dump_plan(plan).decode())
    planted.saw("the events", repr(bench.events))
    await bench.require_settled()


async def test_a_short_secret_is_found_as_a_whole_value_or_word(bench):
    bench.stack.set_config("pin", "731", secret=True)
    await bench.up(thing("db", whole="731", word="pin=731;", number=731, longer="17310", other=7310))

    inputs = bench.record("db").inputs
    assert {key for key, value in inputs.items() if isinstance(value, Secret)} == {"whole", "word", "number"}
    await bench.require_settled()


@pytest.mark.parametrize("first", ["plain", "marked"])
async def test_the_order_of_declarations_changes_neither_the_plan_nor_the_update(bench, planted, first):
    password = planted.new()

    def program(first):
        return [
            thing("plain", env=f"PW={password}", after=None if first == "plain" else "marked"),
            thing("marked", password=Secret(password), after=None if first == "marked" else "plain"),
        ]

    bench.declare(*program(first))
    plan = await bench.preview()
    bench.runner.script = program("marked" if first == "plain" else "plain")

    assert (await bench.preview()).id == plan.id
    assert (await bench.apply(plan)).update.succeeded
    for each in "plain", "marked":
        bench.runner.script = program(each)
        await bench.require_settled()


async def test_what_is_stored_in_the_clear_is_encrypted_without_touching_an_object(bench, cloud, planted):
    password = "stored-7f3a9c51"
    await bench.up(
        provider("p", note=password),
        component("group", note=password),
        thing("db", zone=password, provider="p", replace_on_changes=("zone",)),
        export(password=password),
    )
    bench.stack.set_config("pw", password, secret=True)
    planted.saw("a read", repr([bench.stack.snapshot(), bench.stack.report(1), bench.stack.export_state()]))

    plan = await bench.preview()
    assert (plan.has_changes, plan.has_work) == (False, True)
    planted.saw("the plan", repr(plan))
    await bench.apply(plan)

    assert cloud.calls == []
    assert bench.record("db").outputs["zone"] == bench.state.outputs["password"] == Secret(password)
    await bench.require_settled()


@pytest.mark.parametrize("command", ["refresh", "protect"])
async def test_a_write_that_runs_no_program_encrypts_it_too(bench, command):
    await bench.up(thing("db", note="swordfish"))
    bench.stack.set_config("pw", "swordfish", secret=True)
    if command == "refresh":
        await bench.up(kind=Kind.REFRESH)
    else:
        await bench.stack.protect(None, True)

    assert bench.record("db").inputs["note"] == Secret("swordfish")


async def test_a_value_that_was_marked_for_a_secret_which_is_gone_is_no_change(bench):
    await bench.up(thing("db", image="db-7f3a9c51"), thing("old", link=Secret("db-7f3a9c51")))

    await bench.up(thing("db", image="db-7f3a9c51"))

    await bench.require_settled()


async def test_a_new_mark_on_the_same_value_replaces_nothing(bench):
    await bench.up(thing("db", tier="web", replace_on_changes=("tier",)))

    plan = await bench.up(thing("db", tier=Secret("web"), replace_on_changes=("tier",)))

    assert changes(plan) == {"db": "update"}


async def test_a_mark_on_a_whole_spec_doesnt_hide_its_ordinary_values_elsewhere(bench, planted):
    password = planted.new()
    spec = {"containers": [{"name": "web", "image": "nginx:1.27.1", "port": 80, "value": password}]}
    await bench.up(
        thing("a", spec=Secret(spec), replicas=Secret(1), tier=Secret("web")),
        thing("b", image="nginx:1.27.1", tier="web", port=80, replicas=1, copied=password),
    )

    assert [key for key, each in bench.record("b").inputs.items() if isinstance(each, Secret)] == ["copied"]
    await bench.require_settled()


async def test_a_secret_output_of_another_stack_is_secret_here(bench):
    other = bench.backend.stack("shop", "base")
    await bench.up(export(code=Secret("abc")))
    stored = other.load(missing_ok=True)
    other.save(other.draft(stored, stored.checkpoint.with_snapshot(bench.state, Vault(bench.keys))))

    await bench.up(
        thing("ref", type="pulumi:pulumi:StackReference", read_id="base"),
        thing("db", note="code abc", after="ref"),
    )

    assert bench.record("db").inputs["note"] == Secret("code abc")


async def test_a_providers_credentials_are_secret_from_the_program_and_from_config(bench, planted):
    token, key = planted.new(), planted.new()
    planted.allow(bench.folder)
    bench.stack.set_config("cloud:secretKey", key)
    plan = await bench.up(
        provider("p", region="east", apiToken=token, credentials="./keys/ci.json"),
        thing("a", provider="p", header=f"Bearer {token}"),
        thing("b", link=out("a", "uid")),
    )

    assert bench.record("p").inputs == {
        "region": "east",
        "apiToken": Secret(token),
        "credentials": "./keys/ci.json",
    }
    planted.saw("the plan", bench.stack.dump_plan(plan))
    await bench.require_settled()


async def test_a_warm_preview_checks_no_unchanged_resource_again(bench, monkeypatch):
    bench.stack.set_config("pw", "hunter22", secret=True)
    inputs = {"name": "db", "url": "db://hunter22"}

    async def program(registrar, root):
        await registrar.register(Goal("cloud:index:Thing", "db", inputs=inputs, parent=root))

    monkeypatch.setattr(CloudProvider, "is_steady", lambda self, record: True)
    await bench.up(program)
    await bench.preview()
    monkeypatch.setattr(CloudProvider, "check", None)

    await bench.require_settled()


async def test_a_destroy_masks_the_configs_secrets_too(bench, planted, monkeypatch):
    await bench.up(thing("db"))
    bench.stack.set_config("pw", password := planted.new(), secret=True)

    async def delete(self, old, progress):
        raise StackdeckError(f"{password} is wrong")

    monkeypatch.setattr(CloudProvider, "delete", delete)

    assert "[secret] is wrong" in messages(await bench.apply(await bench.preview(kind=Kind.DESTROY)))


@pytest.mark.parametrize("kind", [StackdeckError, KeyError, lambda text: OSError(2, "missing", text)])
async def test_an_error_and_its_causes_are_masked_at_the_facade(bench, planted, monkeypatch, kind):
    password = planted.new()
    await bench.up(thing("db", password=Secret(password)))

    async def target(self):
        raise kind(f"bad {password}") from ValueError(password)

    monkeypatch.setattr(CloudProvider, "target", target)
    with pytest.raises(Exception, match=r"bad \[secret\]") as raised:
        await bench.stack.retarget(write=False)

    planted.saw("the traceback", "".join(traceback.format_exception(raised.value)))


async def test_the_debug_log_is_masked(bench, planted, monkeypatch, caplog):
    password = planted.new()

    async def check(self, urn, inputs, old_inputs, seed):
        logging.getLogger("library").warning("sending %s", password)
        raise ValueError(password)

    monkeypatch.setattr(CloudProvider, "check", check)
    bench.declare(thing("db", password=Secret(password)))
    with caplog.at_level(logging.DEBUG, "engine"):
        await bench.stack.preview()

    assert "sending [secret]" in caplog.text
    assert "ValueError: [secret]" in caplog.text


def break_read(monkeypatch, name, error):
    read = CloudProvider.read

    async def failing(self, record):
        if record.urn.name == name:
            raise error
        return await read(self, record)

    monkeypatch.setattr(CloudProvider, "read", failing)


async def test_a_failed_look_up_leaves_the_rest_of_a_recovery_alone(bench, planted, monkeypatch):
    password = planted.new()
    bench.declare(thing("web"), thing("db", password=Secret(password)))
    await bench.crash("after create db", await bench.preview())
    break_read(monkeypatch, "db", StackdeckError(f"login with {password} failed"))

    found = {each.record.urn.name: each for each in (await bench.stack.examine()).interrupted}
    assert (found["db"].finding, found["db"].problem) == (Finding.UNKNOWN, "login with [secret] failed")
    assert [each.record.urn.name for each in await bench.recover()] == ["db"]
    assert bench.names() == ["web"]

    bench.cloud.strangers.update(bench.cloud.objects)
    assert await bench.recover({found["db"].key: Choice(adopt=False)}) == ()
    assert not bench.state.pending


@pytest.mark.parametrize(("verb", "adopt"), list(itertools.product(["update", "delete"], [True, False])))
async def test_an_update_or_delete_that_cant_be_looked_up_is_the_users_choice(
    bench, monkeypatch, verb, adopt
):
    await bench.up(thing("db", size=1))
    bench.declare(*([thing("db", size=2)] if verb == "update" else []))
    await bench.crash(f"before {verb} db")
    break_read(monkeypatch, "db", RuntimeError("a bug in the provider"))

    [undecided] = await bench.recover()
    bench.cloud.strangers.update(bench.cloud.objects)
    assert await bench.recover({undecided.key: Choice(adopt)}) == ()

    bench.declare(thing("db", size=1))
    assert changes(await bench.preview()) == {"db": "update" if adopt else "create"}


async def test_a_provider_that_cant_be_reached_blocks_only_its_own_resources(bench, monkeypatch):
    bench.declare(provider("west", region="west"), thing("web"), thing("db", provider="west", after="web"))
    await bench.crash("after create db")
    target = CloudProvider.target

    async def unreachable(self):
        if self._region == "west":
            raise StackdeckError("no route")
        return await target(self)

    monkeypatch.setattr(CloudProvider, "target", unreachable)

    assert [each.problem for each in await bench.recover()] == ["no route"]
    assert bench.names() == ["web", "west"]
