"""A store in Google Cloud Storage: `gs://BUCKET/PREFIX`. An object's tag is its generation."""

import json
import logging
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import google.auth
from google.api_core.exceptions import (
    GoogleAPICallError,
    GoogleAPIError,
    NotFound,
    PreconditionFailed,
    RetryError,
    TooManyRequests,
)
from google.api_core.retry import Retry
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError, RefreshError, TransportError
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.oauth2.credentials import Credentials
from urllib3.exceptions import HTTPError

from engine.model.errors import StoreError
from engine.state.remote import (
    CONNECT_SECONDS,
    READ_SECONDS,
    RETRIES,
    ConditionalWrite,
    RemoteStore,
    bucket_name,
    first_line,
    is_true,
    key_prefix,
    read_options,
)
from engine.state.store import Blob

# Apart from `access_id=-`, the last two only sign links to the state, which Stackdeck doesn't print.
_OPTIONS = ("prefix", "anonymous", "universe_domain", "access_id", "private_key_path")
_SCOPES = ["https://www.googleapis.com/auth/devstorage.read_write"]
_TRANSIENT = (408, 500, 502, 503, 504)
_THROTTLED_SECONDS = 60

# It warns of each place where it finds no credentials, and then raises an error that says the same.
logging.getLogger("google.auth").setLevel(logging.ERROR)


class GcsStore(RemoteStore):
    client_errors = (
        *(GoogleAPIError, GoogleAuthError, DataCorruption, InvalidResponse),
        *(HTTPError, OSError, ValueError),
    )
    hint = (
        "Check the bucket and your Google credentials: set GOOGLE_CREDENTIALS, "
        "or run `gcloud auth application-default login`."
    )
    conditions = ("ifGenerationMatch=0", "ifGenerationMatch")
    impossible_tag = "1"

    def __init__(self, url: str) -> None:
        options, bucket = read_options(url, _OPTIONS), bucket_name(url)
        super().__init__(url, f"gs://{bucket}", key_prefix(url, options))
        with self._request("open", ""):
            self._bucket = _connect(options).bucket(bucket)
        self._bucket_exists = False

    def _read(self, name: str) -> Blob | None:
        blob = self._bucket.blob(name)
        try:
            data = blob.download_as_bytes(**_Attempts().arguments())
        except NotFound:
            self._require_bucket()
            return None
        return Blob(data, str(blob.generation))

    def _require_bucket(self) -> None:
        """A missing bucket has the status of a missing object. Listing tells them apart, and needs no other role."""
        if not self._bucket_exists:
            list(self._bucket.list_blobs(prefix=self._prefix, max_results=1, **_Attempts().arguments()))
            self._bucket_exists = True

    def _write(self, name: str, data: bytes) -> None:
        self._upload(name, data, None, _Attempts())

    def _write_if(self, name: str, data: bytes, tag: str | None) -> ConditionalWrite:
        attempts = _Attempts()
        try:
            return ConditionalWrite(self._upload(name, data, int(tag or 0), attempts))
        except PreconditionFailed:
            return ConditionalWrite(None, retried=attempts.failed > 0)

    def _upload(self, name: str, data: bytes, generation: int | None, attempts: "_Attempts") -> str:
        blob = self._bucket.blob(name)
        blob.upload_from_string(
            data, "application/octet-stream", if_generation_match=generation, **attempts.arguments()
        )
        return str(blob.generation)

    def _remove(self, name: str) -> None:
        with suppress(NotFound):
            self._bucket.delete_blob(name, **_Attempts().arguments())

    def _list(self, prefix: str) -> Iterable[tuple[str, float]]:
        fields = "items(name,updated),nextPageToken"
        blobs = self._bucket.list_blobs(prefix=prefix, fields=fields, **_Attempts().arguments())
        return ((blob.name, blob.updated.timestamp()) for blob in blobs)

    def _reason(self, error: Exception) -> str:
        if isinstance(error, RetryError):
            error = error.cause
        if isinstance(error, NotFound):
            return "there is no such bucket"
        if isinstance(error, RefreshError):
            return f"the credentials were refused or have expired ({first_line(error.args[0])})"
        if isinstance(error, GoogleAPICallError) and error.response is not None:
            return f"{error.code} {first_line(_server_message(error.response))}"
        return super()._reason(error)


class _Attempts:
    """One request's retries. The library's own go on for two minutes, even if nothing listens at the address."""

    def __init__(self) -> None:
        self.failed = 0

    def arguments(self) -> dict[str, Any]:
        retry = Retry(self._should_retry, initial=0.25, maximum=4, timeout=_THROTTLED_SECONDS)
        return {"retry": retry, "timeout": (CONNECT_SECONDS, READ_SECONDS)}

    def _should_retry(self, error: Exception) -> bool:
        status = (
            error.response.status_code if isinstance(error, InvalidResponse) else getattr(error, "code", None)
        )
        # An object takes about one write a second, which a quick update's checkpoint or lock can exceed.
        if status == TooManyRequests.code:
            return True
        if status not in _TRANSIENT and not isinstance(error, OSError | HTTPError | TransportError):
            return False
        self.failed += 1
        return self.failed <= RETRIES


def _server_message(response: Any) -> str:
    try:
        return str(response.json()["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return str(response.text or response.reason)


def _connect(options: dict[str, str]) -> Any:
    settings = {"universe_domain": options["universe_domain"]} if "universe_domain" in options else {}
    # Pulumi takes HOST:PORT there, and Google's Python client a URL.
    if emulator := os.environ.get("STORAGE_EMULATOR_HOST"):
        settings["api_endpoint"] = emulator if "://" in emulator else f"http://{emulator}"
    is_anonymous = is_true(options, "anonymous") or options.get("access_id") == "-" or emulator
    credentials = AnonymousCredentials() if is_anonymous else find_credentials(options.get("universe_domain"))
    client = Client(project=None, credentials=credentials, client_options=settings)
    # Otherwise a thread fetches the bucket's metadata, only to label traces.
    client._bucket_metadata_cache = None
    return client


def find_credentials(universe: str | None = None) -> Any:
    """Look where Pulumi does, in its order."""
    if text := os.environ.get("GOOGLE_CREDENTIALS"):
        try:
            return google.auth.load_credentials_from_dict(json.loads(text), scopes=_SCOPES)[0]
        except (ValueError, TypeError, DefaultCredentialsError):
            # The library's message may quote the key.
            raise StoreError(
                "GOOGLE_CREDENTIALS doesn't hold the JSON of a Google credential",
                hint="Set it to the contents of a key file, or name that file in GOOGLE_APPLICATION_CREDENTIALS.",
            ) from None
    if token := os.environ.get("GOOGLE_OAUTH_ACCESS_TOKEN", "").strip():
        return Credentials(token, **({"universe_domain": universe} if universe else {}))
    return google.auth.default(scopes=_SCOPES)[0]
