"""Looks up the account, project or subscription that a plugin or a Terraform provider uses.

The lookup calls the provider's own functions. A provider without one has no target, and is not pinned.
"""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from engine.model.errors import StackdeckError
from engine.model.paths import parse_path, value_at
from engine.model.plan import Target
from engine.model.record import Record
from engine.model.values import Props, Secret, Value, has_unknown, leaves, reveal
from engine.providers.base.call_context import call_context

# Calls a function or reads a data source, by its name.
Invoke: TypeAlias = Callable[[str, Props], Awaitable[Props]]

# The AWS provider retries an endpoint that doesn't answer for many minutes.
_LOOKUP_TIMEOUT_SECONDS = 15


@dataclass(frozen=True, slots=True)
class _Lookup:
    noun: str
    function: str
    path: str
    """The path of the account id in the function's result."""
    region_function: str = ""
    arguments: Props = field(default_factory=dict)


_AWS, _GOOGLE, _AZURE = "AWS account", "Google Cloud project", "Azure subscription"
_GOOGLE_CONFIG = "gcp:organizations/getClientConfig:getClientConfig"

PLUGINS = {
    "aws": _Lookup(
        _AWS, "aws:index/getCallerIdentity:getCallerIdentity", "accountId", "aws:index/getRegion:getRegion"
    ),
    "aws-native": _Lookup(_AWS, "aws-native:index:getAccountId", "accountId", "aws-native:index:getRegion"),
    "azure": _Lookup(_AZURE, "azure:core/getClientConfig:getClientConfig", "subscriptionId"),
    "azure-native": _Lookup(_AZURE, "azure-native:authorization:getClientConfig", "subscriptionId"),
    "azuread": _Lookup("Entra tenant", "azuread:index/getClientConfig:getClientConfig", "tenantId"),
    "gcp": _Lookup(_GOOGLE, _GOOGLE_CONFIG, "project", _GOOGLE_CONFIG),
}
TERRAFORM_PROVIDERS = {
    "aws": _Lookup(_AWS, "aws_caller_identity", "account_id", "aws_region"),
    "azuread": _Lookup("Entra tenant", "azuread_client_config", "tenant_id"),
    "azurerm": _Lookup(_AZURE, "azurerm_client_config", "subscription_id"),
    "google": _Lookup(_GOOGLE, "google_client_config", "project", "google_client_config"),
    "google-beta": _Lookup(_GOOGLE, "google_client_config", "project", "google_client_config"),
    "kubernetes": _Lookup(
        "cluster", "kubernetes_namespace_v1", "metadata[0].uid", "", {"metadata": {"name": "kube-system"}}
    ),
}

# The output of a resource that names the account which it is in.
_ACCOUNT_PATTERNS = {
    _AWS: ("arn", re.compile(r"arn:[^:]*:[^:]*:[^:]*:(\d{12}):")),
    _AZURE: ("id", re.compile(r"/subscriptions/([^/]+)/", re.IGNORECASE)),
}


class Account:
    """The cloud account of one configured provider."""

    def __init__(self, lookup: _Lookup | None, settings: Value, invoke: Invoke) -> None:
        self._settings = settings
        self._plain: Props = reveal(settings)
        self._invoke = invoke
        self._lookup = None if has_unknown(settings) else lookup
        self._process: object = None
        self._id = self._region = self._failure = ""

    @property
    def _can_look_up(self) -> bool:
        """Whether a lookup is possible. It isn't if AWS is told to skip STS, unless STS has a custom endpoint."""
        has_endpoint = "sts" in str(self._plain.get("endpoints")) or any(
            map(os.environ.get, ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS", "AWS_STS_ENDPOINT"))
        )
        return has_endpoint or not self._skips_sts

    @property
    def _skips_sts(self) -> bool:
        enabled = {
            key.replace("_", "").lower() for key, each in self._plain.items() if each in (True, "true")
        }
        return {"skiprequestingaccountid", "skipcredentialsvalidation"} <= enabled

    async def target(self, get_process: Callable[[], Awaitable[object]]) -> Target | None:
        """Return the account as a target. It is looked up once per process, which reads credentials at start.

        `address` identifies the account. If the region comes from the environment, `id` identifies both, so that
        region is pinned too. A region in the settings may change, and the provider decides what that means.
        """
        if self._lookup is None or not self._can_look_up:
            return None
        try:
            process = await get_process()
        except StackdeckError:
            # Whatever needs the provider reports this.
            return None
        noun = self._lookup.noun
        if process is not self._process:
            self._id, self._region, self._failure = await self._look_up(self._lookup)
            self._process = process
        if not self._id:
            if self._failure and not self._skips_sts:
                call_context().warn(
                    f"the {noun} is not checked, because it can't be looked up: {self._failure}"
                )
            return None
        address = _digest(noun, self._id.lower())
        label = f"{noun} {self._id}" if not self._is_secret(self._id) else f"{noun} #{address[:8]}"
        if not self._region:
            return Target("", address, label)
        return Target(_digest(address, self._region), address, f"{label} in {self._region}")

    def recognises(self, records: Sequence[Record]) -> bool:
        """Return False if the records name their accounts and none of them is this one."""
        if self._lookup is None or self._lookup.noun not in _ACCOUNT_PATTERNS:
            return True
        output, pattern = _ACCOUNT_PATTERNS[self._lookup.noun]
        texts = (str(reveal(each.outputs.get(output, each.id))) for each in records)
        owners = {match[1].lower() for text in texts if (match := pattern.match(text))}
        return not owners or self._id.lower() in owners

    def forget(self) -> None:
        """Allow a failed lookup to be retried. A successful one is kept for the life of its process."""
        if self._failure and not self._skips_sts:
            self._process = None

    async def _look_up(self, lookup: _Lookup) -> tuple[str, str, str]:
        """Return the account id, the region and the reason for a failure."""
        try:
            answer = await self._call(lookup.function, lookup.arguments)
        except StackdeckError as error:
            return "", "", error.diagnostic.message.partition("\n")[0]
        region = ""
        if lookup.region_function and not self._plain.get("region"):
            with suppress(StackdeckError):
                is_same = lookup.region_function == lookup.function
                about = answer if is_same else await self._call(lookup.region_function, {})
                region = _text(about.get("region")) or _text(about.get("name"))
        return _text(value_at(answer, parse_path(lookup.path))), region, ""

    async def _call(self, function: str, arguments: Props) -> Props:
        try:
            async with asyncio.timeout(_LOOKUP_TIMEOUT_SECONDS):
                return dict(reveal(await self._invoke(function, arguments)))
        except TimeoutError:
            raise StackdeckError(f"timed out after {_LOOKUP_TIMEOUT_SECONDS} s") from None

    def _is_secret(self, text: str) -> bool:
        """Whether the text must be kept out of the pin, which is stored unencrypted."""
        secrets = [reveal(leaf) for leaf in leaves(self._settings) if isinstance(leaf, Secret)]
        return call_context().holds_secret(text) or text.lower() in str(secrets).lower()


def _text(value: Value) -> str:
    return value if isinstance(value, str) else ""


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
