"""A key's URL, in the forms of gocloud.dev, which Pulumi uses. No message quotes an option's value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

from engine.model.errors import StackdeckError

AWS_CONTEXT = "context_"
_TRUE, _FALSE = ("1", "t", "true"), ("0", "f", "false")
_AWS_FLAGS = ("anonymous", "disableSSL", "dualstack", "fips", "hostname_immutable", "s3ForcePathStyle")


@dataclass(frozen=True, slots=True)
class ServiceKind:
    example: str
    key_pattern: str
    options: tuple[str, ...]
    hint: str
    """What to check when a request fails."""
    extra: str = ""


SERVICES = {
    "awskms": ServiceKind(
        "awskms://alias/NAME?region=REGION",
        r"[\w:/-]+",
        (
            *("region", "profile", "role", "endpoint", f"{AWS_CONTEXT}NAME", *_AWS_FLAGS),
            # These tune Go's client, and don't change the result.
            *("awssdk", "rate_limiter_capacity", "request_checksum_calculation"),
            "response_checksum_validation",
        ),
        "Check the region, your AWS credentials, and that they allow kms:Encrypt and kms:Decrypt.",
    ),
    "gcpkms": ServiceKind(
        "gcpkms://projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY",
        r"projects/[\w.:-]+/locations/[\w-]+/keyRings/[\w-]+/cryptoKeys/[\w-]+",
        ("additional_authenticated_data",),
        "Check your Google credentials, and that they have the role cloudkms.cryptoKeyEncrypterDecrypter.",
        "gcp",
    ),
    "azurekeyvault": ServiceKind(
        "azurekeyvault://VAULT.vault.azure.net/keys/KEY/VERSION",
        r"[\w.-]+\.vault\.[a-z\d.-]+/keys/[\w-]+(/\w+)?",
        ("algorithm",),
        "Check your Azure login and its access to the key. If the key was rotated, the URL needs the old version.",
        "azure",
    ),
    "hashivault": ServiceKind(
        "hashivault://KEY",
        r"\w[\w.-]*(/\w[\w.-]*)*",
        ("engine",),
        "Check VAULT_ADDR, VAULT_TOKEN, and that the token's policy allows encrypt and decrypt with the key.",
    ),
}


@dataclass(frozen=True, slots=True)
class KeyUrl:
    scheme: str
    key: str
    """The host and the path."""
    options: Mapping[str, str]

    @property
    def service(self) -> ServiceKind:
        return SERVICES[self.scheme]

    def flag(self, name: str) -> bool:
        return self.options.get(name, "").lower() in _TRUE

    def __str__(self) -> str:
        return f"{self.scheme}://{'/' * self.key.startswith('arn:')}{self.key}"


def is_passphrase(name: str) -> bool:
    """Whether a `secretsprovider` stands for a passphrase, and so is no URL."""
    return name in ("", "default", "passphrase")


def parse_key_url(url: str) -> KeyUrl:
    scheme, _, rest = url.partition(":")
    if (service := SERVICES.get(scheme)) is None:
        raise StackdeckError(
            f'the secrets provider "{scheme}" is not supported',
            hint=f"Use passphrase, or a URL that starts with {', '.join(f'{each}://' for each in SERVICES)}.",
        )
    place, _, query = rest.partition("?")
    key = unquote(place).strip("/")
    if not place.startswith("//") or not re.fullmatch(service.key_pattern, key, re.ASCII):
        raise StackdeckError(
            f"the {scheme} URL doesn't name a key",
            hint=f"Write it like {service.example}, without credentials.",
        )
    options: dict[str, str] = {}
    for name, value in parse_qsl(query, keep_blank_values=True):
        if (f"{AWS_CONTEXT}NAME" if name.startswith(AWS_CONTEXT) else name) not in service.options:
            raise StackdeckError(
                f'the {scheme} option "{name}" is not supported',
                hint=f"{scheme}:// takes {', '.join(service.options)}.",
            )
        if problem := "is given twice" if name in options else _problem_with(name, value):
            raise StackdeckError(f'the {scheme} option "{name}" {problem}', hint="Correct the URL.")
        options[name] = value
    return KeyUrl(scheme, key, options)


def _problem_with(name: str, value: str) -> str:
    if name in _AWS_FLAGS and value.lower() not in (*_TRUE, *_FALSE):
        return "must be true or false"
    if name == "endpoint" and "@" in value:
        return "must not hold credentials"
    return ""
