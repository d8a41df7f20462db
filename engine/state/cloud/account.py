"""The user's account in Pulumi Cloud: the token, the default organization, and what the service can do.

Pulumi's files are only read. Each fact is looked up when it is first needed, and then kept.
"""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from engine.model.errors import StoreError
from engine.state.cloud.client import CloudClient
from engine.state.codec import Json, load_json, reading
from engine.support.home import pulumi_home


class Account:
    def __init__(self, url: str) -> None:
        self.client = CloudClient(url, lambda: self.token)
        self.url = self.client.url

    @cached_property
    def token(self) -> str:
        """PULUMI_ACCESS_TOKEN, else the token that `pulumi login` stored for this very URL."""
        token = (
            os.environ.get("PULUMI_ACCESS_TOKEN")
            or self._stored("credentials.json", "accounts", "accessToken")
            or self._stored("credentials.json", "accessTokens")
        ).strip()
        if not token:
            raise StoreError(
                f"there is no access token for {self.url}",
                hint=f"Set PULUMI_ACCESS_TOKEN, or run `pulumi login {self.url}`.",
            )
        return token

    @cached_property
    def user(self) -> str:
        answer = self.client.call("GET", "user")
        with reading(f"the answer of {self.url}"):
            return str(answer["githubLogin"])

    @cached_property
    def default_organization(self) -> str:
        """The one that the user chose, else the one that the service suggests, else the user's own."""
        chosen = os.environ.get("PULUMI_DEFAULT_ORGANIZATION") or self._stored(
            "config.json", "backends", "defaultOrg"
        )
        if chosen:
            return chosen
        # Pulumi's client matches this field in any case.
        answer = self.client.get_optional("user/organizations/default") or {}
        suggested = next((value for key, value in answer.items() if key.lower() == "githublogin"), "")
        return str(suggested or self.user)

    @cached_property
    def capabilities(self) -> dict[str, Json]:
        """The configuration of each capability, by its name."""
        answer = self.client.get_optional("capabilities") or {}
        with reading(f"the answer of {self.url}"):
            listed = answer.get("capabilities") or ()
            return {each["capability"]: dict(each.get("configuration") or {}) for each in listed}

    def _stored(self, name: str, section: str, field: str = "") -> str:
        """Read this backend's entry in one of Pulumi's files."""
        file = Path(os.environ.get("PULUMI_CREDENTIALS_PATH") or pulumi_home()) / name
        try:
            data = file.read_bytes().strip()
        except FileNotFoundError:
            return ""
        except OSError as error:
            raise StoreError(f"{file} can't be read: {error.strerror}") from None
        with reading(str(file), "Repair or remove it."):
            entries = load_json(data or b"{}").get(section) or {}
            entry: Any = entries.get(self.url) or entries.get(f"{self.url}/")
            return str((entry.get(field) if entry and field else entry) or "")
