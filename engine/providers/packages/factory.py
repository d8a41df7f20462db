"""Makes the providers that reach beyond the cluster. Nothing heavy is imported until the first is wanted."""

from typing import TYPE_CHECKING

from engine.model.errors import MissingExtraError, StackdeckError
from engine.model.plugin import HOSTS, TERRAFORM, served_by
from engine.model.values import Props, reveal
from engine.providers.base.provider import Provider
from engine.providers.external.environment import ProviderEnvironment
from engine.providers.terraform.versions import PUBLIC_HOSTS

if TYPE_CHECKING:
    from engine.providers.plugins.manager import PluginManager
    from engine.providers.terraform.manager import TerraformManager

# They work out values, and reach nothing.
_HARMLESS = ("null", "random", "time", "tls")


class ProviderFactory:
    def __init__(self, setting: ProviderEnvironment) -> None:
        self._setting = setting
        self._host: PluginManager | None = None
        self._depot: TerraformManager | None = None

    def provider(self, package: str, config: Props, locator: Provider | None) -> Provider:
        if TERRAFORM in (package, served_by(config)):
            return self._terraform(package, config)
        if package == HOSTS and not served_by(config):
            self._require_allowed(package, "package")
            from engine.providers.hosts.provider import HostsProvider

            return HostsProvider(self._setting.folder, config)
        self._require_allowed(package, "plugin")
        from engine.providers.plugins.manager import PluginManager
        from engine.providers.plugins.provider import PluginProvider

        self._host = self._host or PluginManager(self._setting)
        return PluginProvider(self._host, package, config, locator)

    def _terraform(self, package: str, config: Props) -> Provider:
        source = str(reveal(config.get("source") or config.get("name"))) if package == TERRAFORM else package
        for prefix in *PUBLIC_HOSTS, "hashicorp":
            source = source.removeprefix(f"{prefix}/")
        self._require_allowed(source, "provider")
        try:
            from engine.providers.terraform.aws.provider import AwsOnTerraform
            from engine.providers.terraform.manager import TerraformManager
            from engine.providers.terraform.provider import TerraformProvider
        except ModuleNotFoundError as error:
            raise MissingExtraError("terraform", error.name) from None
        self._depot = self._depot or TerraformManager(self._setting)
        return (TerraformProvider if package == TERRAFORM else AwsOnTerraform)(self._depot, config)

    def _require_allowed(self, name: str, word: str) -> None:
        if self._setting.sandboxed and name not in _HARMLESS:
            raise StackdeckError(
                f'with --sandbox only the sandbox may be reached, and the {word} "{name}" could reach anything',
                hint=f"Run without --sandbox. These work with it: {', '.join(_HARMLESS)}.",
            )

    def rest(self) -> None:
        if self._host:
            self._host.drop_spares()

    async def close(self) -> None:
        keepers, self._host, self._depot = (self._host, self._depot), None, None
        for keeper in filter(None, keepers):
            await keeper.close()
