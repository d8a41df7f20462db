"""What one Pulumi.STACK.yaml says, before the project's config is merged in."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.project.document import YamlNode, parse
from engine.project.keys import full_key
from engine.secrets.passphrase import from_salt
from engine.secrets.provider import SecretsProvider

_TO_PASSPHRASE = "Move the stack to a passphrase with `pulumi stack change-secrets-provider passphrase`."


@dataclass(frozen=True)
class StackFile:
    top: YamlNode
    secrets_provider: SecretsProvider | None
    spellings: Mapping[str, str]
    """Each full key as the file writes it."""

    def entry(self, key: str) -> tuple[YamlNode, YamlNode]:
        return self.top.fields["config"][1].fields[self.spellings[key]]


def parse_stack_file(source: bytes, label: str, project: str) -> StackFile:
    top = parse(source, label)
    _refuse_services(top)
    config = top.child("config", dict, f"{{{project}:replicas: 2}}")
    spellings: dict[str, str] = {}
    for written, (node, _) in config.fields.items() if config else ():
        key = full_key(written, project, node.location)
        if key in spellings:
            raise node.error(f"`{written}` and `{spellings[key]}` are the same key", "Remove one of them.")
        spellings[key] = written
    return StackFile(top, from_salt(top.text("encryptionsalt", "v1:…")), spellings)


def _refuse_services(top: YamlNode) -> None:
    # Only the scheme is named: the rest of the URL may hold credentials.
    provider = top.text("secretsprovider", "passphrase").partition(":")[0]
    if provider not in ("", "default", "passphrase"):
        raise top.fields["secretsprovider"][0].error(
            f"`secretsprovider` {provider} is not supported, only passphrase", _TO_PASSPHRASE
        )
    if (key := top.child("encryptedkey")) and key.data:
        raise top.fields["encryptedkey"][0].error(
            "`encryptedkey` belongs to a key service, which is not supported", _TO_PASSPHRASE
        )
    if (environment := top.child("environment")) and environment.data:
        raise top.fields["environment"][0].error(
            "`environment` (Pulumi ESC) is not supported",
            "Set its values with `stackdeck config set`, once `environment` is removed.",
        )
