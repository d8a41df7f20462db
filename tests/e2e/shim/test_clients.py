"""The Automation API's own clients, on the shim."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from engine.api.project import OpenProject
from engine.model.values import SECRET_SIGNATURE, SIGNATURE
from engine.state.backend import StoreBackend
from engine.state.transaction import locked
from tests.support import sdks
from tests.support.gitops import CLAIM

CLIENTS = Path(__file__).parent / "clients"


@pytest.fixture
def client(offline_shop, shim, tmp_path, monkeypatch):
    """Runs a script of `clients` in the shop's folder, and gives the JSON that it prints."""
    folder = offline_shop.folder
    shutil.copytree(CLIENTS, folder, dirs_exist_ok=True)
    sdks.use(sdks.node_environment(), monkeypatch)
    sdks.link_node_modules(folder)

    def run(script: str, *arguments: str, **environment: str):
        command = [sys.executable if script.endswith(".py") else "node", script, *arguments]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize("source", ["local", "inline"])
@pytest.mark.parametrize("script", ["life.py", "life.cjs"])
def test_a_client_takes_a_stack_through_its_life(shop, cluster, client, planted, script, source):
    if source == "local" and script == "life.py":
        (shop.folder / "__main__.py").write_text("from program import program\nprogram()\n")
    elif source == "local":
        (shop.folder / "Pulumi.yaml").write_text("name: shop\nruntime: nodejs\n")
        (shop.folder / "index.js").write_text('module.exports = require("./program.cjs");\n')

    seen = client(script, source, TOKEN=planted.new())

    planted.saw("what the client saw", json.dumps(seen))
    assert seen["preview"] == seen["up"] == {"create": 2}
    assert (seen["refresh"], seen["destroy"]) == ({"same": 2}, {"delete": 2})
    assert seen["steps"] == [["create", "kubernetes:core/v1:ConfigMap"], ["create", "pulumi:pulumi:Stack"]]
    assert seen["data"] == {"title": "a=b", "token": {SIGNATURE: SECRET_SIGNATURE, "ciphertext": "[secret]"}}
    assert (seen["id"], seen["isTokenSecret"], seen["hasToken"]) == (f"{shop.namespace}/page", True, True)
    assert (seen["kind"], seen["history"]) == (f"auto.{source}", [[1, "update", "first"]])
    assert "a warning" in seen["events"]
    # pulumi/actions posts stdout, and warns of anything on stderr.
    assert ("a warning" in seen["stdout"], seen["stderr"]) == (True, "")
    assert cluster.get(shop.path("configmaps", "page")) is None


@pytest.mark.parametrize(
    ("script", "crash"), [("errors.py", "InlineSourceRuntimeError"), ("errors.cjs", "CommandError")]
)
async def test_a_client_gets_typed_errors_and_a_crash_deletes_nothing(
    offline_shop, backend, client, script, crash
):
    offline_shop.write('pulumi.ComponentResource("shop:index:Part", "a")')
    await offline_shop.up()
    OpenProject(offline_shop.folder).create_stack("busy")

    async with locked(StoreBackend.open(backend.as_uri()).stack("shop", "busy")):
        seen = await asyncio.to_thread(client, script)

    assert {name: error[0] for name, error in seen.items()} == {
        "missing": "StackNotFoundError",
        "existing": "StackAlreadyExistsError",
        "locked": "ConcurrentUpdateError",
        "crash": crash,
    }
    assert "a mistake" in seen["crash"][1]
    assert [each.urn.name for each in offline_shop.stack.snapshot().records] == ["shop-dev", "a"]


async def test_a_client_loses_data_only_with_replace(shop, cluster, client):
    shop.write(CLAIM)
    await shop.up()

    seen = await asyncio.to_thread(client, "safety.py")

    assert "loses stored data" in seen["refusal"]
    assert seen["failed"] == ["kubernetes:core/v1:PersistentVolumeClaim"]
    assert seen["forced"] == {"replace": 1, "same": 1}
    assert sorted(seen["steps"]) == ["create-replacement", "delete-replaced", "replace", "same"]
    assert cluster.get(shop.path("persistentvolumeclaims", "second"))


async def test_an_inline_program_with_a_hook_is_refused_and_deletes_nothing(offline_shop, client):
    offline_shop.write('pulumi.ComponentResource("shop:index:Part", "a")')
    await offline_shop.up()

    assert "hooks are not supported in an inline program" in await asyncio.to_thread(client, "hooked.py")
    assert [each.urn.name for each in offline_shop.stack.snapshot().records] == ["shop-dev", "a"]
