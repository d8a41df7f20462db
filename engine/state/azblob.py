"""A store in Azure Blob Storage: `azblob://CONTAINER/PREFIX?storage_account=...`."""

import base64
import logging
import os
import re
from collections.abc import Iterable
from typing import Any

from azure.core import MatchConditions
from azure.core.exceptions import AzureError, HttpResponseError
from azure.storage.blob import ContainerClient, LinearRetry

from engine.model.errors import StackdeckError, StoreError
from engine.state.remote import (
    CONNECT_SECONDS,
    READ_SECONDS,
    RETRIES,
    ConditionalWrite,
    RemoteStore,
    bucket_name,
    is_true,
    key_prefix,
    read_options,
)
from engine.state.store import Blob

# Each option, and the variable that gives its default.
_VARIABLES = {
    "storage_account": "AZURE_STORAGE_ACCOUNT",
    "domain": "AZURE_STORAGE_DOMAIN",
    "protocol": "AZURE_STORAGE_PROTOCOL",
    "cdn": "AZURE_STORAGE_IS_CDN",
    "localemu": "AZURE_STORAGE_IS_LOCAL_EMULATOR",
}
_CONNECTION_STRINGS = ("AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGEBLOB_CONNECTIONSTRING")
_CONDITION_FAILED = ("ConditionNotMet", "BlobAlreadyExists", "BlobNotFound")
_SIGNATURE = re.compile(r"(?<=sig=)[^&\s'\"]+")
# A larger blob is sent in blocks, and read in parts.
_ONE_REQUEST_BYTES = 1 << 30

# It logs each request, and warns of a failed login before it raises an error that says the same.
logging.getLogger("azure").setLevel(logging.ERROR)


class AzureStore(RemoteStore):
    client_errors = (AzureError, OSError, ValueError)
    hint = (
        "Check the container, the storage account and your Azure credentials: set AZURE_STORAGE_ACCOUNT "
        "and AZURE_STORAGE_KEY, set AZURE_STORAGE_SAS_TOKEN, or run `az login`."
    )
    impossible_tag = '"0x8D0000000000000"'

    def __init__(self, url: str) -> None:
        options, container = read_options(url, {"prefix", *_VARIABLES}), bucket_name(url)
        super().__init__(url, f"azblob://{container}", key_prefix(url, options))
        with self._request("open", ""):
            self._container = _connect(container, options)

    def _read(self, name: str) -> Blob | None:
        try:
            download = self._container.download_blob(name)
            return Blob(download.readall(), download.properties.etag)
        except HttpResponseError as error:
            if _code(error) == "BlobNotFound":
                return None
            raise

    def _write(self, name: str, data: bytes) -> None:
        self._container.upload_blob(name, data, overwrite=True)

    def _write_if(self, name: str, data: bytes, tag: str | None) -> ConditionalWrite:
        retries: list[object] = []
        condition: dict[str, Any] = {"match_condition": MatchConditions.IfMissing}
        if tag:
            condition = {"match_condition": MatchConditions.IfNotModified, "etag": tag}
        try:
            answer = self._container.get_blob_client(name).upload_blob(
                data, overwrite=True, retry_hook=lambda **attempt: retries.append(attempt), **condition
            )
        except HttpResponseError as error:
            if _code(error) in _CONDITION_FAILED:
                return ConditionalWrite(None, retried=bool(retries))
            raise
        return ConditionalWrite(answer["etag"])

    def _remove(self, name: str) -> None:
        try:
            self._container.delete_blob(name)
        except HttpResponseError as error:
            if _code(error) != "BlobNotFound":
                raise

    def _list(self, prefix: str) -> Iterable[tuple[str, float]]:
        for blob in self._container.list_blobs(prefix, include=["metadata"]):
            # An account with a hierarchical namespace lists its folders too.
            if (blob.metadata or {}).get("hdi_isfolder") != "true":
                yield blob.name, blob.last_modified.timestamp()

    def _reason(self, error: Exception) -> str:
        reason = _SIGNATURE.sub("[secret]", super()._reason(error))
        return f"{reason} ({code})" if (code := _code(error)) else reason


def _connect(container: str, options: dict[str, str]) -> ContainerClient:
    """Choose the credential as Pulumi does: a key, a SAS token, a connection string, and then Azure's default."""
    settings: dict[str, Any] = {
        "retry_policy": LinearRetry(backoff=1, random_jitter_range=1, retry_total=RETRIES),
        "connection_timeout": CONNECT_SECONDS,
        "read_timeout": READ_SECONDS,
        "max_single_put_size": _ONE_REQUEST_BYTES,
        "max_single_get_size": _ONE_REQUEST_BYTES,
    }
    account, key = os.environ.get("AZURE_STORAGE_ACCOUNT"), os.environ.get("AZURE_STORAGE_KEY")
    token = os.environ.get("AZURE_STORAGE_SAS_TOKEN", "").strip()
    connection = next(filter(None, map(os.environ.get, _CONNECTION_STRINGS)), "")
    if connection and not (account and key) and not token:
        client = ContainerClient.from_connection_string(connection, container, **settings)
        if options.get("storage_account", client.account_name) != client.account_name:
            raise StackdeckError(
                f'the backend names the storage account "{options["storage_account"]}", '
                f'but the connection string is for "{client.account_name}"',
                hint=f"Unset {_CONNECTION_STRINGS[0]}, or remove the option storage_account.",
            )
        return client
    address = service_url(options, connection)
    if account and key:
        return ContainerClient(address, container, _shared_key(account, key), **settings)
    if token:
        return ContainerClient(f"{address}?{token.removeprefix('?')}", container, **settings)
    from azure.identity import DefaultAzureCredential

    return ContainerClient(address, container, DefaultAzureCredential(), **settings)


def _shared_key(account: str, key: str) -> dict[str, str]:
    try:
        base64.b64decode(key.strip(), validate=True)
    except ValueError:
        raise StoreError("AZURE_STORAGE_KEY is not a storage account's key, which is in base64") from None
    return {"account_name": account, "account_key": key.strip()}


def service_url(options: dict[str, str], connection_string: str = "") -> str:
    """Return the account's address. An option comes before its variable, and that before the connection string."""
    fields = dict(field.partition("=")[::2] for field in connection_string.split(";"))
    chosen = {
        "storage_account": fields.get("AccountName", ""),
        "protocol": fields.get("DefaultEndpointsProtocol", "https"),
        "domain": "blob.core.windows.net",
        **{option: text for option, name in _VARIABLES.items() if (text := os.environ.get(name))},
        **options,
    }
    account, protocol, domain = chosen["storage_account"], chosen["protocol"], chosen["domain"]
    if not re.fullmatch(r"[\w-]+", account):
        raise StackdeckError(
            f'"{account}" is not a storage account\'s name'
            if account
            else "azblob:// needs a storage account",
            hint="Add ?storage_account=NAME to the backend's URL, or set AZURE_STORAGE_ACCOUNT.",
        )
    if protocol not in ("http", "https"):
        raise StackdeckError(f'the backend option "protocol" must be http or https, not "{protocol}"')
    is_emulator, is_cdn = is_true(chosen, "localemu"), is_true(chosen, "cdn")
    if is_emulator or domain.startswith(("127.0.0.1", "localhost")):
        return f"{protocol}://{domain}/{account}"
    return f"{protocol}://{domain}" if is_cdn else f"{protocol}://{account}.{domain}"


def _code(error: Exception) -> str:
    code = getattr(error, "error_code", None) or ""
    return str(getattr(code, "value", code))
