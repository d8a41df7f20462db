"""Azure Key Vault: `azurekeyvault://VAULT.vault.azure.net/keys/KEY`, with an optional `/VERSION`."""

import base64
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from azure.core.exceptions import AzureError
from azure.identity import DefaultAzureCredential
from azure.keyvault.keys.crypto import CryptographyClient, EncryptionAlgorithm

from engine.secrets.key_services.service import CONNECT_SECONDS, READ_SECONDS, ServiceError
from engine.secrets.key_services.url import KeyUrl

# Without a handler, Python prints the client's warnings, which repeat its errors at length.
logging.getLogger("azure").addHandler(logging.NullHandler())


class AzureKeyVault:
    """Pulumi stores Azure's ciphertext in unpadded URL-safe base64, inside the base64 of `encryptedkey`."""

    def __init__(self, url: KeyUrl) -> None:
        name = url.options.get("algorithm") or "RSA-OAEP-256"
        try:
            self._algorithm = EncryptionAlgorithm(name)
        except ValueError:
            raise ServiceError(f'the algorithm "{name}" is not supported') from None
        with _explained():
            self._client = CryptographyClient(
                f"https://{url.key}",
                DefaultAzureCredential(),
                connection_timeout=CONNECT_SECONDS,
                read_timeout=READ_SECONDS,
                retry_total=2,
            )

    def wrap(self, key: bytes) -> bytes:
        with _explained():
            return base64.urlsafe_b64encode(self._client.encrypt(self._algorithm, key).ciphertext).rstrip(
                b"="
            )

    def unwrap(self, wrapped: bytes) -> bytes:
        # Some releases of Pulumi wrote the ciphertext itself.
        is_encoded = re.fullmatch(rb"[\w-]+", wrapped)
        with _explained():
            ciphertext = base64.urlsafe_b64decode(wrapped + b"==") if is_encoded else wrapped
            return self._client.decrypt(self._algorithm, ciphertext).plaintext


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (AzureError, ValueError) as error:
        raise ServiceError(str(error).strip().partition("\n")[0]) from None
