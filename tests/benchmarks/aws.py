"""From a save to the repainted plan, for six resources of Terraform's AWS provider on moto."""

import os
from collections.abc import Iterator
from statistics import median
from unittest import mock

from tests.benchmarks.results import faster, timed
from tests.benchmarks.saves import editing
from tests.benchmarks.world import World, tofu_in
from tests.e2e.terraform.helpers import ON_MOTO, SIX, configure, write
from tests.support.terraform import moto, offer

# Every save looks the image up again, and moto takes about a millisecond for each one that matches.
ANY_IMAGE = "al2023-ami-*x86_64"
LOOKUPS = {
    "the `aws-python` template's image lookup": "al2023-ami-2023.*-x86_64",
    "a lookup that finds some 200 images": ANY_IMAGE,
}

# The same six, under other names.
TOFU_PROGRAM = """
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
provider "aws" {
  region                      = "us-east-1"
  s3_use_path_style           = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
resource "aws_s3_bucket" "files" { bucket = "tofu-files" }
resource "aws_iam_role" "web" {
  name = "tofu"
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
  name = "tofu"
  role = aws_iam_role.web.name
}
resource "aws_security_group" "group" {
  name        = "tofu"
  description = "Web"
  dynamic "ingress" {
    for_each = [443, 80]
    content {
      protocol    = "tcp"
      from_port   = ingress.value
      to_port     = ingress.value
      cidr_blocks = ["10.0.0.0/8"]
    }
  }
}
data "aws_ami" "image" {
  most_recent = true
  owners      = ["amazon"]
  filter {
    name   = "name"
    values = ["IMAGES"]
  }
}
resource "aws_instance" "server" {
  ami                    = data.aws_ami.image.id
  instance_type          = "t3.micro"
  iam_instance_profile   = aws_iam_instance_profile.profile.name
  vpc_security_group_ids = [aws_security_group.group.id]
  tags                   = { Name = "MARK" }
}
"""


def save_to_plan(world: World) -> Iterator[str]:
    world.fresh_cluster()
    offer("aws")
    for lookup, images in LOOKUPS.items():
        ours, theirs = _medians(world, images)
        work = f"Save to repainted plan, 6 AWS resources on Terraform's provider, with {lookup}"
        yield faster(work, ours, "`tofu plan -refresh=false`", theirs, 20)


def _medians(world: World, images: str) -> tuple[float, float]:
    assert ANY_IMAGE in SIX
    tofu_program = TOFU_PROGRAM.replace("IMAGES", images)
    with moto() as environment, mock.patch.dict(os.environ, environment):
        shop = world.shop("", on_cluster=False)
        configure(shop, aws={"config": ON_MOTO})
        write(shop, SIX.replace(ANY_IMAGE, images))
        shop.run("up", "--yes", "--skip-preview")
        folder, _ = world.place(on_cluster=False)
        (folder / "main.tf").write_text(tofu_program)
        tofu = tofu_in(folder, "aws")
        tofu("apply", "-auto-approve")

        def plan(word: str) -> None:
            (folder / "main.tf").write_text(tofu_program.replace("MARK", word))
            assert word in tofu("plan", "-refresh=false")

        ours, theirs = [], []
        with editing(shop) as (screen, save):
            save("warm")
            for word in (f"turn{turn}x" for turn in range(5)):
                screen.rest(2)
                ours.append(save(word))
                screen.rest(1)
                theirs.append(timed(lambda word=word: plan(word)))
    return median(ours), median(theirs)
