"""One stack in the stand-in for Pulumi Cloud, used in turn by the pulumi CLI and by Stackdeck."""

import json
import os

import pytest

from engine.api.project import OpenProject
from engine.model.errors import LockedError
from engine.model.plan import Kind, Request, Target
from engine.model.values import reveal
from engine.state.cloud.lease import UpdateRequest
from engine.state.opening import open_backend
from tests.support.peer import PEER, Pulumi
from tests.support.projects import Shop
from tests.support.pulumi_cloud import TOKEN, Refusal

pytestmark = PEER

PROGRAM = """import pulumi
pulumi.ComponentResource("shop:index:Group", "group")
pulumi.export("password", pulumi.Config().require_secret("password"))
pulumi.export("where", f"{pulumi.get_organization()}/{pulumi.get_stack()}")
"""


@pytest.fixture
async def shop(tmp_path, pulumi_cloud):
    shop = Shop(tmp_path / "shop")
    (shop.folder / "__main__.py").write_text(PROGRAM)
    yield shop
    await shop.close()


@pytest.fixture
def pulumi(shop, pulumi_cloud):
    def run(*arguments, **options):
        assert os.environ["PULUMI_BACKEND_URL"] == pulumi_cloud.url
        named = {"PULUMI_API": pulumi_cloud.url, "PULUMI_ACCESS_TOKEN": TOKEN}
        return Pulumi(shop.folder).run(*arguments, env=named, **options)

    return run


async def test_a_stacks_life_in_turns(shop, pulumi, pulumi_cloud, monkeypatch):
    pulumi("login", pulumi_cloud.url)
    pulumi("stack", "init", "acme/dev")
    pulumi("config", "set", "--secret", "password", "hunter2")
    pulumi("up", "--yes", "--skip-preview", "-m", "theirs")

    # From here on, Stackdeck has only Pulumi's login and Pulumi's selection.
    monkeypatch.delenv("PULUMI_ACCESS_TOKEN")
    project = OpenProject(shop.folder)
    project.ensure_stack("dev")
    stack = project.open()
    try:
        assert (stack.name, (await stack.preview()).has_work) == ("acme/dev", False)
        assert reveal(stack.snapshot(reveal=True).outputs) == {"password": "hunter2", "where": "acme/dev"}
        stack.set_config("password", "hunter3", secret=True)
        assert (await stack.apply(await stack.preview(), message="ours")).update.succeeded
        state, pins = (
            open_backend(pulumi_cloud.url).stack("shop", "acme/dev"),
            {"1": Target("2", "3", "east")},
        )
        state.save_pins(pins)

        pulumi("preview", "--expect-no-changes")
        assert state.pins() == pins
        assert json.loads(pulumi("stack", "output", "--show-secrets", "--json"))["password"] == "hunter3"
        theirs = json.loads(pulumi("stack", "history", "--show-secrets", "--json"))
        assert [(each["message"], each["config"]["shop:password"]["value"]) for each in theirs] == [
            ("ours", "hunter3"),
            ("theirs", "hunter2"),
        ]
        assert [(each.message, each.counts) for each in stack.history()] == [
            (each["message"], each["resourceChanges"]) for each in theirs
        ]

        (shop.folder / "stack.json").write_bytes(stack.export_state())
        pulumi("stack", "import", "--file", "stack.json")
        assert (await stack.apply(await stack.preview(Request(Kind.DESTROY)))).update.version == 4
    finally:
        await stack.close()
    pulumi("stack", "rm", "--yes")
    assert [each["name"] for each in json.loads(pulumi("stack", "ls", "--json"))] == ["dev"]


async def test_each_tool_respects_the_others_lease(shop, pulumi, pulumi_cloud):
    OpenProject(shop.folder).create_stack("dev")
    state = open_backend(pulumi_cloud.url).stack("shop", "dev")
    lease = state.lock()
    lease.start(UpdateRequest("update", "", {}, {}), state.load().tag)
    assert "Another update is currently in progress" in pulumi(
        "refresh", "--yes", "--skip-preview", "-s", "dev", fails=True
    )
    pulumi("cancel", "--yes", "-s", "dev")
    lease.release()

    def refuse_end(_, path):
        if path.endswith("/complete"):
            raise Refusal(400, "Not now")

    pulumi_cloud.before = refuse_end
    pulumi("refresh", "--yes", "--skip-preview", "-s", "dev", fails=True)
    with pytest.raises(LockedError, match=r"locked by ada \(pulumi\)"):
        await shop.stack.recover({})
    shop.stack.cancel()
    assert shop.stack.holders() == []
