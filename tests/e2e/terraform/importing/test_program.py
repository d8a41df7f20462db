"""The imported program plans no change, and keeps the references and the secrets."""

import asyncio
import json

import yaml

from engine.model.plan import Kind
from engine.model.values import reveal
from tests.e2e.terraform.importing.helpers import (
    NAMES,
    ODD,
    SITES,
    TOKEN,
    files_in,
    import_request,
    records,
    refusal,
)
from tests.support.projects import changes


async def test_the_first_preview_is_empty_and_no_secret_is_in_the_clear(shop, state, backend):
    before, outputs = state.read_bytes(), json.loads(state.read_text())["outputs"]

    done = await asyncio.to_thread(shop.run, "import", "--from-terraform", state.name, "--yes", "--diff")

    assert state.read_bytes() == before
    assert "terraform_data.mark is left out" in done.stderr
    imported = records(shop)
    assert sorted(imported) == sorted(NAMES)
    assert reveal(shop.stack.snapshot(reveal=True).outputs) == {
        name: each["value"] for name, each in outputs.items()
    }
    plan = await shop.preview()
    assert not plan.has_work
    assert not plan.diagnostics
    for step in (each for each in plan.steps if each.record.is_physical):
        for name in "inputs", "outputs", "dependencies", "property_dependencies", "parent", "provider":
            assert getattr(step.new, name) == getattr(step.old, name), (step.urn, name)
    assert not (await shop.preview(kind=Kind.REFRESH)).has_changes

    ours = [shop.folder / "__main__.py", shop.folder / "Pulumi.dev.yaml", *files_in(backend)]
    written = done.stdout + done.stderr + "".join(path.read_text() for path in ours)
    key = reveal(imported["key"].outputs["private_key_pem"]).splitlines()[1]
    assert [text for text in (TOKEN, outputs["password"]["value"], key, "admin") if text in written] == []
    assert reveal(shop.stack.get_config("random_password_db_keepers_token")) == TOKEN
    assert shop.stack.config()["terraform:tls"] == {"source": "hashicorp/tls", "version": "4.3.0"}
    assert imported[f"{SITES[1]}.tag"].inputs["keepers"] == {ODD: ODD}
    assert imported["port[1]"].provider.urn.name == "random.other"
    assert imported[f"{SITES[0]}.inner.name"].parent.name == f"{SITES[0]}.inner"


async def test_changes_flow_along_references_and_a_destroy_keeps_the_order(shop, state):
    await shop.up(**import_request(state))

    shop.edit('"ED25519"', '"ECDSA"')
    assert changes(await shop.preview()) == {"key": "replace", "site": "replace"}
    shop.edit('"ECDSA"', '"ED25519"')
    tag = records(shop)[f"{SITES[0]}.tag"].urn
    plan = await shop.preview(replaces=(records(shop)["name"].urn, tag))
    assert set(changes(plan)) == {"name", "site", tag.name, f"{SITES[0]}.inner.name"}
    plan = await shop.preview(replaces=(records(shop)["db"].urn,))
    assert [(step.urn.name, step.delete_first) for step in plan.changes] == [("db", False)]

    report = await shop.up(kind=Kind.DESTROY)
    order = [each.step.urn.name for each in report.steps]
    assert order.index("copy") < order.index('env["a_b"]') < order.index("db")
    assert list((shop.folder / "out").iterdir()) == []


async def test_an_alias_needs_its_settings_and_keeps_their_secrets(shop, state):
    document = json.loads(state.read_text())
    [key] = [each for each in document["resources"] if each["type"] == "tls_private_key"]
    key["provider"] += ".far"
    state.write_text(json.dumps(document | {"resources": [key], "outputs": {}}))

    assert "config set --path terraform:tls_far.config.NAME VALUE" in await refusal(shop, state)
    shop.stack.set_config("terraform:tls_far.config.proxy.url", "http://127.0.0.1:1", secret=True, path=True)
    await shop.up(**import_request(state))

    assert not (await shop.preview()).has_work
    assert b"127.0.0.1" not in shop.stack.export_state()
    assert "terraform:tls" not in yaml.safe_load((shop.folder / "Pulumi.dev.yaml").read_text())["config"]
