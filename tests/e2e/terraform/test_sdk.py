"""`sdk add`, with the schemas of real providers."""

import asyncio
import re
import subprocess
import sys

import pytest

from engine.api.project import OpenProject
from engine.model.plan import Request
from engine.model.values import Secret
from tests.e2e.terraform.helpers import ON_MOTO, SIX, configure, write
from tests.support.terraform import offer

TYPED = """
import terraform_local as local
import terraform_random as random
import terraform_tls as tls

far = tls.Provider("far", proxy={"from_env": False})
pet = random.Pet("pet", length=3, keepers={"lambda": "x"})
key = tls.PrivateKey("key", algorithm="ED25519", opts=pulumi.ResourceOptions(provider=far))
subject: tls.blocks.SelfSignedCertSubjectArgs = {"common_name": pet.id}
cert = tls.SelfSignedCert(
    "cert",
    private_key_pem=key.private_key_pem,
    allowed_uses=["server_auth"],
    validity_period_hours=100,
    subject=subject,
)
local.File("note", filename="note", content=local.get_file(filename="Pulumi.yaml").content)
pulumi.export("until", cert.validity_end_time)
"""
PLAIN = """
settings = {"source": "hashicorp/tls", "version": "4.3.0", "name": "tls", "config": {"proxy": {"from_env": False}}}
far = pulumi.ProviderResource("terraform", "far", settings)
pet = tf("random_pet", "pet", length=3, keepers={"lambda": "x"})
key = tf("tls_private_key", "key", Options(provider=far), "private_key_pem", algorithm="ED25519")
cert = tf(
    "tls_self_signed_cert",
    "cert",
    outputs="validity_end_time",
    private_key_pem=key.private_key_pem,
    allowed_uses=["server_auth"],
    validity_period_hours=100,
    subject=[{"common_name": pet.id}],
)
tf("local_file", "note", filename="note", content=data("local_file", filename="Pulumi.yaml")["content"])
pulumi.export("until", cert.validity_end_time)
"""
SIX_TYPED = """
import json
import terraform_aws as aws

bucket = aws.S3Bucket("files", bucket="shop-files")
trust = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}
role = aws.IamRole("web", name="web", assume_role_policy=json.dumps({"Version": "2012-10-17", "Statement": [trust]}))
reading = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": pulumi.Output.concat(bucket.arn, "/*")}
policy = pulumi.Output.json_dumps({"Version": "2012-10-17", "Statement": [reading]})
aws.IamRolePolicy("read", name="read", role=role.name, policy=policy)
profile = aws.IamInstanceProfile("profile", name="web", role=role.name)
group = aws.SecurityGroup(
    "group",
    name="web",
    description="Web",
    ingress=[{"protocol": "tcp", "from_port": at, "to_port": at, "cidr_blocks": ["10.0.0.0/8"]} for at in (443, 80)],
)
image = aws.get_ami(most_recent=True, owners=["amazon"], filter=[{"name": "name", "values": ["al2023-ami-*x86_64"]}])
server = aws.Instance(
    "server",
    ami=image.id,
    instance_type="t3.micro",
    iam_instance_profile=profile.name,
    vpc_security_group_ids=[group.id],
    tags={"Name": "MARK"},
)
pulumi.export("address", server.private_ip)
"""


async def add(shop, *names: str) -> None:
    for name in names:
        await OpenProject(shop.folder).add_sdk(name, None, "", "", lambda *_: None)


def write_typed(shop, program: str) -> None:
    """Its own first line is line 2."""
    (shop.folder / "__main__.py").write_text(f"import pulumi\n{program.lstrip()}")


def comparable(plan) -> tuple:
    fields = ("inputs", "outputs", "provider", "dependencies", "property_dependencies")
    steps = {step.urn: (step.op, *(getattr(step.new, name) for name in fields)) for step in plan.steps}
    return steps, plan.new_outputs


def mypy_errors(shop, *arguments: str) -> list[str]:
    command = [sys.executable, "-m", "mypy", "--strict", "--no-error-summary", *arguments]
    done = subprocess.run(command, cwd=shop.folder, capture_output=True, text=True, timeout=400, check=False)
    assert not done.stderr
    return [line for line in done.stdout.splitlines() if ": error:" in line]


async def test_a_program_on_the_package_has_the_plan_of_one_on_plain_resources(shop):
    await add(shop, "local", "random", "tls")
    write(shop, PLAIN)
    plain = await shop.preview()

    write_typed(shop, TYPED)
    typed = await shop.preview()

    assert comparable(typed) == comparable(plain)
    lines = {step.urn.name: str(step.location) for step in typed.steps}
    assert (lines["far"], lines["pet"]) == ("__main__.py:6", "__main__.py:7")
    assert re.fullmatch(r"\d{4}-.*", (await shop.up()).outputs["until"])
    write(shop, PLAIN)
    assert not (await shop.preview()).has_work


