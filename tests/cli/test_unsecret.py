"""A stack output that is exported from `Output.unsecret`."""

import json

import pytest

from engine.model.plan import Kind
from engine.model.values import Secret

PASSWORD = "swordfish-42"
PROGRAM = """
password = pulumi.Config().require_secret("password")
shown = pulumi.Output.unsecret(password)
pulumi.ComponentResource("shop:index:Part", "part", {"text": shown}).register_outputs({"open": shown})
shown.apply(print)
pulumi.export("open", shown)
pulumi.export("copy", pulumi.Config().require("password"))
pulumi.export("url", shown.apply(lambda text: f"db://{text}"))
"""
HIDDEN = {"copy": "[secret]", "url": "[secret]"}


@pytest.fixture
def shop(offline_shop, planted, monkeypatch):
    # The password is meant to be in the clear, so the tests count where it is.
    monkeypatch.setattr(planted, "notice", lambda value: None)
    offline_shop.stack.set_config("password", PASSWORD, secret=True)
    offline_shop.write(PROGRAM)
    return offline_shop


def outputs(cli):
    return json.loads(cli("stack", "output", "--json").stdout)


async def test_only_that_output_is_plain_and_it_stays_so(shop):
    report = await shop.up()

    assert report.outputs == {"open": PASSWORD, "copy": Secret(PASSWORD), "url": Secret(f"db://{PASSWORD}")}
    assert [each.message for each in report.diagnostics] == ["[secret]"]
    await shop.up(kind=Kind.REFRESH)
    assert not (await shop.preview()).has_changes
    assert shop.stack.snapshot().outputs["open"] == PASSWORD


def test_a_stored_secret_is_revealed_and_hidden_again_by_a_visible_change(cli, shop):
    shop.edit('"open", shown', '"open", password')
    cli("up", "--yes")

    shop.write(PROGRAM)
    shown = cli("up", "--yes").stdout
    assert f"open [secret] → {PASSWORD}" in " ".join(shown.split()), shown
    assert outputs(cli) == HIDDEN | {"open": PASSWORD}
    assert cli("stack", "export").stdout.count(PASSWORD) == 1
    assert PASSWORD in cli("history", "2").stdout

    shop.edit('"open", shown', '"open", pulumi.Config().require("password")')
    cli("preview", "--expect-no-changes", status=1)
    cli("up", "--yes")
    assert PASSWORD not in cli("stack", "export").stdout

    cli("rollback", "2", "--yes")
    assert outputs(cli) == HIDDEN | {"open": PASSWORD}


def test_a_state_that_pulumi_wrote_has_no_change(cli, shop, backend):
    cli("up", "--yes")
    [path] = backend.glob(".pulumi/stacks/shop/dev.json")
    state = json.loads(path.read_text())
    del state["checkpoint"]["latest"]["resources"][0]["revealedOutputs"]
    path.write_text(json.dumps(state))

    assert outputs(cli)["open"] == "[secret]"
    cli("up", "--yes", "--expect-no-changes")
    assert outputs(cli)["open"] == PASSWORD


def test_another_stack_reads_it_as_plain(cli, shop):
    shop.write('pulumi.export("open", pulumi.Output.unsecret(pulumi.Config().require_secret("password")))')
    cli("up", "--yes")
    shop.write('pulumi.export("read", pulumi.StackReference("organization/shop/dev").get_output("open"))')

    cli("stack", "init", "reader")
    cli("up", "--yes")

    assert outputs(cli) == {"read": PASSWORD}
