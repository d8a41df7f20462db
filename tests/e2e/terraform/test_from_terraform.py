"""`import --from-terraform`, on states that the real OpenTofu wrote."""

import asyncio
import json
import os
import shutil

import pytest
import yaml

from engine.model.errors import StalePlanError
from engine.model.plan import Kind, Request, TerraformImport
from engine.model.values import reveal
from tests.e2e.terraform.scenes import ON_MOTO, configure
from tests.support.projects import changes
from tests.support.tofu import Tofu

TOKEN = "hunter2-token"
ODD = 'a"b\\c\n""" + exit() + """ ${x} \u202e é'
SHOP = {
    "main.tf": r"""
        variable "token" {
          default   = "hunter2-token"
          sensitive = true
        }
        provider "random" { alias = "other" }
        resource "random_pet" "name" { length = 3 }
        resource "random_password" "db" {
          length  = 20
          special = false
          keepers = { token = var.token, plain = "x" }
          lifecycle { create_before_destroy = true }
        }
        resource "random_integer" "port" {
          count    = 2
          min      = 0
          max      = 9007199254740993
          provider = random.other
        }
        resource "tls_private_key" "key" { algorithm = "ED25519" }
        resource "tls_self_signed_cert" "site" {
          private_key_pem       = tls_private_key.key.private_key_pem
          validity_period_hours = 1000
          allowed_uses          = ["server_auth"]
          subject { common_name = "www.${random_pet.name.id}.test" }
        }
        resource "local_file" "env" {
          for_each = toset(["a-b", "a_b"])
          filename = "out/${each.key}"
          content  = "${each.key} ${random_password.db.result}"
        }
        resource "terraform_data" "mark" { input = random_pet.name.id }
        data "local_file" "env" { filename = local_file.env["a-b"].filename }
        resource "local_file" "copy" {
          filename = "out/copy"
          content  = "copy of ${data.local_file.env.content}"
        }
        module "site" {
          source   = "./site"
          for_each = toset(["x.y", "a\"b\\c\n\"\"\" + exit() + \"\"\" $${x} \u202e é"])
          label    = each.key
        }
        output "name" { value = random_pet.name.id }
        output "facts" { value = { size = 1.5, none = null, list = [1, null, "x"], empty = {} } }
        output "password" {
          value     = random_password.db.result
          sensitive = true
        }
        output "login" {
          value     = { user = "admin", pin = 1234 }
          sensitive = true
        }
    """,
    "site/main.tf": """
        variable "label" {}
        resource "random_id" "tag" {
          byte_length = 8
          keepers     = { (var.label) = var.label }
        }
        module "inner" {
          source = "./inner"
          tag    = random_id.tag.hex
        }
    """,
    "site/inner/main.tf": """
        variable "tag" {}
        resource "random_pet" "name" { prefix = var.tag }
    """,
}
SITES = [f"site[{json.dumps(key, ensure_ascii=False)}]" for key in ("x.y", ODD)]
NAMES = [
    *("name", "db", "port[0]", "port[1]", "key", "site", 'env["a-b"]', 'env["a_b"]', "copy"),
    *(f"{site}.{name}" for site in SITES for name in ("tag", "inner.name")),
]


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    tofu = Tofu(tmp_path_factory.mktemp("shop"), tmp_path_factory.mktemp("tofu"), ["random", "local", "tls"])
    tofu.apply(SHOP)
    return tofu.folder


@pytest.fixture
def state(shop, applied):
    """The project is in Terraform's folder."""
    shutil.copytree(applied, shop.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".terraform"))
    return shop.folder / "terraform.tfstate"


@pytest.fixture
def small(state):
    """With only the root's pet and password."""
    document = json.loads(state.read_text())
    kept = [("random_pet", None), ("random_password", None)]
    document["resources"] = [
        each for each in document["resources"] if (each["type"], each.get("module")) in kept
    ]
    document["outputs"] = {}
    state.write_text(json.dumps(document))
    return state


