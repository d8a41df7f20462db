"""Sakura Cloud's provider in its own fake mode, which keeps its objects in a file. Runs when it is on PATH."""

import json
import shutil

import pytest

from engine.model.plan import Kind
from engine.model.values import UNKNOWN
from tests.e2e.kubernetes.helpers import refusal, step_of
from tests.e2e.terraform.helpers import configure, write
from tests.support.projects import changes

PROGRAM = shutil.which("terraform-provider-sakuracloud")

pytestmark = pytest.mark.skipif(not PROGRAM, reason="terraform-provider-sakuracloud is not on PATH")

SERVER = """
image = data("sakuracloud_archive", os_type="ubuntu")
disk = tf("sakuracloud_disk", "disk", name="web", size=20, source_archive_id=image["id"])
server = tf(
    "sakuracloud_server",
    "server",
    outputs="ip_address",
    name="web",
    tags=["old"],
    disks=[disk.id],
    network_interface=[{"upstream": "shared"}],
    force_shutdown=True,
)
pulumi.export("disk", disk.id)
pulumi.export("address", server.ip_address)
"""


@pytest.fixture
def cloud(shop, tmp_path, monkeypatch):
    """Gives a function that lists the fake cloud's objects of one kind."""
    store, tools = tmp_path / "cloud.json", tmp_path / "tools"
    tools.mkdir()
    (tools / "terraform-provider-sakuracloud").symlink_to(PROGRAM)
    monkeypatch.setenv("STACKDECK_TOOLS", str(tools))
    monkeypatch.setenv("FAKE_MODE", "1")
    monkeypatch.setenv("FAKE_STORE_PATH", str(store))
    config = {"token": "fake", "secret": "fake", "zone": "is1a", "api_root_url": "http://127.0.0.1:1"}
    configure(shop, sakuracloud={"source": "sacloud/sakuracloud", "config": config})
    return lambda kind: [each for each in json.loads(store.read_text()) if each["ResourceType"] == kind]


async def test_a_disk_and_a_server_that_uses_its_id(shop, cloud):
    write(shop, SERVER)
    plan = await shop.preview()
    assert changes(plan) == {"disk": "create", "server": "create"}
    assert step_of(plan, "server").new.inputs["disks"] == [UNKNOWN]

    made = (await shop.stack.apply(plan)).outputs
    [server] = cloud("Server")
    assert [str(each["ID"]) for each in server["Disks"]] == [made["disk"]]
    assert made["address"] == server["Interfaces"][0]["IPAddress"]
    assert not (await shop.preview(refresh=True)).has_changes

    shop.edit('"old"', '"new"')
    assert changes(await shop.preview()) == {"server": "update"}
    await shop.up()
    assert [(each["ID"], each["Tags"]) for each in cloud("Server")] == [(server["ID"], ["new"])]

    shop.edit("size=20", "size=40")
    disk = step_of(await shop.preview(), "disk")
    assert (disk.op, disk.reasons) == ("replace", ("size",))

    shop.edit("size=40", 'size=20, plan="tape"')
    assert 'sakuracloud_disk "disk"' in (said := await refusal(shop))
    assert "plan: " in said

    await shop.up(kind=Kind.DESTROY)
    assert (cloud("Server"), cloud("Disk")) == ([], [])
