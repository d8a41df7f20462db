"""What one Pulumi.STACK.yaml says, before the project's config is merged in."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.model.errors import StackdeckError
from engine.project.document import YamlNode, parse
from engine.project.keys import full_key
from engine.secrets.key_services.url import is_passphrase, parse_key_url
from engine.secrets.passphrase import from_salt
from engine.secrets.provider import SecretsProvider, cloud_provider


@dataclass(frozen=True)
class StackFile:
    top: YamlNode
    secrets_provider: SecretsProvider | None
    spellings: Mapping[str, str]
    """Each full key as the file writes it."""

    @property
    def key(self) -> SecretsProvider | None:
        """The secrets provider, if the file has a salt or a data key for it."""
        return None if self.secrets_provider and self.secrets_provider.lacks_key else self.secrets_provider

    def entry(self, key: str) -> tuple[YamlNode, YamlNode]:
        return self.top.fields["config"][1].fields[self.spellings[key]]


def parse_stack_file(source: bytes, label: str, project: str) -> StackFile:
    top = parse(source, label)
    _refuse_environment(top)
    config = top.child("config", dict, f"{{{project}:replicas: 2}}")
    spellings: dict[str, str] = {}
    for written, (node, _) in config.fields.items() if config else ():
        key = full_key(written, project, node.location)
        if key in spellings:
            raise node.error(f"`{written}` and `{spellings[key]}` are the same key", "Remove one of them.")
        spellings[key] = written
    return StackFile(top, _secrets_provider(top), spellings)


def _secrets_provider(top: YamlNode) -> SecretsProvider | None:
    """As in Pulumi, a key service takes precedence over a salt."""
    url, key = top.text("secretsprovider", "passphrase"), top.text("encryptedkey", "AQIC…")
    if is_passphrase(url):
        if key:
            raise top.fields["encryptedkey"][0].error(
                "`encryptedkey` belongs to a key service, but `secretsprovider` names none",
                "Restore `secretsprovider`, or remove this line.",
            )
        return from_salt(top.text("encryptionsalt", "v1:…"))
    try:
        parse_key_url(url)
    except StackdeckError as error:
        raise top.fields["secretsprovider"][0].error(
            error.diagnostic.message, error.diagnostic.hint
        ) from None
    return cloud_provider(url, key)


def _refuse_environment(top: YamlNode) -> None:
    if (environment := top.child("environment")) and environment.data:
        raise top.fields["environment"][0].error(
            "`environment` (Pulumi ESC) is not supported",
            "Set its values with `stackdeck config set`, once `environment` is removed.",
        )
