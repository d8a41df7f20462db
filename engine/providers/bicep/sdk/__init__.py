"""Bicep files as resources. `stackdeck sdk add bicep` writes this package."""

import os
from collections.abc import Mapping
from typing import Any

import pulumi
from pulumi import Input, Output, ResourceOptions


class Provider(pulumi.ProviderResource):
    """A provider for another subscription or cloud than the stack's config names."""

    def __init__(
        self,
        resource_name: str,
        *,
        subscription_id: Input[str] | None = None,
        endpoint: Input[str] | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "bicep", resource_name, {"subscriptionId": subscription_id, "endpoint": endpoint}, opts
        )


class Deployment(pulumi.CustomResource):
    """A Bicep file, deployed as an Azure deployment stack.

    Give `resource_group`, or `location` for a file whose targetScope is the subscription. `parameters` take
    precedence over `parameters_file`, which is a .bicepparam or a JSON file. `name` is the deployment stack's.
    """

    outputs: Output[Mapping[str, Any]]
    """The file's outputs that are not secret."""

    def __init__(
        self,
        resource_name: str,
        *,
        file: str | os.PathLike[str],
        parameters: Input[Mapping[str, Any]] | None = None,
        parameters_file: str | os.PathLike[str] | None = None,
        resource_group: Input[str] | None = None,
        location: Input[str] | None = None,
        name: Input[str] | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        inputs = {
            "file": _relative(file),
            "parameters": parameters,
            "parametersFile": _relative(parameters_file) if parameters_file else None,
            "resourceGroup": resource_group,
            "location": location,
            "name": name,
        }
        outputs = {"outputs": None, "secretOutputs": None}
        super().__init__("bicep:index:Deployment", resource_name, inputs | outputs, opts)

    def output(self, name: str) -> Output[Any]:
        """One of the file's outputs, secret or not."""

        def among_secrets(found: Mapping[str, Any]) -> Any:
            if name not in found:
                raise pulumi.RunError(
                    f"the deployment has no output {name}, or Azure withholds it as @secure()"
                )
            return _restored(found[name])

        secrets: Output[Mapping[str, Any]] = self.__dict__["secretOutputs"]
        return self.outputs.apply(
            lambda found: _restored(found[name]) if name in found else secrets.apply(among_secrets)
        )


def _relative(path: str | os.PathLike[str]) -> str:
    """An absolute path would be a change in every other checkout."""
    return os.path.relpath(path) if os.fspath(path) else ""


def _restored(value: Any) -> Any:
    """Pulumi's SDK delivers 80 as 80.0, and ARM has only integers."""
    if isinstance(value, dict):
        return {key: _restored(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_restored(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
