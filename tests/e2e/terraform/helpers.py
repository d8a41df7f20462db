"""Programs that use Terraform's providers as plain custom resources."""

import textwrap

import yaml

HELPERS = """
import pulumi
from pulumi import ResourceOptions as Options

def tf(type_, name_, options=None, outputs="", **inputs):
    token = f"terraform:{type_.partition('_')[0]}:{type_}"
    return pulumi.CustomResource(token, name_, dict.fromkeys(outputs.split()) | inputs, options)

def data(type_, options=None, **arguments):
    return pulumi.runtime.invoke(f"terraform:{type_.partition('_')[0]}:{type_}", arguments, options).value
"""

SIX = """
import json

bucket = tf("aws_s3_bucket", "files", outputs="arn", bucket="shop-files")
trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}
trusting = json.dumps({"Version": "2012-10-17", "Statement": [trust]})
role = tf("aws_iam_role", "web", name="web", assume_role_policy=trusting)
reading = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": pulumi.Output.concat(bucket.arn, "/*")}
policy = pulumi.Output.json_dumps({"Version": "2012-10-17", "Statement": [reading]})
tf("aws_iam_role_policy", "read", name="read", role=role.name, policy=policy)
profile = tf("aws_iam_instance_profile", "profile", name="web", role=role.name)
rules = [{"protocol": "tcp", "from_port": port, "to_port": port, "cidr_blocks": ["10.0.0.0/8"]} for port in (443, 80)]
group = tf("aws_security_group", "group", name="web", description="Web", ingress=rules)
named = {"name": "name", "values": ["al2023-ami-*x86_64"]}
image = data("aws_ami", most_recent=True, owners=["amazon"], filter=[named])
server = tf(
    "aws_instance",
    "server",
    outputs="private_ip",
    ami=image["id"],
    instance_type="t3.micro",
    iam_instance_profile=profile.name,
    vpc_security_group_ids=[group.id],
    tags={"Name": "MARK"},
)
pulumi.export("address", server.private_ip)
"""
# With an account id, the provider would ask for a bucket's tags at a host named after that.
ON_MOTO = {
    "region": "us-east-1",
    "s3_use_path_style": True,
    "skip_credentials_validation": True,
    "skip_requesting_account_id": True,
}


def write(shop, program: str) -> None:
    """The program may use what HELPERS defines. Its own first line is line 4."""
    (shop.folder / "helpers.py").write_text(HELPERS)
    shop.write("from helpers import *\n" + textwrap.dedent(program).lstrip("\n"))


def configure(shop, **providers: dict) -> None:
    config = {f"terraform:{name}": settings for name, settings in providers.items()}
    (shop.folder / "Pulumi.dev.yaml").write_text(yaml.safe_dump({"config": config}))
