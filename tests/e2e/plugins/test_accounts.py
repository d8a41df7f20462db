"""The account of a plugin is pinned. The test plugin stands in for `aws`, and reads its identity from a file."""

import json

import pytest

from engine.model.errors import StackdeckError
from engine.model.plan import Kind
from tests.e2e.kubernetes.helpers import files_in, refusal, step_of
from tests.e2e.plugins.helpers import install_plugin
from tests.support.projects import changes

BUCKET = (
    'pulumi.CustomResource("aws:s3/bucket:Bucket", "files", {"name": "files", "wood": "oak"}, '
    'pulumi.ResourceOptions(version="1.0.0"))'
)


@pytest.fixture
def log_in(shop, plugin_files, home):
    install_plugin(home, "aws")
    (home / ".aws").mkdir()
    shop.write(BUCKET)

    def log_in(account, region="eu-west-1"):
        (home / ".aws/credentials").write_text(json.dumps({"accountId": account, "region": region}))

    return log_in


async def test_credentials_of_another_account_are_refused(shop, plugin_files, log_in):
    log_in("111111111111")
    await shop.up()
    destroy = await shop.preview(kind=Kind.DESTROY)
    assert step_of(destroy, "files").holds_data

    log_in("222222222222")

    for kind in Kind.UPDATE, Kind.REFRESH, Kind.DESTROY:
        said = await refusal(shop, kind=kind)
        assert "pinned to AWS account 111111111111 in eu-west-1" in said
        assert "AWS account 222222222222" in said
    with pytest.raises(StackdeckError, match="made for AWS account 111111111111"):
        await shop.stack.apply(destroy)
    assert list(plugin_files.boxes()) == ["files"]

    await shop.stack.retarget(write=True)
    assert changes(await shop.preview()) == {}


async def test_a_region_is_pinned_only_if_the_environment_chooses_it(shop, log_in):
    log_in("111111111111")
    await shop.up()

    log_in("111111111111", "us-east-2")
    assert "AWS account 111111111111 in us-east-2" in await refusal(shop)

    shop.stack.set_config("aws:region", "us-east-2")
    assert changes(await shop.preview()) == {}


async def test_a_later_preview_asks_nothing_about_what_has_not_changed(shop, plugin_files, log_in):
    log_in("111111111111")
    await shop.up()
    await shop.preview()
    plugin_files.calls()

    await shop.preview()

    assert plugin_files.calls() == []


async def test_a_plugin_that_cannot_tell_works_unpinned(shop, plugin_files, log_in):
    report = await shop.up()

    assert any("the AWS account is not checked" in each.message for each in report.diagnostics)
    assert (list(plugin_files.boxes()), shop.stack.targets()) == (["files"], [])


async def test_a_plugin_that_is_told_not_to_call_sts_is_not_asked(shop, plugin_files, log_in):
    shop.stack.set_config("aws:skipRequestingAccountId", "true")
    shop.stack.set_config("aws:skipCredentialsValidation", "true")

    await shop.up()

    assert "invoke" not in plugin_files.calls()


async def test_an_id_that_is_secret_is_pinned_without_being_stored(shop, log_in, backend):
    shop.stack.set_config("aws:allowedAccountIds", "111111111111", secret=True)
    log_in("111111111111")
    await shop.up()
    assert not any(b"111111111111" in data for _, data in files_in(backend).values())

    log_in("222222222222")

    assert "pinned to AWS account #" in await refusal(shop)
