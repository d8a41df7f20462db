"""A program that passes through every shortcut. It uses only the SDK's public names."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, Optional, cast

import pulumi

REFUSED = "refused"
"""The name of the resource whose registration the sample's monitor answers with an error."""


# ruff: noqa: UP045 (generated packages write Optional)
@pulumi.input_type
class PortArgs:
    port_number: pulumi.Input[int] = pulumi.property("portNumber")
    host_name: Optional[pulumi.Input[str]] = pulumi.property("hostName", default=None)


@pulumi.input_type
class ServerArgs:
    open_ports: pulumi.Input[Sequence[pulumi.Input[PortArgs]]] = pulumi.property("openPorts")
    by_name: pulumi.Input[Mapping[str, pulumi.Input[PortArgs]]] = pulumi.property("byName")
    free_form: Any = pulumi.property("freeForm")
    not_returned: Optional[str] = pulumi.property("notReturned")
    only_returned: Optional[str] = pulumi.property("onlyReturned")


@pulumi.output_type
class Port:
    port_number: int = pulumi.property("portNumber")


class Server(pulumi.CustomResource):
    open_ports: pulumi.Output[Sequence[Port]] = pulumi.property("openPorts")
    free_form: pulumi.Output[Any] = pulumi.property("freeForm")
    not_returned: pulumi.Output[str] = pulumi.property("notReturned")
    only_returned: pulumi.Output[str] = pulumi.property("onlyReturned")

    def __init__(self, name: str, free_form: Any, **options: Any) -> None:
        port: Any = PortArgs
        inputs: Any = ServerArgs
        ports = (
            port(port_number=80),
            {"port_number": 81, "host_name": None},
            {"portNumber": 82, "other_key": 1},
        )
        by_name = {"web_port": {"port_number": 83}}
        given = inputs(
            open_ports=ports, by_name=by_name, free_form=free_form, not_returned="input", only_returned=None
        )
        super().__init__("sample:index:Server", name, given, pulumi.ResourceOptions(**options))


class Untyped(pulumi.CustomResource):
    def __init__(self, name: str, inputs: dict[str, Any], **options: Any) -> None:
        super().__init__("sample:index:Untyped", name, inputs, pulumi.ResourceOptions(**options))

    def translate_input_property(self, prop: str) -> str:
        return prop.upper()

    def translate_output_property(self, prop: str) -> str:
        return prop.lower()


def declare(seen: list[Any]) -> asyncio.Future[None]:
    """Declare the resources, and return the task that adds their outputs to `seen`. The last resource fails."""
    plain: Any = {"some_key": [1, 0.5, True, None, "é", "", [], {}, {"inner_key": 2**60}]}
    first = Server("first", plain, aliases=[pulumi.Alias(type_="sample:old:Server")])
    mixed = {
        "from_first": first.free_form["some_key"][0],
        "hidden": pulumi.Output.secret("hidden"),
        "plain": plain,
    }
    second = Untyped("second", mixed, parent=first, aliases=[pulumi.Alias(name="old")])

    async def look(output: pulumi.Output[Any]) -> None:
        value = await output.future()
        if isinstance(value, list):
            value = [(type(each).__name__, vars(each)) for each in value]
        urns = [await each.urn.future() for each in await output.resources()]
        seen.append([value, await output.is_known(), await output.is_secret(), sorted(map(str, urns))])

    async def finish() -> None:
        for output in first.open_ports, first.not_returned, first.only_returned, first.id:
            await look(output)
        for name in mixed:
            await look(getattr(second, name))
        await look(first.urn.apply(lambda _: vars(Untyped("in an apply", {"key": "value"}))["key"]))
        try:
            await look(vars(Untyped(REFUSED, {"key": "value"}))["key"])
        except Exception as error:
            seen.append(str(error))

    finishing = asyncio.ensure_future(finish())
    pulumi.Output.from_input(cast(Any, finishing))
    return finishing
