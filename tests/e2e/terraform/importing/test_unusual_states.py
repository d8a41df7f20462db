"""States that are old or encrypted, or whose objects are tainted, deposed or invalid."""

import asyncio

from tests.e2e.terraform.importing.helpers import edit_instance, import_request, records, refusal
from tests.support.projects import changes
from tests.support.tofu import Tofu


async def test_tainted_and_deposed_objects_go_with_the_first_update(shop, tmp_path):
    text = """
        resource "local_file" "note" {
          filename = "MARK"
          content  = "MARK"
          lifecycle { create_before_destroy = true }
          provisioner "local-exec" { command = "test MARK = old" }
        }
    """
    tofu = Tofu(shop.folder, tmp_path, ["local"])
    for mark, status in ("old", 0), ("new", 1):
        await asyncio.to_thread(tofu.apply, {"main.tf": text.replace("MARK", mark)}, status=status)

    plan = await shop.preview(**import_request(tofu.state))
    said = " ".join(each.message for each in plan.diagnostics)
    assert ("it is tainted" in said, "not yet deleted it" in said) == (True, True)
    assert (await shop.stack.apply(plan)).update.succeeded

    [deposed] = records(shop).keys() - {"note"}
    assert changes(await shop.preview()) == {"note": "replace", deposed: "delete"}
    assert (shop.folder / "old").exists()
    await shop.up()
    assert not (shop.folder / "old").exists()


async def test_a_state_of_an_older_terraform_and_provider_is_upgraded(shop, small_state):
    attributes = edit_instance(small_state, "random_password")["attributes"]
    older = {name: value for name, value in attributes.items() if name not in ("bcrypt_hash", "numeric")}
    edit_instance(small_state, "random_password", attributes=older, schema_version=0, sensitive_attributes=[])
    address = r"provider[\"registry.opentofu.org/hashicorp/random\"]"
    small_state.write_text(small_state.read_text().replace(address, "provider.random"))

    await shop.up(**import_request(small_state))

    outputs = records(shop)["db"].outputs
    assert (outputs["result"].value, outputs["numeric"]) == (attributes["result"], True)
    assert outputs["bcrypt_hash"].value.startswith("$2a$")
    assert not (await shop.preview()).has_work


async def test_each_object_that_its_provider_rejects_is_named(shop, small_state):
    edit_instance(small_state, "random_pet", schema_version=99)
    small_state.write_text(
        small_state.read_text().replace('"type": "random_password"', '"type": "random_pasword"')
    )

    said = await refusal(shop, small_state)

    assert 'random_pet "name": its state was written by a newer version' in said
    assert 'Did you mean "random_password"?' in said


def test_an_encrypted_state_is_refused_with_the_way_out(shop, tmp_path):
    text = """
        terraform {
          encryption {
            key_provider "pbkdf2" "key" { passphrase = "correct horse battery" }
            method "aes_gcm" "sealed" { keys = key_provider.pbkdf2.key }
            state { method = method.aes_gcm.sealed }
          }
        }
        resource "random_pet" "name" {}
    """
    tofu = Tofu(shop.folder, tmp_path, ["random"])
    tofu.apply({"main.tf": text})

    said = shop.run("import", "--from-terraform", "terraform.tfstate", "--yes", status=1).stderr

    assert "is encrypted" in said
    assert "tofu state pull" in said
    (shop.folder / "plain").write_text(tofu.run("state", "pull"))
    assert "1 to import" in shop.run("import", "--from-terraform", "plain", "--preview-only").stdout
