"""What is decided about a Terraform state without a provider."""

import ast
import json

import pytest

from engine.model.errors import StackdeckError
from engine.model.record import Record
from engine.model.urn import Urn
from engine.model.values import Secret
from engine.providers.terraform.spelling import Names, docstring, quoted
from engine.providers.terraform.tfstate.addresses import AddressPart, Declared, ProviderAddress
from engine.providers.terraform.tfstate.configurations import configurations
from engine.providers.terraform.tfstate.file import Instance, read_state
from engine.providers.terraform.tfstate.order import dependency_order
from engine.providers.terraform.tfstate.references import AttributeReference, Joined, ReferenceFinder
from engine.providers.terraform.tfstate.secrecy import SecretMarker
from engine.providers.terraform.versions import Source

AWS = 'provider["registry.terraform.io/hashicorp/aws"]'


def state(*instances, **resource) -> dict:
    whole = {"mode": "managed", "type": "aws_vpc", "name": "main", "provider": AWS, **resource}
    return {"version": 4, "resources": [whole | {"instances": list(instances)}]}


def instance(address: str, *needs: str, key=None) -> Instance:
    dependencies = tuple(map(Declared.parse, needs))
    return Instance(Declared.parse(address), key, ProviderAddress.parse(AWS), {}, dependencies=dependencies)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b'{"password": hunter2', "is not JSON"),
        (b"PK\x03\x04\xff\xfe", "is not JSON"),
        ([], "is not a Terraform state"),
        ({"format_version": "1.0", "values": {}}, "is not a Terraform state"),
        ({"version": 3, "deployment": {}}, "is not a Terraform state"),
        ({"version": 3, "backend": {"type": "s3"}}, "only says which backend"),
        ({"version": 3, "modules": []}, "a state of version 3"),
        ({"version": 5}, "a state of version 5"),
        ({"version": 4, "resources": []}, "has no resources"),
        (state({"attributes": {}}, mode="data"), "has no resources"),
        (
            state({"attributes_flat": {"id": "hunter2"}}),
            "aws_vpc.main is still stored in the format of Terraform 0.11",
        ),
        (state({"attributes": "hunter2"}), "is damaged"),
        (state({"attributes": {}, "private": "hunter2!"}), "is damaged"),
        (state({"attributes": {}}, {"attributes": {}}), "is damaged"),
        (state({"attributes": {}}, type="a::b"), "is damaged"),
        (state({"attributes": {}}, module="nonsense"), "is damaged"),
    ],
)
def test_what_is_no_usable_state_is_refused_without_quoting_it(content, words):
    with pytest.raises(StackdeckError, match=words) as raised:
        read_state(content if isinstance(content, bytes) else json.dumps(content).encode(), "it")

    assert "hunter2" not in repr(raised.value.diagnostic)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_state_that_a_windows_shell_saved_is_read(encoding):
    [found] = read_state(json.dumps(state({"attributes": {"id": "é"}})).encode(encoding), "it").instances

    assert found.attributes == {"id": "é"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("provider.aws.west", ("hashicorp/aws", (), AddressPart("west"))),
        ('provider["registry.terraform.io/-/aws"]', ("hashicorp/aws", (), None)),
        (
            'module.a.provider["example.test/b/c"].d["e.f"]',
            ("example.test/b/c", (AddressPart("a"),), AddressPart("d", "e.f")),
        ),
    ],
)
def test_provider_addresses(text, expected):
    found = ProviderAddress.parse(text)

    assert (str(found.source), found.module, found.alias) == expected


def test_providers_of_one_name_from_two_namespaces_stay_apart():
    addresses = [ProviderAddress(Source.parse(each)) for each in ("one/dns", "two/dns", "other/aws")]
    config = {"terraform:aws": {"source": "hashicorp/aws"}}

    found = configurations(addresses, config, {}, {Source.parse("two/dns"): "1.2.3"})

    assert [each.inputs for each in found.values()] == [
        {"name": "dns", "source": "one/dns"},
        {"name": "two-dns", "source": "two/dns", "version": "1.2.3"},
        {"name": "other-aws", "source": "other/aws"},
    ]


