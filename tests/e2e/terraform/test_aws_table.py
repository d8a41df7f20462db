"""Checks the table against the SDK's annotations and the schema of the pinned provider."""

import importlib
import importlib.metadata
import inspect
import sys
import typing
from collections.abc import Mapping, Sequence

import pulumi
import pytest

from engine.providers.base.call_context import CallContext, using_context
from engine.providers.external.environment import ProviderEnvironment
from engine.providers.terraform.aws import table
from engine.providers.terraform.aws.spelling import spelling_of
from engine.providers.terraform.manager import TerraformManager
from engine.providers.terraform.versions import Source
from tests.support.terraform import offer

pytestmark = pytest.mark.filterwarnings("ignore:.* has been deprecated")

# The SDK is younger than the provider. A program that uses one of these is refused.
NEWER = {
    "aws_route_table.routes[].odbNetworkArn",
    "aws_s3_bucket.serverSideEncryptionConfiguration.rule.blockedEncryptionTypes",
}
NEWER_GROUPS = ("aws.endpoints[].", "aws_vpc.ipv6CidrBlockAssociations[]")


def annotated(cls, prefix=""):
    """Each property at any depth, with `[]` after the name of a list of objects."""
    names = pulumi._types._py_properties(cls)
    for _, name, getter in names:
        hint = typing.get_type_hints(getter.fget, vars(sys.modules[cls.__module__]) | _modules_beside(cls))
        inner, holder = _objects_in(hint["return"])
        yield prefix + name + holder
        if inner and not inner.__name__.startswith("PolicyDocument"):
            yield from annotated(inner, f"{prefix}{name}{holder}.")


def _modules_beside(cls):
    package = cls.__module__.rpartition(".")[0]
    return {"outputs": importlib.import_module(f"{package}.outputs"), "Output": pulumi.Output, "T": object}


def _objects_in(hint):
    if inspect.isclass(hint) and (pulumi._types.is_input_type(hint) or pulumi._types.is_output_type(hint)):
        return hint, ""
    for inner, holder in map(_objects_in, typing.get_args(hint)):
        if inner:
            return inner, holder or {Sequence: "[]", Mapping: "{}"}.get(typing.get_origin(hint), "")
    return None, ""


def spelled(spelling, prefix=""):
    for each in spelling.properties:
        name = (
            prefix + each.name + ("" if each.is_single else {"list": "[]", "map": "{}", "": ""}[each.holder])
        )
        yield name
        if each.inner:
            yield from spelled(each.inner, f"{name}.")


def class_of(token):
    """Return the SDK class with all of a resource's properties, or a function's result class."""
    _, module, name = token.split(":")
    package = importlib.import_module(f"pulumi_aws.{module.partition('/')[0]}".removesuffix(".index"))
    home = sys.modules[getattr(package, name if name[0].isupper() else f"G{name[1:]}Result").__module__]
    return getattr(home, f"_{name}State" if name[0].isupper() else f"G{name[1:]}Result")


async def test_every_property_of_the_sdk_is_spelled_as_the_table_says(tmp_path):
    import pulumi_aws

    assert importlib.metadata.version("pulumi-aws") == table.SDK_VERSION
    offer("aws")
    manager = TerraformManager(ProviderEnvironment("shop", tmp_path, tmp_path, lambda: sys.executable))
    with using_context(CallContext()):
        schemas = await manager.schemas(
            await manager.binary(Source.parse("hashicorp/aws"), table.PROVIDER_VERSION)
        )
    await manager.close()
    pairs = [(table.PROVIDER, schemas.provider, pulumi_aws.ProviderArgs)]
    pairs += [
        (entry, schemas.resource(entry.terraform), class_of(token))
        for token, entry in table.RESOURCES.items()
    ]
    pairs += [
        (entry, schemas.data_source(entry.terraform), class_of(token))
        for token, entry in table.FUNCTIONS.items()
    ]

    unmatched = set()
    for entry, block, cls in pairs:
        ours, theirs = set(spelled(spelling_of(block, entry))), set(annotated(cls))
        unmatched |= {f"{entry.terraform}.{name}" for name in theirs - ours}

    assert {name for name in unmatched if not name.startswith(NEWER_GROUPS)} == NEWER
