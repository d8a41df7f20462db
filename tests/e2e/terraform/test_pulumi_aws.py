"""Unmodified `pulumi_aws` programs on Terraform's provider, against moto."""

import json
from pathlib import Path

import pytest
import yaml

from engine.model.plan import ImportSpec, Kind
from engine.project import scaffold
from engine.providers.terraform.aws import table
from tests.e2e.kubernetes.helpers import diff_text, step_of
from tests.e2e.terraform.test_aws import running_instances
from tests.support.projects import changes

pytestmark = pytest.mark.timeout(900)

TEMPLATE = Path(scaffold.__file__).parent / "templates/aws-python/__main__.py"
SETTINGS = {
    "stackdeck:providers": {"aws": "terraform"},
    "aws:region": "us-east-1",
    "aws:s3UsePathStyle": "true",
    "aws:skipCredentialsValidation": True,
    "aws:skipRequestingAccountId": True,
}

# A change of STAGE changes each resource, in place or by replacing it.
EVERY_TYPE = """
import pulumi_aws as aws
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ed25519

STAGE = 0
def pick(*options): return options[STAGE]
tags = {"Stage_Name": pick("one", "two")}
def allowing(**more): return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **more}]}

bucket = aws.s3.Bucket("Files", force_destroy=pick(False, True))
aws.s3.BucketObjectv2("index.html", bucket=bucket.id, source=pulumi.FileAsset("page.html"))
aws.s3.BucketOwnershipControls(
    "owner", bucket=bucket.id, rule={"object_ownership": pick("BucketOwnerPreferred", "ObjectWriter")}
)
places = [bucket.arn, bucket.arn.apply("{}/*".format)]
aws.s3.BucketPolicy(
    "open", bucket=bucket.id, policy=allowing(Principal="*", Action="s3:*", Sid=pick("A", "B"), Resource=places)
)
aws.s3.BucketPublicAccessBlock("block", bucket=bucket.id, block_public_acls=pick(False, True))
encryption = {"apply_server_side_encryption_by_default": {"sse_algorithm": pick("AES256", "aws:kms")}}
aws.s3.BucketServerSideEncryptionConfiguration("encryption", bucket=bucket.id, rules=[encryption])
aws.s3.BucketVersioning(
    "versions", bucket=bucket.id, versioning_configuration={"status": pick("Enabled", "Suspended")}
)

service = {"type": "Service", "identifiers": ["ec2.amazonaws.com"]}
trust = aws.iam.get_policy_document(statements=[{"actions": ["sts:AssumeRole"], "principals": [service]}])
role = aws.iam.Role("role", assume_role_policy=trust.json, tags=tags)
aws.iam.RolePolicy("inline", role=role.id, policy=allowing(Action=pick("s3:Get*", "s3:Put*"), Resource="*"))
policy = aws.iam.Policy("policy", policy=allowing(Action="s3:*", Resource="*"), path=pick("/one/", "/two/"))
aws.iam.RolePolicyAttachment("attachment", role=role.name, policy_arn=policy.arn)
aws.iam.InstanceProfile("profile", role=role.name, tags=tags)
aws.iam.User("user", tags=tags)

zone = aws.get_availability_zones(state="available").names[0]
vpc = aws.ec2.Vpc("vpc", cidr_block="10.0.0.0/16", tags=tags)
subnet = aws.ec2.Subnet("subnet", vpc_id=vpc.id, cidr_block="10.0.1.0/24", availability_zone=zone, tags=tags)
gateway = aws.ec2.InternetGateway("gateway", vpc_id=vpc.id, tags=tags)
routes = [{"cidr_block": pick("0.0.0.0/0", "192.0.2.0/24"), "gateway_id": gateway.id}]
tables = [aws.ec2.RouteTable(name, vpc_id=vpc.id, routes=routes) for name in ("table", "other")]
aws.ec2.RouteTableAssociation("association", subnet_id=subnet.id, route_table_id=pick(*tables).id)
rule = {"protocol": "tcp", "from_port": 80, "to_port": pick(80, 81), "cidr_blocks": ["10.0.0.0/8"]}
aws.ec2.SecurityGroup("group", vpc_id=vpc.id, ingress=[rule])
key = ed25519.Ed25519PrivateKey.from_private_bytes(bytes([STAGE] * 32)).public_key()
aws.ec2.KeyPair("key", public_key=key.public_bytes(forms.Encoding.OpenSSH, forms.PublicFormat.OpenSSH).decode())
aws.ec2.Eip("address", domain="vpc", tags=tags)
image = aws.ec2.get_ami(most_recent=True, owners=["amazon"], filters=[{"name": "name", "values": ["al2023-*"]}])
strict = {"instance_type": "t3.micro", "metadata_options": {"http_tokens": "required"}}
server = aws.ec2.Instance("server", ami=image.id, subnet_id=subnet.id, tags=tags, **strict)

pulumi.export("tokens", server.metadata_options.http_tokens)
pulumi.export("found", [aws.get_region().region, aws.get_caller_identity().account_id, zone])
pulumi.export("default", aws.ec2.get_vpc(default=True).cidr_block)
"""


