"""A store in a bucket: `s3://BUCKET/PREFIX?region=...&endpoint=...`. It needs conditional writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from engine.model.errors import StackdeckError, StoreError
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
_NO_SUCH_TAG = f'"{"0" * 32}"'
_NEEDS_CONDITIONS = (
    "Nothing was changed. Upgrade the server, or keep the state on one that has conditional writes."
)


class S3Store:
    def __init__(self, url: str) -> None:
        self.url = url
        parts = urlsplit(url)
        options = dict(parse_qsl(parts.query))
        if unknown := options.keys() - _OPTIONS:
            raise StackdeckError(
                f'the backend option "{min(unknown)}" is not supported',
                hint=f"s3:// takes {', '.join(sorted(_OPTIONS))}.",
            )
        self._bucket = parts.netloc
        self._prefix = f"{parts.path.strip('/')}/".lstrip("/")
        self._encryption = {
            parameter: options[option]
            for option, parameter in (("ssetype", "ServerSideEncryption"), ("kmskeyid", "SSEKMSKeyId"))
            if option in options
        }
        with self._explained("open", ""):
            self._client = _connect(options)
        self._conditions_checked = False

    def get(self, key: str) -> Blob | None:
        with self._explained("read", key):
            try:
                answer = self._client.get_object(**self._at(key))
            except ClientError as error:
                if _code(error) == "NoSuchKey":
                    return None
                raise
            return Blob(answer["Body"].read(), answer["ETag"])

    def put(self, key: str, data: bytes) -> None:
        with self._explained("write", key):
            self._client.put_object(**self._at(key), **self._encryption, Body=data)

    def put_if(self, key: str, data: bytes, tag: str | None) -> str | None:
        """Write conditionally. The first call, always for a lock, also tests the server with no-op writes."""
        if self._conditions_checked:
            return self._put_if(key, data, tag)
        found = self.get(key)
        if (found and found.tag) != tag:
            return None
        if found:
            self._require_conditions(key, found.data)
            return self._put_if(key, data, tag)
        written = self._put_if(key, data, None)
        if written:
            try:
                self._require_conditions(key, data)
            except StoreError:
                self.delete(key)
                raise
        return written

    def _require_conditions(self, key: str, data: bytes) -> None:
        """Check that the server enforces both conditions; some ignore one or both. `key` must already hold `data`."""
        for header, tag in ("If-None-Match", None), ("If-Match", _NO_SUCH_TAG):
            if self._put_if(key, data, tag, may_be_ours=False):
                raise StoreError(
                    f"the server of s3://{self._bucket} ignores {header} on writes, so it can't lock a stack",
                    hint=_NEEDS_CONDITIONS,
                )
        self._conditions_checked = True

    def _put_if(self, key: str, data: bytes, tag: str | None, *, may_be_ours: bool = True) -> str | None:
        condition = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        with self._explained("write", key):
            try:
                answer = self._client.put_object(**self._at(key), **self._encryption, **condition, Body=data)
                return str(answer["ETag"])
            except ClientError as error:
                if _code(error) == "NotImplemented":
                    raise StoreError(
                        f"the server of s3://{self._bucket} refuses a conditional write: {error}",
                        hint=_NEEDS_CONDITIONS,
                    ) from error
                if _code(error) not in _CONDITION_FAILED:
                    raise
                retried = error.response["ResponseMetadata"].get("RetryAttempts")
        # If the first attempt succeeded but its response was lost, the retry fails its condition.
        found = self.get(key) if retried and may_be_ours else None
        return found.tag if found and found.data == data else None

    def append(self, prefix: str, index: int, data: bytes) -> None:
        self.put(f"{prefix}.{index:08}.log", data)

    def delete(self, key: str) -> None:
        with self._explained("delete", key):
            self._client.delete_object(**self._at(key))

    def listing(self, folder: str) -> dict[str, float]:
        with self._explained("list", folder):
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=f"{self._prefix}{folder}/"
            )
            found = {
                item["Key"].removeprefix(self._prefix): item["LastModified"].timestamp()
                for page in pages
                for item in page.get("Contents", [])
                if not item["Key"].endswith("/")
            }
        return dict(sorted(found.items()))

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    @contextmanager
    def _explained(self, verb: str, key: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise StoreError(
                f"can't {verb} s3://{self._bucket}/{self._prefix}{key}: {error}",
                hint="Check the bucket, the region and your AWS credentials.",
            ) from error


def _connect(options: dict[str, str]) -> Any:
    def any_set(names: tuple[str, ...]) -> bool:
        return any(options.get(name, "").lower() in ("true", "1") for name in names)

    endpoint = options.get("endpoint")
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if any_set(_PLAIN_HTTP) else 'https'}://{endpoint}"
    config = Config(
        s3={"addressing_style": "path" if any_set(_PATH_STYLE) else "auto"},
        retries={"mode": "standard", "max_attempts": 4},
        max_pool_connections=2 * MAX_AT_ONCE,
        connect_timeout=10,
        read_timeout=30,
        # Many S3-compatible servers reject the checksums that newer clients add by default.
        **{name: options.get(name, "when_required").lower() for name in _CHECKSUMS},
    )
    # boto3 reads only AWS_DEFAULT_REGION. The AWS CLI and Pulumi read AWS_REGION first.
    region = options.get("region") or os.environ.get("AWS_REGION") or None
    session = boto3.Session(profile_name=options.get("profile"), region_name=region)
    return session.client("s3", endpoint_url=endpoint, config=config)


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))