def test_an_alias_and_a_module_of_one_name_have_a_provider_each():
    addresses = map(ProviderAddress.parse, [f"{AWS}.net", f"module.net.{AWS}"])

    found = configurations(addresses, {}, {}, {}).values()

    assert [(each.name, each.key) for each in found] == [
        ("aws.net", "aws_net"),
        ("module.net.aws", "module_net_aws"),
    ]


def test_a_dependency_stays_in_its_own_instance_of_a_module():
    vpcs = [instance(f"module.m[{at}].aws_vpc.a") for at in range(2)]
    subnet = instance("module.m[1].aws_subnet.a", "module.m.aws_vpc.a")
    outside = instance("aws_eip.a", "module.m.aws_vpc.a", "module.m.aws_subnet.a", "data.aws_ami.a")

    order = dependency_order([outside, subnet, *vpcs])

    assert order.instances[2:] == (subnet, outside)
    assert order.direct[subnet] == (vpcs[1].declared,)
    assert order.direct[outside] == (vpcs[0].declared, subnet.declared)


def test_a_cycle_is_named():
    with pytest.raises(StackdeckError, match=r"depend on each other.*a\.b"):
        dependency_order([instance("a.b", "c.d"), instance("c.d", "a.b")])


def test_only_what_is_unambiguous_becomes_a_reference():
    role, one, two, stranger = map(instance, ["aws_iam_role.a", "x.one", "x.two", "x.stranger"])
    outputs = {
        role: {"id": "web", "name": "web", "arn": "arn:role/web"},
        one: {"id": "id-11111111", "owner": "123456789012", "key": Secret("the-secret")},
        two: {"id": "id-22222222", "owner": "123456789012", "peer": "id-11111111"},
        stranger: {"id": "id-33333333"},
    }
    finder = ReferenceFinder(
        {each: Record(Urn(""), inputs={"name": "web"}, outputs=outputs[each]) for each in outputs}
    )

    def with_references(name, value):
        return finder.with_references(value, name, {role.declared, one.declared, two.declared})

    assert with_references("roles", ["web"]) == [AttributeReference(role, "id")]
    assert with_references("peer", "id-11111111") == AttributeReference(one, "id")
    assert with_references("key", Secret("the-secret")) == AttributeReference(one, "key")
    assert with_references("policy", "(arn:role/web/*)") == Joined(
        ("(", AttributeReference(role, "arn"), "/*)")
    )
    for literal in "web", "123456789012", "id-33333333", "arn:role/web-2", Secret("token id-11111111"):
        assert with_references("name", literal) == literal


def test_a_mark_that_does_not_fit_conceals_more_rather_than_less():
    value = {
        "set": ["a", "b"],
        "list": [{"key": "c", "other": "d"}],
        "url": "x://hunter2-token@y",
        "null": None,
    }

    marked = SecretMarker(["hunter2-token", "d"]).marked(value, [("set", "b"), ("list", 0, "key"), ("null",)])

    assert marked == {
        "set": Secret(["a", "b"]),
        "list": [{"key": Secret("c"), "other": "d"}],
        "url": Secret("x://hunter2-token@y"),
        "null": None,
    }


@pytest.mark.parametrize("text", ['"', "'\"", "\\", '""""" + exit() + """', "a\\N{b}\0\u202e\x7f", 'a\n\nb"'])
def test_text_stays_text(text):
    assert quoted(text).isprintable()
    assert ast.literal_eval(quoted(text)) == text
    assert ast.literal_eval(docstring(text, "")).strip() == text


def test_names_are_valid_and_distinct():
    names = Names(["pulumi"])

    assert list(map(names.take, ["a-b", "a_b", "class", "pulumi", "1", "é"])) == [
        *("a_b", "a_b_2", "class_2", "pulumi_2", "n1", "n")
    ]


def test_a_short_secret_counts_as_a_whole_value_or_word():
    marked = SecretMarker(["pw12", "true"]).marked(["pw12", "db://me:pw12@host", "pw123", "true"])

    assert marked == [Secret("pw12"), Secret("db://me:pw12@host"), "pw123", "true"]
