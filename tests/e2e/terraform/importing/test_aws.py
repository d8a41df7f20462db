"""A state of AWS's provider, on moto."""

import asyncio
import os

from engine.model.plan import Kind
from tests.e2e.terraform.importing.scenes import (
    TOKEN,
    change,
    importing,
    records,
    refusal,
)
from tests.e2e.terraform.scenes import ON_MOTO, configure
from tests.support.projects import changes
from tests.support.tofu import Tofu

AWS = """
    provider "aws" {
      region                      = "us-east-1"
      s3_use_path_style           = true
      skip_credentials_validation = true
      skip_requesting_account_id  = true
    }
    provider "aws" {
      alias  = "west"
      region = "us-west-2"
    }
    resource "aws_s3_bucket" "files" { bucket = "shop-files" }
    resource "aws_iam_role" "web" {
      name = "web"
      assume_role_policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
      })
    }
    resource "aws_iam_role_policy" "read" {
      name = "read"
      role = aws_iam_role.web.name
      policy = jsonencode({
        Version   = "2012-10-17"
        Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "${aws_s3_bucket.files.arn}/*" }]
      })
    }
    resource "aws_iam_instance_profile" "profile" {
      name = "web"
      role = aws_iam_role.web.name
    }
    resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
    resource "aws_subnet" "private" {
      count      = 2
      vpc_id     = aws_vpc.main.id
      cidr_block = "10.0.${count.index}.0/24"
    }
    resource "aws_security_group" "group" {
      name_prefix = "web"
      vpc_id      = aws_vpc.main.id
      ingress {
        protocol    = "tcp"
        from_port   = 443
        to_port     = 443
        cidr_blocks = ["10.0.0.0/8"]
      }
    }
    data "aws_ami" "linux" {
      most_recent = true
      owners      = ["amazon"]
      filter {
        name   = "name"
        values = ["al2023-ami-*x86_64"]
      }
    }
    resource "aws_instance" "server" {
      ami                    = data.aws_ami.linux.id
      instance_type          = "t3.micro"
      subnet_id              = aws_subnet.private[1].id
      iam_instance_profile   = aws_iam_instance_profile.profile.name
      vpc_security_group_ids = [aws_security_group.group.id]
      tags                   = { Name = "front" }
    }
    resource "aws_ssm_parameter" "token" {
      provider = aws.west
      name     = "/shop/token"
      type     = "SecureString"
      value    = "hunter2-token"
    }
    output "address" { value = aws_instance.server.private_ip }
"""


async def test_aws(shop, aws, tmp_path):
    tofu = Tofu(
        shop.folder, tmp_path, ["aws"], {name: os.environ[name] for name in os.environ if "AWS_" in name}
    )
    await asyncio.to_thread(tofu.apply, {"main.tf": AWS})
    # This release of OpenTofu stores no identities. Terraform 1.12 does, in this form.
    identity = {"account_id": "123456789012", "name": "/shop/token", "region": "us-west-2"}
    change(tofu.state, "aws_ssm_parameter", identity=identity, identity_schema_version=0)
    configure(shop, aws_west={"config": {"region": "us-west-2"}})
    assert "config set --path terraform:aws.config.NAME" in await refusal(shop, tofu.state)
    configure(shop, aws={"config": ON_MOTO}, aws_west={"config": {"region": "us-west-2"}})

    await shop.up(**importing(tofu.state))

    plan = await shop.preview()
    assert (plan.has_work, plan.diagnostics) == (False, ())
    assert not (await shop.preview(refresh=True)).has_changes
    imported, program = records(shop), (shop.folder / "__main__.py").read_text()
    assert TOKEN not in program
    assert '"name_prefix": "web"' in program
    assert 'pulumi.export("address", aws_instance_server.private_ip)' in program
    assert {"private", "identity"} <= imported["token"].outputs["__terraform"].keys()
    assert set(imported["profile"].property_dependencies) == {"role"}
    assert imported["server"].property_dependencies["subnet_id"] == (imported["private[1]"].urn,)

    shop.edit('"shop-files"', '"shop-papers"')
    shop.edit('"front"', '"back"')
    assert changes(await shop.preview()) == {"files": "replace", "read": "update", "server": "update"}
    await shop.up(replaces=("**::files",))
    policy = aws("iam").get_role_policy(RoleName="web", PolicyName="read")["PolicyDocument"]
    assert policy["Statement"][0]["Resource"] == "arn:aws:s3:::shop-papers/*"

    await shop.up(kind=Kind.DESTROY)
    assert (aws("s3").list_buckets()["Buckets"], aws("iam").list_roles()["Roles"]) == ([], [])
    assert [each for each in aws("ec2").describe_vpcs()["Vpcs"] if not each["IsDefault"]] == []
    assert aws("ssm", region_name="us-west-2").describe_parameters()["Parameters"] == []
