"""AWS KMS: `awskms://KEY-ID`, `awskms://alias/NAME` or `awskms:///ARN`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from engine.secrets.key_services.service import CONNECT_SECONDS, READ_SECONDS, ServiceError
from engine.secrets.key_services.url import AWS_CONTEXT, KeyUrl


class AwsKms:
    def __init__(self, url: KeyUrl) -> None:
        self._key = url.key
        self._context = {
            name.removeprefix(AWS_CONTEXT): value
            for name, value in url.options.items()
            if name.startswith(AWS_CONTEXT)
        }
        with _explained():
            self._client = _connect(url)

    def wrap(self, key: bytes) -> bytes:
        with _explained():
            answer = self._client.encrypt(KeyId=self._key, Plaintext=key, EncryptionContext=self._context)
        return bytes(answer["CiphertextBlob"])

    def unwrap(self, wrapped: bytes) -> bytes:
        # The ciphertext names its key, so it still opens after an alias has moved to another.
        with _explained():
            answer = self._client.decrypt(CiphertextBlob=wrapped, EncryptionContext=self._context)
        return bytes(answer["Plaintext"])


def _connect(url: KeyUrl) -> Any:
    options = url.options
    # boto3 reads only AWS_DEFAULT_REGION. The AWS CLI and Pulumi read AWS_REGION first.
    region = options.get("region") or os.environ.get("AWS_REGION") or None
    session = boto3.Session(profile_name=options.get("profile"), region_name=region)
    arn = url.key.split(":")
    region = session.region_name or (arn[3] if len(arn) > 5 else None)
    config = Config(
        region_name=region,
        retries={"mode": "standard", "total_max_attempts": 3},
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        use_fips_endpoint=url.flag("fips") or None,
        use_dualstack_endpoint=url.flag("dualstack") or None,
        signature_version=UNSIGNED if url.flag("anonymous") else None,
    )
    if role := options.get("role"):
        assumed = session.client("sts", config=config).assume_role(RoleArn=role, RoleSessionName="stackdeck")
        session = boto3.Session(
            *(assumed["Credentials"][name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
        )
    endpoint, use_ssl = options.get("endpoint") or None, not url.flag("disableSSL")
    if endpoint and "://" not in endpoint:
        endpoint = f"{'https' if use_ssl else 'http'}://{endpoint}"
    return session.client("kms", endpoint_url=endpoint, config=config)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        code, message = (error.response.get("Error", {}).get(name) for name in ("Code", "Message"))
        # The message about a wrong signature quotes the request, with its session token.
        first_line = (message or "").partition("\n")[0]
        raise ServiceError(f"{code}: {first_line}" if first_line else code) from None
    except (BotoCoreError, ValueError) as error:
        raise ServiceError(error) from None
