"""A provider's package on the real SDK, for a schema with every name that Python or the SDK has a use for."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from engine.project.generated import write_package
from engine.providers.terraform.schema import Block, SchemaField
from engine.providers.terraform.sdk.package import package_files

AWKWARD = ("lambda", "lambda_", "self", "opts", "resource_name", "urn", "get", "str", "list", "a-b", "3d")
INNER = Block(
    {name: SchemaField("string", required=name == "lambda", optional=name != "lambda") for name in AWKWARD}
)
THING = Block(
    {
        **{name: SchemaField("string", f'About {name}: """ \\N{{x}} "', optional=True) for name in AWKWARD},
        "id": SchemaField("string", required=True),
        "tags": SchemaField(["map", "string"], optional=True),
        "rule": SchemaField(["list", INNER.type], optional=True, inner=INNER, nesting="list", is_block=True),
    }
)
PROGRAM = """
import pulumi
import terraform_odd as odd

provider = odd.Provider("mine", lambda__="a", opts_="b")
thing = odd.Input(
    "thing",
    pulumi.ResourceOptions(provider=provider),
    id="own",
    lambda__="1",
    lambda_="2",
    self_="3",
    opts_="4",
    resource_name_="5",
    urn_="6",
    get_="7",
    str="8",
    a_b_="9",
    _3d_="10",
    tags={"urn_": "x", "urn": "y", "lambda__": "z"},
    rule={"lambda": "l", "a-b": "m", "urn": "n", "list": "o"},
)
read = thing.lambda__, thing.lambda_, thing.self_, thing.resource_name_, thing.urn_, thing.get_, thing.tags
pulumi.export("read", pulumi.Output.all(*read))
pulumi.export("urn", thing.urn)
odd.Provider_2("second", id="2")
odd.N3d("third", id="3")
odd.get_thing(id="a", opts_="b", self="c")
odd.get_thing_output(id="d")
"""


@pytest.fixture
def project(harness):
    schemas = SimpleNamespace(
        name="odd",
        provider=THING,
        resource_names=["odd_3d", "odd_input", "odd_provider"],
        data_source_names=["odd_thing", "odd_thing_output"],
        resource=lambda _: THING,
        data_source=lambda _: THING,
    )
    write_package(
        harness.folder / "terraform_odd", package_files(schemas, {"name": "odd", "source": "an/odd"})
    )
    harness.write("__main__.py", PROGRAM)
    return harness


def test_the_provider_gets_its_own_names(project):
    recorded = project.run(preview=False)

    tags = {"urn_": "x", "urn": "y", "lambda__": "z"}
    names = [name for name in AWKWARD if name != "list"]
    assert recorded.goals["thing"].inputs == {
        **{name: str(at) for at, name in enumerate(names, 1)},
        "id": "own",
        "tags": tags,
        "rule": {"lambda": "l", "a-b": "m", "urn": "n", "list": "o"},
    }
    assert recorded.exports["read"] == ["1", "2", "3", "5", "6", "7", tags]
    assert recorded.exports["urn"] == "urn:pulumi:dev::shop::terraform:odd:odd_input::thing"
    assert recorded.goals["mine"].inputs == {
        "name": "odd",
        "source": "an/odd",
        "config": {"lambda": "a", "opts": "b"},
    }
    assert recorded.goals["second"].type == "terraform:odd:odd_provider"
    assert [each[:2] for each in recorded.invokes] == [
        ("terraform:odd:odd_thing", {"id": "a", "opts": "b", "self": "c"}),
        ("terraform:odd:odd_thing_output", {"id": "d"}),
    ]


def test_the_stubs_agree(project):
    command = [sys.executable, "-m", "mypy", "--strict", "__main__.py"]

    done = subprocess.run(
        command, cwd=project.folder, capture_output=True, text=True, timeout=200, check=False
    )

    assert done.returncode == 0, done.stdout
