"""How files name their secrets provider. A wrong shape raises TypeError or ValueError."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from engine.secrets.passphrase import PASSPHRASE, from_salt, salt_of
from engine.secrets.provider import CLOUD, SecretsProvider

_FIELD = "secretsProvider"


def read_provider(stored: Mapping[str, Any] | None) -> SecretsProvider | None:
    """Read a provider in the form of a checkpoint's `secrets_providers`."""
    kind, state = (stored or {}).get("type", PASSPHRASE), (stored or {}).get("state") or {}
    if kind == PASSPHRASE:
        if not isinstance(state.get("salt") or "", str):
            raise ValueError("its salt has the wrong type")
        return from_salt(state.get("salt"))
    if kind == CLOUD and not all(
        isinstance(state.get(name), str) and state[name] for name in ("url", "encryptedkey")
    ):
        raise ValueError("its secrets provider lacks `url` or `encryptedkey`")
    return SecretsProvider(kind, state)


def provider_fields(provider: SecretsProvider | None) -> dict[str, Any]:
    """Return the fields that name `provider` in a journal, an update's record or a plan."""
    if provider is None or provider.type == PASSPHRASE:
        return {"salt": salt_of(provider)}
    return {"salt": None, _FIELD: asdict(provider)}


def provider_in(document: Mapping[str, Any]) -> SecretsProvider | None:
    """Read what `provider_fields` wrote."""
    return read_provider(document[_FIELD]) if _FIELD in document else from_salt(document.get("salt"))


def with_provider(document: Mapping[str, Any], provider: SecretsProvider) -> dict[str, Any]:
    return {name: value for name, value in document.items() if name != _FIELD} | provider_fields(provider)
