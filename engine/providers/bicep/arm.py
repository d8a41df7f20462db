"""The calls to Azure Resource Manager, through Azure's SDK. Bodies and results are JSON.

A write only starts the work. The caller then polls the stack, since the SDK's own pollers can't be stopped.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import orjson
from azure.core.exceptions import (
    AzureError,
    ClientAuthenticationError,
    HttpResponseError,
    ServiceRequestError,
)
from azure.core.rest import HttpRequest
from azure.identity import DefaultAzureCredential
from azure.mgmt.resource.deployments import DeploymentsMgmtClient
from azure.mgmt.resource.deploymentstacks import DeploymentStacksClient

from engine.model.errors import OutcomeUnknownError, StackdeckError
from engine.model.values import Props
from engine.providers.bicep.failures import explained
from engine.providers.bicep.stack import NoGroupError, StackAddress

T = TypeVar("T")

_RESOURCES_API = {"api-version": "2022-09-01"}
_SIGN_IN = "Run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."

# Without a handler, Python prints the client's warnings, which repeat its errors at length.
logging.getLogger("azure").addHandler(logging.NullHandler())


class _NotFoundError(StackdeckError):
    pass


class Arm:
    def __init__(self, subscription: str, endpoint: str) -> None:
        self._endpoint = endpoint
        options: dict[str, Any] = {
            "credential_scopes": [f"{endpoint}/.default"],
            "connection_timeout": 10,
            "read_timeout": 60,
            "retry_total": 3,
            "polling_interval": 2,
        }
        try:
            self._credential = DefaultAzureCredential()
        except ValueError as error:
            raise StackdeckError(f"can't sign in to Azure: {_first_line(error)}", hint=_SIGN_IN) from None
        self._stacks = DeploymentStacksClient(self._credential, subscription, endpoint, **options)
        self._deployments = DeploymentsMgmtClient(self._credential, subscription, endpoint, **options)

    def close(self) -> None:
        for each in self._stacks, self._deployments, self._credential:
            each.close()

    async def get(self, at: StackAddress) -> Props | None:
        try:
            return dict(await self._call(lambda: self._operation("get", at)(at.name).as_dict()))
        except (_NotFoundError, NoGroupError):
            return None

    async def others(self, at: StackAddress) -> list[Props]:
        """Return the other deployment stacks of the same scope."""
        found = await self._call(lambda: [each.as_dict() for each in self._operation("list", at)()])
        return [each for each in found if each["name"].lower() != at.name.lower()]

    async def deployed_template(self, at: StackAddress) -> Props:
        found = await self._call(lambda: self._operation("export_template", at)(at.name).as_dict())
        return dict(found["template"])

    async def what_if(self, at: StackAddress, template: Props, parameters: Props) -> Props:
        properties = {"mode": "Incremental", "template": template, "parameters": parameters}
        body, deployments = orjson.dumps(at.placed({"properties": properties})), self._deployments.deployments
        begin: Any = (
            deployments.begin_what_if if at.group else deployments.begin_what_if_at_subscription_scope
        )
        # A deployment's name is shorter than a stack's.
        poller = await self._call(lambda: begin(*at.scope, at.name[:64], body))
        while not poller.done():
            await self._call(lambda: poller.wait(0.2))
        result = await self._call(lambda: poller.result().as_dict())
        if result.get("error"):
            raise StackdeckError(explained(result["error"]))
        if "changes" not in (result.get("properties") or ()):
            raise StackdeckError("what-if gave no list of changes")
        return dict(result["properties"])

    async def start_deploying(self, at: StackAddress, stack: Props) -> None:
        begin, body = self._operation("begin_create_or_update", at), orjson.dumps(at.placed(stack))
        await self._call(lambda: begin(at.name, body, polling=False), writes=True)

    async def start_deleting(self, at: StackAddress) -> None:
        begin = self._operation("begin_delete", at)
        actions = {"unmanage_action_resources": "delete", "unmanage_action_resource_groups": "delete"}
        await self._call(
            lambda: begin(at.name, **actions, unmanage_action_management_groups="detach", polling=False),
            writes=True,
        )

    async def cancel(self, deployment_id: str) -> None:
        request = HttpRequest("POST", f"{deployment_id}/cancel", params=_RESOURCES_API)
        await self._call(lambda: self._stacks.send_request(request, retry_total=0, read_timeout=5))

    async def in_group(self, group_id: str) -> list[str]:
        """Return the ids of the resources in a resource group."""

        def listed() -> list[str]:
            ids, request = list[str](), HttpRequest("GET", f"{group_id}/resources", params=_RESOURCES_API)
            while True:
                (response := self._stacks.send_request(request)).raise_for_status()
                ids += [each["id"] for each in response.json()["value"]]
                if not (link := response.json().get("nextLink")):
                    return ids
                request = HttpRequest("GET", link)

        try:
            return await self._call(listed)
        except NoGroupError:
            return []

    def _operation(self, verb: str, at: StackAddress) -> Callable[..., Any]:
        scope = "resource_group" if at.group else "subscription"
        method = getattr(self._stacks.deployment_stacks, f"{verb}_at_{scope}")
        return lambda *arguments, **options: method(*at.scope, *arguments, **options)

    async def _call(self, work: Callable[[], T], *, writes: bool = False) -> T:
        try:
            return await asyncio.to_thread(work)
        except ClientAuthenticationError as error:
            raise StackdeckError(f"can't sign in to Azure: {_first_line(error)}", hint=_SIGN_IN) from None
        except HttpResponseError as error:
            raise _refusal(error, writes=writes) from None
        except AzureError as error:
            if writes and not isinstance(error, ServiceRequestError):
                raise OutcomeUnknownError(f"{self._endpoint} didn't answer: {_first_line(error)}") from None
            raise StackdeckError(f"can't reach {self._endpoint}: {_first_line(error)}") from None


def _refusal(error: HttpResponseError, *, writes: bool) -> StackdeckError:
    response: Any = error.response
    try:
        body = orjson.loads(response.text())
    except (AttributeError, ValueError, AzureError):
        body = None
    message, status = explained(body) or _first_line(error), error.status_code or 500
    if status == 404:
        is_group = error.error and error.error.code == "ResourceGroupNotFound"
        return NoGroupError(message) if is_group else _NotFoundError(message)
    return OutcomeUnknownError(message) if writes and status >= 500 else StackdeckError(message)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