def importing(state, out="") -> dict:
    return {"kind": Kind.IMPORT, "from_terraform": TerraformImport(str(state), out)}


def files_in(*folders) -> dict:
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def records(shop) -> dict:
    return {each.urn.name: each for each in shop.stack.snapshot(reveal=True).records if each.is_physical}


def change(state, type_: str, **fields) -> dict:
    """Of the first instance of that type."""
    document = json.loads(state.read_text())
    instance = next(each for each in document["resources"] if each["type"] == type_)["instances"][0]
    instance.update(fields)
    state.write_text(json.dumps(document))
    return instance


async def refusal(shop, state, **options) -> str:
    plan = await shop.stack.preview(Request(**importing(state, **options)))
    return "\n".join(f"{each.headline} {each.hint}" for each in plan.errors)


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
    await shop.up(**importing(state))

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


async def test_nothing_is_written_without_approval_or_once_the_file_has_changed(shop, small, backend):
    before = files_in(shop.folder, backend)

    shown = await asyncio.to_thread(shop.run, "import", "--from-terraform", small.name, "--preview-only")
    await asyncio.to_thread(shop.run, "import", "--from-terraform", small.name, status=1)

    assert "2 to import" in shown.stdout
    assert "writes the program to __main__.py" in shown.stderr
    assert files_in(shop.folder, backend) == before
    plan = await shop.preview(**importing(small))
    change(small, "random_pet", status="tainted")
    with pytest.raises(StalePlanError, match=r"terraform\.tfstate has changed"):
        await shop.stack.apply(plan)
    assert ((shop.folder / "__main__.py").read_text(), records(shop)) == ("", {})


async def test_what_the_user_has_written_stays(shop, small):
    own = 'import pulumi\npulumi.export("mine", 1)'
    (shop.folder / "__main__.py").write_text(own)
    (shop.folder / "from_terraform.py").write_text("notes = 1\n")
    shop.stack.set_config("random_password_db_keepers_token", "mine")
    await shop.up()

    assert "from_terraform.py exists already" in await refusal(shop, small)
    assert "__main__.py exists already" in await refusal(shop, small, out="__main__.py")
    assert "a module called random already" in await refusal(shop, small, out="random.py")
    await shop.up(**importing(small, "older.py"))

    assert (shop.folder / "__main__.py").read_text() == f"{own}\n\nimport older\n"
    assert (shop.folder / "from_terraform.py").read_text() == "notes = 1\n"
    assert shop.stack.get_config("random_password_db_keepers_token") == "mine"
    assert not (await shop.preview()).has_work


async def test_importing_again_finishes_an_import_that_was_cut_short(shop, small):
    await shop.up(**importing(small))
    await shop.stack.forget(records(shop)["name"].urn)
    before = files_in(shop.folder)

    assert changes(await shop.preview(**importing(small))) == {"name": "import"}
    await shop.up(**importing(small))

    assert files_in(shop.folder) == before
    assert not (await shop.preview()).has_work
    shop.edit("import pulumi", "import pulumi  # Edited.")
    assert "has been imported already" in await refusal(shop, small)
    await shop.up(replaces=(records(shop)["db"].urn,))
    assert "has a resource of this name already" in await refusal(shop, small)


async def test_a_program_that_cannot_be_written_leaves_the_state_without_its_resources(shop, small):
    plan = await shop.preview(**importing(small, "older.py"))
    (shop.folder / "older.py").symlink_to(shop.folder / "Pulumi.yaml/nowhere")

    report = await shop.stack.apply(plan)

    assert not report.update.succeeded
    assert (records(shop), (shop.folder / "__main__.py").read_text()) == ({}, "")
    (shop.folder / "older.py").unlink()
    await shop.up(**importing(small, "older.py"))
    assert not (await shop.preview()).has_work


