"""The real AWS provider against moto."""

import json

import pytest

from engine.model.plan import ImportSpec, Kind
from engine.planning.data_loss import DataLossError
from tests.e2e.kubernetes.helpers import diff_text, step_of
from tests.e2e.terraform.helpers import ON_MOTO, SIX, configure, write
from tests.support.live_view import read_unwatched
from tests.support.projects import changes


def running_instances(aws) -> list[dict]:
    found = aws("ec2").describe_instances(Filters=[{"Name": "instance-state-name", "Values": ["running"]}])
    return [instance for each in found["Reservations"] for instance in each["Instances"]]


async def test_six_resources_through_their_whole_life(shop, aws):
    configure(shop, aws={"source": "hashicorp/aws", "version": "6.46.0", "config": ON_MOTO})
    write(shop, SIX)
    plan = await shop.preview()
    assert changes(plan) == dict.fromkeys(["files", "web", "read", "profile", "group", "server"], "create")
    assert aws("s3").list_buckets()["Buckets"] == []

    report = await shop.stack.apply(plan)
    assert report.update.succeeded, report.diagnostics
    [first] = running_instances(aws)
    assert report.outputs == {"address": first["PrivateIpAddress"]}
    policy = aws("iam").get_role_policy(RoleName="web", PolicyName="read")["PolicyDocument"]
    assert policy["Statement"][0]["Resource"] == "arn:aws:s3:::shop-files/*"
    shop.edit("(443, 80)", "(80, 443)")
    assert not (await shop.preview()).has_changes
    assert changes(await shop.preview(refresh=True)) == {}

    shop.edit("MARK", "front")
    shop.edit("(80, 443)", "(8080, 443)")
    assert changes(await shop.preview()) == {"group": "update", "server": "update"}
    await shop.up()
    assert [(each["InstanceId"], each["Tags"]) for each in running_instances(aws)] == [
        (first["InstanceId"], [{"Key": "Name", "Value": "front"}])
    ]

    shop.edit("shop-files", "shop-papers")
    plan = await shop.preview()
    assert (changes(plan), step_of(plan, "files").reasons) == (
        {"files": "replace", "read": "update"},
        ("bucket",),
    )
    with pytest.raises(DataLossError):
        await shop.stack.apply(plan)
    await shop.up(replaces=("**::files",))
    assert [each["Name"] for each in aws("s3").list_buckets()["Buckets"]] == ["shop-papers"]

    aws("ec2").create_tags(Resources=[first["InstanceId"]], Tags=[{"Key": "Name", "Value": "by hand"}])
    found = await read_unwatched(shop)
    drift = [(name, each.field, each.live) for name, live in found.items() for each in live.drift]
    assert (len(found), drift) == (6, [("server", "tags.Name", "by hand")])
    plan = await shop.preview(refresh=True)
    assert changes(plan) == {"server": "update"}
    assert "by hand → front" in diff_text(step_of(plan, "server"))
    await shop.stack.apply(plan)
    assert running_instances(aws)[0]["Tags"] == [{"Key": "Name", "Value": "front"}]

    aws("iam").create_role(
        RoleName="older", AssumeRolePolicyDocument=json.dumps(policy), Description="Made by hand"
    )
    plan = await shop.preview(
        kind=Kind.IMPORT, adopt=ImportSpec("terraform:aws:aws_iam_role", "older", "older")
    )
    await shop.stack.apply(plan)
    code = shop.stack.declaration(plan, step_of(plan, "older"))
    assert '"description": "Made by hand"' in code
    with (shop.folder / "__main__.py").open("a") as file:
        file.write(code.replace("protect=True", "protect=False"))
    assert not (await shop.preview()).has_changes
    await shop.up()

    await shop.up(kind=Kind.DESTROY)
    assert (
        running_instances(aws),
        aws("s3").list_buckets()["Buckets"],
        aws("iam").list_roles()["Roles"],
    ) == ([], [], [])


async def test_a_create_that_fails_halfway_keeps_its_id_and_is_replaced(shop, aws):
    configure(shop, aws={"config": ON_MOTO})
    rule = '{"protocol": "tcp", "from_port": 1, "to_port": 1, "security_groups": ["sg-0123456789abcdef0"]}'
    write(shop, f'tf("aws_security_group", "group", name="half", ingress=[{rule}])')
    assert not (await shop.stack.apply(await shop.preview())).update.succeeded
    [made] = aws("ec2").describe_security_groups(GroupNames=["half"])["SecurityGroups"]

    shop.edit(rule, "")
    step = step_of(await shop.preview(), "group")

    assert (step.old.id, step.op, step.reasons) == (made["GroupId"], "replace", ("its create failed",))
    await shop.up()


async def test_custom_timeouts_reach_the_provider(shop, aws):
    configure(shop, aws={"config": ON_MOTO})
    limits = 'Options(custom_timeouts=pulumi.CustomTimeouts(create="1m30s", update="1m"))'
    write(shop, f'tf("aws_security_group", "group", {limits})')

    plan = await shop.preview()

    assert step_of(plan, "group").record.outputs["timeouts"] == {"create": "90s", "delete": None}
    assert [each.message for each in plan.diagnostics if each.urn] == [
        "its type has no timeout for update, so that timeout is ignored"
    ]
