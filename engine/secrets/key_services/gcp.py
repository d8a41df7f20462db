"""Google Cloud KMS, through its REST API: `gcpkms://projects/P/locations/L/keyRings/R/cryptoKeys/K`."""

import base64
import json
import os
import warnings
from typing import Any

import google.auth
import requests
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import AuthorizedSession
from google.oauth2.credentials import Credentials

from engine.secrets.aes import b64
from engine.secrets.key_services.service import CONNECT_SECONDS, READ_SECONDS, ServiceError
from engine.secrets.key_services.url import KeyUrl

_SCOPES = ["https://www.googleapis.com/auth/cloudkms"]
# gcloud's own variable, for a private or a regional endpoint.
_ENDPOINT = "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS"


class GoogleKms:
    def __init__(self, url: KeyUrl) -> None:
        endpoint = os.environ.get(_ENDPOINT) or "https://cloudkms.googleapis.com"
        self._url = f"{endpoint.rstrip('/')}/v1/{url.key}"
        self._bound_to: dict[str, str] = {}
        if data := url.options.get("additional_authenticated_data"):
            try:
                decoded = base64.b64decode(data, b"-_", validate=True)
            except ValueError:
                raise ServiceError("additional_authenticated_data is not in base64") from None
            self._bound_to = {"additionalAuthenticatedData": b64(decoded)}
        self._credentials = _credentials()

    def wrap(self, key: bytes) -> bytes:
        return self._call("encrypt", {"plaintext": b64(key)}, "ciphertext")

    def unwrap(self, wrapped: bytes) -> bytes:
        return self._call("decrypt", {"ciphertext": b64(wrapped)}, "plaintext")

    def _call(self, operation: str, body: dict[str, str], wanted: str) -> bytes:
        # A refused token is reported as such: one from the environment can't be refreshed.
        with AuthorizedSession(self._credentials, refresh_status_codes=()) as session:
            try:
                answer = session.post(
                    f"{self._url}:{operation}",
                    json=body | self._bound_to,
                    timeout=(CONNECT_SECONDS, READ_SECONDS),
                )
            except GoogleAuthError as error:
                raise ServiceError(f"Google's login failed: {error.args[0]}") from None
            except requests.RequestException as error:
                # Its text may quote a header.
                raise ServiceError(f"the service can't be reached ({type(error).__name__})") from None
        try:
            if answer.ok:
                return base64.b64decode(answer.json()[wanted])
            reason = answer.json()["error"]["message"]
        except (ValueError, TypeError, KeyError):
            reason = "the answer is not Cloud KMS's"
        raise ServiceError(f"{reason} (HTTP {answer.status_code})")


def _credentials() -> Any:
    """Find credentials in Pulumi's order: two variables of its own, and then Google's default search."""
    with warnings.catch_warnings(action="ignore"):
        if text := os.environ.get("GOOGLE_CREDENTIALS"):
            try:
                return google.auth.load_credentials_from_dict(json.loads(text), _SCOPES)[0]
            except (GoogleAuthError, ValueError):
                raise ServiceError("GOOGLE_CREDENTIALS doesn't hold Google credentials in JSON") from None
        if token := os.environ.get("GOOGLE_OAUTH_ACCESS_TOKEN"):
            return Credentials(token.strip())
        try:
            return google.auth.default(_SCOPES)[0]
        except GoogleAuthError as error:
            raise ServiceError(error.args[0]) from None