def configure(shop, **more):
    config = SETTINGS | {f"aws:{key}": value for key, value in more.items()}
    (shop.folder / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": config}))


async def assert_no_changes(shop):
    assert changes(await shop.preview()) == {}
    assert changes(await shop.preview(refresh=True)) == {}


async def test_each_type_of_the_table_through_its_life(shop, aws):
    configure(shop)
    shop.write(EVERY_TYPE)
    (shop.folder / "page.html").write_text("first")
    plan = await shop.preview()
    made = {each.urn.name: each.urn.type for each in plan.steps if each.record.is_physical}
    assert set(made.values()) == table.RESOURCES.keys()

    report = await shop.stack.apply(plan)
    assert report.update.succeeded, report.diagnostics
    assert report.outputs == {
        "tokens": "required",
        "found": ["us-east-1", "123456789012", "us-east-1a"],
        "default": "172.31.0.0/16",
    }
    await assert_no_changes(shop)

    shop.edit("STAGE = 0", "STAGE = 1")
    (shop.folder / "page.html").write_text("second")
    plan = await shop.preview()
    assert changes(plan) == dict.fromkeys(made, "update") | dict.fromkeys(
        ["policy", "attachment", "key"], "replace"
    )
    assert step_of(plan, "key").reasons == ("publicKey",)
    assert [step_of(plan, name).delete_first for name in ("policy", "attachment")] == [False, True]
    assert "Enabled → Suspended" in diff_text(step_of(plan, "versions"))
    assert (await shop.stack.apply(plan)).update.succeeded
    [bucket] = (each["Name"] for each in aws("s3").list_buckets()["Buckets"])
    assert bucket.startswith("files-")
    assert aws("s3").get_object(Bucket=bucket, Key="index.html")["Body"].read() == b"second"
    assert running_instances(aws)[0]["Tags"] == [{"Key": "Stage_Name", "Value": "two"}]
    await assert_no_changes(shop)

    await shop.up(kind=Kind.DESTROY)
    ec2, iam = aws("ec2"), aws("iam")
    assert [each["IsDefault"] for each in ec2.describe_vpcs()["Vpcs"]] == [True]
    left = aws("s3").list_buckets()["Buckets"], iam.list_roles()["Roles"], iam.list_users()["Users"]
    assert not any([*left, ec2.describe_key_pairs()["KeyPairs"], ec2.describe_addresses()["Addresses"]])


async def test_the_template_with_drift_and_an_import(shop, aws):
    configure(shop)
    (shop.folder / "__main__.py").write_text(TEMPLATE.read_text())
    await shop.up()
    # Not from the start, since moto drops the tags that a bucket is created with.
    configure(shop, defaultTags={"tags": {"team": "web"}})
    await shop.up()
    [server] = running_instances(aws)
    assert server["Tags"] == [{"Key": "team", "Value": "web"}]
    assert changes(await shop.preview()) == {}

    [role] = aws("iam").list_roles()["Roles"]
    aws("iam").update_role(RoleName=role["RoleName"], MaxSessionDuration=7200)
    plan = await shop.preview(refresh=True)
    [step] = (each for each in plan.steps if each.is_change and each.urn.kind == "Role")
    assert (step.op, step.changed) == ("update", (("maxSessionDuration",),))
    await shop.stack.apply(plan)
    assert aws("iam").list_roles()["Roles"][0]["MaxSessionDuration"] == 3600

    document = json.dumps(role["AssumeRolePolicyDocument"])
    aws("iam").create_role(RoleName="older", AssumeRolePolicyDocument=document, Tags=server["Tags"])
    plan = await shop.preview(kind=Kind.IMPORT, adopt=ImportSpec("aws:iam/role:Role", "older", "older"))
    await shop.stack.apply(plan)
    code = shop.stack.declaration(plan, step_of(plan, "older"))
    assert "older = aws.iam.Role(" in code
    with (shop.folder / "__main__.py").open("a") as file:
        file.write(code.replace("protect=True", "protect=False"))
    assert not (await shop.preview()).has_changes
    await shop.up()

    await shop.up(kind=Kind.DESTROY)
    assert (running_instances(aws), aws("iam").list_roles()["Roles"]) == ([], [])


REFUSED = {
    'aws.sqs.Queue("x")': "the type aws:sqs/queue:Queue can't run on Terraform's provider",
    "aws.get_partition()": "the function aws:index/getPartition:getPartition can't run",
    'aws.ec2.RouteTable("x", vpc_id="v", routes=[{"odb_network_arn": "a"}])': "routes[0].odbNetworkArn has no",
    'aws.iam.User("x" * 60)': "its generated name would be longer than 64 characters",
    'aws.iam.User("x", opts=pulumi.ResourceOptions(version="6.83.0"))': "only version 7 of the package aws",
    'aws.s3.BucketObjectv2("x", bucket="b", source=pulumi.FileArchive("."))': "source can't be an asset or an",
}


async def test_what_the_table_lacks_is_refused_by_name_in_the_preview(shop, aws):
    configure(shop)
    for declaration, words in REFUSED.items():
        shop.write(f"import pulumi_aws as aws\n{declaration}")
        plan = await shop.stack.preview()
        assert words in plan.errors[0].message


async def test_an_explicit_provider_has_its_own_settings(shop, aws):
    configure(shop)
    shop.write(
        """
        import pulumi_aws as aws
        west = aws.Provider("west", region="eu-west-1", default_tags={"tags": {"side": "west"}}, max_retries=2)
        vpc = aws.ec2.Vpc("vpc", cidr_block="10.9.0.0/16", opts=pulumi.ResourceOptions(provider=west))
        again = aws.ec2.Vpc.get("again", vpc.id, opts=pulumi.ResourceOptions(provider=west))
        pulumi.export("block", again.cidr_block)
        """
    )
    assert (await shop.up()).outputs == {"block": "10.9.0.0/16"}
    vpcs = aws("ec2", region_name="eu-west-1").describe_vpcs()["Vpcs"]
    assert [each["Tags"] for each in vpcs if not each["IsDefault"]] == [[{"Key": "side", "Value": "west"}]]