async def test_mypy_catches_a_wrong_attribute_or_type(shop):
    await add(shop, "local", "random", "tls", "helm")
    mistakes = {
        'random.Pet("a", lenght=3)': 'did you mean "length"',
        'random.Pet("b", length="three")': 'Argument "length"',
        'random.Pet("c", length=pet.id)': 'Argument "length"',
        'tls.PrivateKey("d")': 'Missing named argument "algorithm"',
        'tls.PrivateKey("e", algorithm="RSA", public_key_pem="")': "Unexpected keyword",
        "key.private_key": 'has no attribute "private_key"',
        'local.get_file(filename="f").size': 'has no attribute "size"',
        'wrong: tls.blocks.CertRequestSubjectArgs = {"name": "g"}': 'Extra key "name"',
        'tls.Provider("h", proxy={"from_env": 1})': "proxy",
        'helm.Release("i", name="i", chart="i", set=[{"value": "i"}])': "ReleaseSetArgs",
        "random.Cat": 'has no attribute "Cat"',
    }
    sound = f"{TYPED}import terraform_helm as helm\n"
    write_typed(shop, sound + "\n".join(mistakes))

    errors = await asyncio.to_thread(mypy_errors, shop, "__main__.py")

    first = len(sound.splitlines()) + 1
    assert [each.split(":")[:2] for each in errors] == [
        ["__main__.py", str(first + at)] for at in range(len(mistakes))
    ]
    assert [each for each, words in zip(errors, mistakes.values(), strict=True) if words not in each] == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('local.File("a", filename="a", contents="")', 'Did you mean "content"?'),
        ('local.get_file(filename="missing")', "no such file"),
        ("local.Fille", "Did you mean File?"),
    ],
)
async def test_a_mistake_is_reported_at_the_programs_line(shop, line, words):
    await add(shop, "local")
    write_typed(shop, f"import terraform_local as local\n{line}\n")

    [error] = (await shop.stack.preview(Request())).errors

    assert str(error.location) == "__main__.py:3"
    assert words in f"{error.message} {error.hint}"


async def test_data_sources_keep_secrets_and_wait_for_resources(shop):
    await add(shop, "local", "random")
    (shop.folder / "token").write_text("hunter2-token")
    program = """
import terraform_local as local
import terraform_random as random

note = local.File("note", filename="note", content="written")
pulumi.export("later", local.get_file_output(filename=note.filename).content)
pulumi.export("token", local.get_sensitive_file(filename="token").content)
pulumi.export("length", random.String.get("word", "abcde").length)
"""
    write_typed(shop, program)

    await shop.up()

    outputs = shop.stack.snapshot(reveal=True).outputs
    assert outputs == {"later": "written", "token": Secret("hunter2-token"), "length": 5}


def test_adding_again_replaces_only_what_was_generated(shop):
    folder = shop.folder / "terraform_mine"
    shop.run("sdk", "add", "mine", "--source", "hashicorp/random", "--version", "~> 3.0")
    assert shop.stack.config()["terraform:mine"] == {"source": "hashicorp/random", "version": "~> 3.0"}
    (folder / "extras.py").write_text("mine = 1\n")
    (folder / "_pet_types.pyi").write_text("edited")

    refused = shop.run("sdk", "add", "mine", status=1).stderr
    assert "_pet_types.pyi has been edited" in refused
    assert (folder / "_pet_types.pyi").read_text() == "edited"

    said = shop.run("sdk", "add", "mine", "--source", "hashicorp/local", "--force").stderr
    assert "config set --path terraform:mine.source hashicorp/local" in said
    assert shop.stack.config()["terraform:mine"]["source"] == "hashicorp/random"
    assert sorted(each.name for each in folder.glob("_[a-z]*.pyi")) == [
        *("_command_types.pyi", "_file_types.pyi", "_provider.pyi", "_sensitive_types.pyi")
    ]
    assert (folder / "extras.py").read_text() == "mine = 1\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["hashicorp/tls"], "can't be a provider's name"),
        (["tls", "--version", "new"], "is not a version constraint"),
        (["nothing"], "can't download the provider hashicorp/nothing"),
        (["random"], "terraform_random exists already"),
    ],
)
def test_what_cannot_be_added_changes_nothing(shop, arguments, words):
    (shop.folder / "terraform_random").mkdir()
    (shop.folder / "terraform_random/__init__.py").write_text("mine = 1\n")
    before = sorted(shop.folder.rglob("*"))

    assert words in shop.run("sdk", "add", *arguments, status=1).stderr
    assert sorted(shop.folder.rglob("*")) == before


async def test_aws_gives_the_same_plan_and_loads_only_what_is_used(shop, aws):
    configure(shop, aws={"config": ON_MOTO})
    await add(shop, "aws")
    write(shop, SIX)
    plain = await shop.preview()

    write_typed(shop, f"{SIX_TYPED}print(sum(name[0].isupper() for name in vars(aws)))")
    typed = await shop.preview()

    assert comparable(typed) == comparable(plain)
    assert sorted(path for path in typed.basis.sources if "terraform_aws" in path) == [
        *("terraform_aws/__init__.py", "terraform_aws/_index.txt")
    ]
    assert int(next(each.message for each in typed.diagnostics if each.severity == "info")) < 12
    assert await asyncio.to_thread(mypy_errors, shop, "__main__.py") == []


@pytest.mark.parametrize("name", ["azurerm", "google", "kubernetes"])
async def test_the_stubs_of_large_providers_are_sound(shop, name):
    offer(name)
    await add(shop, name)

    assert await asyncio.to_thread(mypy_errors, shop, f"terraform_{name}") == []
