"""A store in a bucket: `s3://BUCKET/PREFIX?region=...&endpoint=...`. It needs conditional writes."""

import os
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from engine.model.errors import StoreError
from engine.state.remote import (
    CONNECT_SECONDS,
    NEEDS_CONDITIONS,
    READ_SECONDS,
    ConditionalWrite,
    RemoteStore,
    bucket_name,
    read_options,
)
from engine.state.store import Blob
from engine.support.parallel import MAX_AT_ONCE

_PATH_STYLE = ("s3ForcePathStyle", "use_path_style", "hostname_immutable")
_PLAIN_HTTP = ("disableSSL", "disable_https")
_CHECKSUMS = ("request_checksum_calculation", "response_checksum_validation")
_OPTIONS = {
    *("region", "endpoint", "profile", "awssdk", "ssetype", "kmskeyid"),
    *_PATH_STYLE,
    *_PLAIN_HTTP,
    *_CHECKSUMS,
}
_CONDITION_FAILED = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")


class S3Store(RemoteStore):
    client_errors = (BotoCoreError, ClientError, ValueError)
    hint = "Check the bucket, the region and your AWS credentials."
    impossible_tag = f'"{"0" * 32}"'
    max_requests = 2 * MAX_AT_ONCE

    def __init__(self, url: str) -> None:
        options, parts = read_options(url, _OPTIONS), urlsplit(url)
        # An access point's ARN can stand for a bucket, and has colons.
        is_arn = parts.netloc.startswith("arn:") and "@" not in parts.netloc
        self._bucket = parts.netloc if is_arn else bucket_name(url)
        super().__init__(url, f"s3://{self._bucket}", f"{parts.path.strip('/')}/".lstrip("/"))
        self._encryption = {
            parameter: options[option]
            for option, parameter in (("ssetype", "ServerSideEncryption"), ("kmskeyid", "SSEKMSKeyId"))
            if option in options
        }
        with self._request("open", ""):
            self._client = _connect(options)

    def _read(self, name: str) -> Blob | None:
        try:
            answer = self._client.get_object(Bucket=self._bucket, Key=name)
        except ClientError as error:
            if _code(error) == "NoSuchKey":
                return None
            raise
        return Blob(answer["Body"].read(), answer["ETag"])

    def _write(self, name: str, data: bytes) -> None:
        self._upload(name, data)

    def _write_if(self, name: str, data: bytes, tag: str | None) -> ConditionalWrite:
        condition = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        try:
            return ConditionalWrite(str(self._upload(name, data, **condition)["ETag"]))
        except ClientError as error:
            if _code(error) == "NotImplemented":
                raise StoreError(
                    f"the server of s3://{self._bucket} refuses a conditional write: {error}",
                    hint=NEEDS_CONDITIONS,
                ) from error
            if _code(error) not in _CONDITION_FAILED:
                raise
            return ConditionalWrite(
                None, retried=bool(error.response["ResponseMetadata"].get("RetryAttempts"))
            )

    def _upload(self, name: str, data: bytes, **condition: str) -> Any:
        return self._client.put_object(
            Bucket=self._bucket, Key=name, Body=data, **self._encryption, **condition
        )

    def _remove(self, name: str) -> None:
        self._client.delete_object(Bucket=self._bucket, Key=name)

    def _list(self, prefix: str) -> Iterable[tuple[str, float]]:
        for page in self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=prefix
        ):
            yield from ((item["Key"], item["LastModified"].timestamp()) for item in page.get("Contents", []))

    def _reason(self, error: Exception) -> str:
        # Of a bad parameter, the first line doesn't say which.
        return " ".join(str(error).split())


def _connect(options: dict[str, str]) -> Any:
    def any_set(names: tuple[str, ...]) -> bool:
        return any(options.get(name, "").lower() in ("true", "1") for name in names)

    endpoint = options.get("endpoint")
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if any_set(_PLAIN_HTTP) else 'https'}://{endpoint}"
    config = Config(
        s3={"addressing_style": "path" if any_set(_PATH_STYLE) else "auto"},
        retries={"mode": "standard", "max_attempts": 4},
        max_pool_connections=S3Store.max_requests,
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        # Many S3-compatible servers reject the checksums that newer clients add by default.
        **{name: options.get(name, "when_required").lower() for name in _CHECKSUMS},
    )
    # boto3 reads only AWS_DEFAULT_REGION. The AWS CLI and Pulumi read AWS_REGION first.
    region = options.get("region") or os.environ.get("AWS_REGION") or None
    session = boto3.Session(profile_name=options.get("profile"), region_name=region)
    return session.client("s3", endpoint_url=endpoint, config=config)


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))
