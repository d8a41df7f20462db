"""Creates the plugin, Terraform, hosts and Bicep providers. Nothing heavy is imported until one is needed."""

from typing import TYPE_CHECKING

from engine.model.errors import MissingExtraError, StackdeckError
from engine.model.plugin import BICEP, HOSTS, TERRAFORM, PluginSpec, served_by
from engine.model.values import Props, reveal
from engine.providers.base.provider import Provider
from engine.providers.external.environment import ProviderEnvironment
from engine.providers.terraform.versions import PUBLIC_HOSTS

if TYPE_CHECKING:
    from engine.providers.plugins.manager import PluginManager
    from engine.providers.plugins.schemas import PluginSchemas
    from engine.providers.terraform.manager import TerraformManager

# These only compute values, and contact nothing.
_SANDBOX_SAFE = ("null", "random", "time", "tls")


class ProviderFactory:
    def __init__(self, environment: ProviderEnvironment) -> None:
        self.environment = environment
        self._plugins: PluginManager | None = None
        self._schemas: PluginSchemas | None = None
        self._terraform: TerraformManager | None = None

    def provider(self, package: str, config: Props, locator: Provider | None) -> Provider:
        if TERRAFORM in (package, served_by(config)):
            return self._terraform_provider(package, config)
        if package == HOSTS and not served_by(config):
            self._require_allowed(package, "package")
            from engine.providers.hosts.provider import HostsProvider

            return HostsProvider(self.environment.folder, config)
        if package == BICEP and not served_by(config):
            self._require_allowed(package, "package")
            from engine.providers.bicep.provider import BicepProvider

            return BicepProvider(self.environment.root, self.environment.folder, config)
        self._require_allowed(package, "plugin")
        from engine.providers.plugins.manager import PluginManager
        from engine.providers.plugins.provider import PluginProvider

        self._plugins = self._plugins or PluginManager(self.environment)
        return PluginProvider(self._plugins, package, config, locator)

    async def schema(self, package: str, spec: PluginSpec, choice: str) -> bytes:
        if choice == TERRAFORM:
            raise StackdeckError(
                f"a YAML program can't use \"{package}\" on Terraform's provider, which has no Pulumi schema",
                hint=f"Remove {package} from the config value stackdeck:providers, to use Pulumi's plugin.",
            )
        if package in (TERRAFORM, HOSTS, BICEP) and not choice:
            raise StackdeckError(
                f'a YAML program can\'t use the package "{package}", which has no Pulumi schema',
                hint="Declare these resources in a Python program.",
            )
        self._require_allowed(package, "plugin")
        from engine.providers.plugins.manager import PluginManager
        from engine.providers.plugins.schemas import PluginSchemas

        self._plugins = self._plugins or PluginManager(self.environment)
        self._schemas = self._schemas or PluginSchemas(self._plugins)
        return await self._schemas.of(package, spec)

    def _terraform_provider(self, package: str, config: Props) -> Provider:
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
        self._terraform = self._terraform or TerraformManager(self.environment)
        return (TerraformProvider if package == TERRAFORM else AwsOnTerraform)(self._terraform, config)

    def _require_allowed(self, name: str, word: str) -> None:
        if self.environment.sandboxed and name not in _SANDBOX_SAFE:
            raise StackdeckError(
                f'with --sandbox only the sandbox may be reached, and the {word} "{name}" could reach anything',
                hint=f"Run without --sandbox. These work with it: {', '.join(_SANDBOX_SAFE)}.",
            )

    def release_idle(self) -> None:
        if self._plugins:
            self._plugins.drop_spares()

    async def close(self) -> None:
        self._schemas = None
        managers, self._plugins, self._terraform = (
            (self._plugins, self._terraform),
            None,
            None,
        )
        for manager in filter(None, managers):
            await manager.close()
