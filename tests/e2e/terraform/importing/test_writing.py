"""What an import writes into the project and the stack, and what it leaves alone."""

import asyncio

import pytest

from engine.model.errors import StalePlanError
from tests.e2e.terraform.importing.helpers import edit_instance, files_in, import_request, records, refusal
from tests.support.projects import changes


async def test_nothing_is_written_without_approval_or_once_the_file_has_changed(shop, small_state, backend):
    before = files_in(shop.folder, backend)

    shown = await asyncio.to_thread(
        shop.run, "import", "--from-terraform", small_state.name, "--preview-only"
    )
    await asyncio.to_thread(shop.run, "import", "--from-terraform", small_state.name, status=1)

    assert "2 to import" in shown.stdout
    assert "writes the program to __main__.py" in shown.stderr
    assert files_in(shop.folder, backend) == before
    plan = await shop.preview(**import_request(small_state))
    edit_instance(small_state, "random_pet", status="tainted")
    with pytest.raises(StalePlanError, match=r"terraform\.tfstate has changed"):
        await shop.stack.apply(plan)
    assert ((shop.folder / "__main__.py").read_text(), records(shop)) == ("", {})


async def test_what_the_user_has_written_stays(shop, small_state):
    own = 'import pulumi\npulumi.export("mine", 1)'
    (shop.folder / "__main__.py").write_text(own)
    (shop.folder / "from_terraform.py").write_text("notes = 1\n")
    shop.stack.set_config("random_password_db_keepers_token", "mine")
    await shop.up()

    assert "from_terraform.py exists already" in await refusal(shop, small_state)
    assert "__main__.py exists already" in await refusal(shop, small_state, out="__main__.py")
    assert "a module called random already" in await refusal(shop, small_state, out="random.py")
    await shop.up(**import_request(small_state, "older.py"))

    assert (shop.folder / "__main__.py").read_text() == f"{own}\n\nimport older\n"
    assert (shop.folder / "from_terraform.py").read_text() == "notes = 1\n"
    assert shop.stack.get_config("random_password_db_keepers_token") == "mine"
    assert not (await shop.preview()).has_work


async def test_importing_again_finishes_an_import_that_was_cut_short(shop, small_state):
    await shop.up(**import_request(small_state))
    await shop.stack.forget(records(shop)["name"].urn)
    before = files_in(shop.folder)

    assert changes(await shop.preview(**import_request(small_state))) == {"name": "import"}
    await shop.up(**import_request(small_state))

    assert files_in(shop.folder) == before
    assert not (await shop.preview()).has_work
    shop.edit("import pulumi", "import pulumi  # Edited.")
    assert "has been imported already" in await refusal(shop, small_state)
    await shop.up(replaces=(records(shop)["db"].urn,))
    assert "has a resource of this name already" in await refusal(shop, small_state)


async def test_a_program_that_cannot_be_written_leaves_the_state_without_its_resources(shop, small_state):
    plan = await shop.preview(**import_request(small_state, "older.py"))
    (shop.folder / "older.py").symlink_to(shop.folder / "Pulumi.yaml/nowhere")

    report = await shop.stack.apply(plan)

    assert not report.update.succeeded
    assert (records(shop), (shop.folder / "__main__.py").read_text()) == ({}, "")
    (shop.folder / "older.py").unlink()
    await shop.up(**import_request(small_state, "older.py"))
    assert not (await shop.preview()).has_work


async def test_settings_in_the_projects_file_are_not_hidden(shop, small_state):
    project = (
        "name: shop\nruntime: python\nconfig:\n  terraform:random:\n    value: {source: hashicorp/random}\n"
    )
    (shop.folder / "Pulumi.yaml").write_text(project)
    assert "Add `version: 3.9.0` to it" in await refusal(shop, small_state)

    shop.edit("}", ", version: 3.9.0}", "Pulumi.yaml")
    await shop.up(**import_request(small_state))

    assert "terraform:" not in (shop.folder / "Pulumi.dev.yaml").read_text()


async def test_an_object_that_the_stack_has_under_another_name_is_refused(shop, state):
    await shop.up(**import_request(state))
    await shop.stack.rename(records(shop)["copy"].urn, "twin")

    assert 'already belongs to local_file "twin"' in await refusal(shop, state)
