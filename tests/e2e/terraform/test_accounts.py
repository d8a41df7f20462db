"""The real providers tell which account or cluster they reach, and the stack is pinned to it."""

import pytest

from engine.model.plan import Kind
from engine.state.backend import StoreStack
from tests.e2e.kubernetes.helpers import refusal, step_of
from tests.e2e.terraform.helpers import ON_MOTO, configure, write
from tests.support.projects import changes
from tests.support.terraform import offer

OURS, THEIRS = "123456789012", "222222222222"
TABLE = """
keyed = {"hash_key": "id", "attribute": {"name": "id", "type": "S"}, "billing_mode": "PAY_PER_REQUEST"}
tf("aws_dynamodb_table", "orders", name="orders", **keyed)
"""


@pytest.fixture
def switch_account(aws, home, monkeypatch):
    """Gives a function that puts credentials of another of moto's accounts into ~/.aws/credentials."""
    role = aws("sts").assume_role(RoleArn=f"arn:aws:iam::{THEIRS}:role/other", RoleSessionName="other")
    file = home / ".aws/credentials"
    file.parent.mkdir()
    text = "[default]\naws_access_key_id = {}\naws_secret_access_key = fake\n"
    file.write_text(text.format("fake"))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    return lambda: file.write_text(text.format(role["Credentials"]["AccessKeyId"]))


async def test_credentials_of_another_account_are_refused(shop, switch_account, monkeypatch):
    configure(shop, aws={"config": ON_MOTO})
    write(shop, TABLE)
    await shop.up()
    assert step_of(await shop.preview(kind=Kind.DESTROY), "orders").holds_data

    switch_account()

    said = await refusal(shop, kind=Kind.REFRESH)
    assert f"pinned to AWS account {OURS}" in said
    assert f"AWS account {THEIRS}" in said

    with monkeypatch.context() as unpinned:
        unpinned.setattr(StoreStack, "pins", lambda _: {})
        assert f"were found in AWS account {THEIRS}" in await refusal(shop, kind=Kind.REFRESH)

    await shop.stack.retarget(write=True)
    assert changes(await shop.preview(refresh=True)) == {"orders": "create"}


async def test_a_region_from_the_environment_is_pinned(shop, aws, monkeypatch):
    configure(shop, aws={"config": {key: each for key, each in ON_MOTO.items() if key != "region"}})
    write(shop, TABLE)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    await shop.up()

    said = shop.run("preview", status=1, env={"AWS_REGION": "eu-west-1"})

    assert f"pinned to AWS account {OURS} in us-east-1" in said.stdout + said.stderr


async def test_the_kubernetes_provider_is_pinned_to_its_cluster(shop, cluster):
    offer("kubernetes")
    configure(shop, kubernetes={"config": {"config_path": str(cluster.kubeconfig)}})
    write(
        shop,
        f'tf("kubernetes_config_map_v1", "a", metadata={{"name": "a", "namespace": "{cluster.namespace()}"}})',
    )

    await shop.up()

    assert [each.label.split()[0] for each in shop.stack.targets()] == ["cluster"]