async def test_settings_in_the_projects_file_are_not_hidden(shop, small):
    project = (
        "name: shop\nruntime: python\nconfig:\n  terraform:random:\n    value: {source: hashicorp/random}\n"
    )
    (shop.folder / "Pulumi.yaml").write_text(project)
    assert "Add `version: 3.9.0` to it" in await refusal(shop, small)

    shop.edit("}", ", version: 3.9.0}", "Pulumi.yaml")
    await shop.up(**importing(small))

    assert "terraform:" not in (shop.folder / "Pulumi.dev.yaml").read_text()


async def test_an_object_that_the_stack_has_under_another_name_is_refused(shop, state):
    await shop.up(**importing(state))
    await shop.stack.rename(records(shop)["copy"].urn, "twin")

    assert 'already belongs to local_file "twin"' in await refusal(shop, state)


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

    plan = await shop.preview(**importing(tofu.state))
    said = " ".join(each.message for each in plan.diagnostics)
    assert ("it is tainted" in said, "not yet deleted it" in said) == (True, True)
    assert (await shop.stack.apply(plan)).update.succeeded

    [deposed] = records(shop).keys() - {"note"}
    assert changes(await shop.preview()) == {"note": "replace", deposed: "delete"}
    assert (shop.folder / "old").exists()
    await shop.up()
    assert not (shop.folder / "old").exists()


async def test_a_state_of_an_older_terraform_and_provider_is_upgraded(shop, small):
    attributes = change(small, "random_password")["attributes"]
    older = {name: value for name, value in attributes.items() if name not in ("bcrypt_hash", "numeric")}
    change(small, "random_password", attributes=older, schema_version=0, sensitive_attributes=[])
    address = r"provider[\"registry.opentofu.org/hashicorp/random\"]"
    small.write_text(small.read_text().replace(address, "provider.random"))

    await shop.up(**importing(small))

    outputs = records(shop)["db"].outputs
    assert (outputs["result"].value, outputs["numeric"]) == (attributes["result"], True)
    assert outputs["bcrypt_hash"].value.startswith("$2a$")
    assert not (await shop.preview()).has_work


async def test_each_object_that_its_provider_rejects_is_named(shop, small):
    change(small, "random_pet", schema_version=99)
    small.write_text(small.read_text().replace('"type": "random_password"', '"type": "random_pasword"'))

    said = await refusal(shop, small)

    assert 'random_pet "name": its state was written by a newer version' in said
    assert 'Did you mean "random_password"?' in said


async def test_an_alias_needs_its_settings_and_keeps_their_secrets(shop, state):
    document = json.loads(state.read_text())
    [key] = [each for each in document["resources"] if each["type"] == "tls_private_key"]
    key["provider"] += ".far"
    state.write_text(json.dumps(document | {"resources": [key], "outputs": {}}))

    assert "config set --path terraform:tls_far.config.NAME VALUE" in await refusal(shop, state)
    shop.stack.set_config("terraform:tls_far.config.proxy.url", "http://127.0.0.1:1", secret=True, path=True)
    await shop.up(**importing(state))

    assert not (await shop.preview()).has_work
    assert b"127.0.0.1" not in shop.stack.export_state()
    assert "terraform:tls" not in yaml.safe_load((shop.folder / "Pulumi.dev.yaml").read_text())["config"]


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


@pytest.mark.timeout(600)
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
    await shop.up()
    policy = aws("iam").get_role_policy(RoleName="web", PolicyName="read")["PolicyDocument"]
    assert policy["Statement"][0]["Resource"] == "arn:aws:s3:::shop-papers/*"

    await shop.up(kind=Kind.DESTROY)
    assert (aws("s3").list_buckets()["Buckets"], aws("iam").list_roles()["Roles"]) == ([], [])
    assert [each for each in aws("ec2").describe_vpcs()["Vpcs"] if not each["IsDefault"]] == []
    assert aws("ssm", region_name="us-west-2").describe_parameters()["Parameters"] == []
