"""The settings of the provider: which subscription it reaches, and through which endpoint."""

import hashlib
import os
import re
from dataclasses import dataclass
from typing import Self

from engine.model.errors import StackdeckError
from engine.model.plan import Target
from engine.model.plugin import settings_of
from engine.model.spelling import did_you_mean
from engine.model.values import Props, has_secret, has_unknown, reveal

_NAMES = ("subscriptionId", "endpoint")
_VARIABLES = ("AZURE_SUBSCRIPTION_ID", "ARM_SUBSCRIPTION_ID")
_PUBLIC_CLOUD = "https://management.azure.com"


@dataclass(frozen=True, slots=True)
class Settings:
    subscription: str
    endpoint: str
    is_secret: bool

    @classmethod
    def of(cls, config: Props) -> Self | None:
        """Return None while a value is unknown."""
        given = {key: each for key, each in reveal(settings_of(config)).items() if key != "version" and each}
        if unknown := given.keys() - _NAMES:
            name = min(unknown)
            raise StackdeckError(f"bicep has no setting {name}", hint=did_you_mean(name, _NAMES))
        if has_unknown(given):
            return None
        subscription = given.get("subscriptionId") or next(filter(None, map(os.environ.get, _VARIABLES)), "")
        subscription, endpoint = str(subscription).strip().lower(), str(given.get("endpoint", _PUBLIC_CLOUD))
        if not re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", subscription):
            raise StackdeckError(
                "the Azure subscription's id is not a GUID"
                if subscription
                else "no Azure subscription is set",
                hint=f"Run `stackdeck config set bicep:subscriptionId ID`, or set {_VARIABLES[0]}.",
            )
        if not re.fullmatch(r"https://[\w.-]+(:\d{1,5})?/?", endpoint):
            raise StackdeckError(f"bicep:endpoint must be an https URL with no path, such as {_PUBLIC_CLOUD}")
        return cls(subscription, endpoint.rstrip("/"), has_secret(config.get("subscriptionId")))

    @property
    def target(self) -> Target:
        """A pin is stored unencrypted, so a secret id appears in it only as a digest."""
        address = hashlib.sha256(self.subscription.encode()).hexdigest()
        return Target(
            "", address, f"Azure subscription {f'#{address[:8]}' if self.is_secret else self.subscription}"
        )
