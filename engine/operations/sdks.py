"""Writes a provider's typed package into a project."""

import asyncio
import re
import sys
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, cast

from engine.model.errors import StackdeckError
from engine.model.plugin import TERRAFORM
from engine.model.values import Props
from engine.project.config import Config, load_settings, set_config
from engine.project.generated import write_package
from engine.project.placing import python_entry
from engine.project.project import Project
from engine.providers.base.call_context import CallContext, using_context
from engine.providers.external.environment import ProviderEnvironment
from engine.providers.packages.factory import ProviderFactory
from engine.providers.terraform.versions import Source, newest
from engine.support.tools import Progress

if TYPE_CHECKING:
    from engine.providers.terraform.provider import TerraformProvider
    from engine.providers.terraform.schema import Schemas


@dataclass(frozen=True, slots=True)
class AddedSdk:
    folder: Path
    source: str
    version: str
    resource_types: int
    data_sources: int
    configured: dict[str, str]
    """What was set in the stack's config, by path, so that its default provider is the one that the package is for."""
    unconfigured: dict[str, str]
    """What was not set, because the config has another value or there is no stack."""


@dataclass(frozen=True)
class _Downloads(CallContext):
    progress: Progress

    def fetching(self, label: str, done: int, total: int | None) -> None:
        self.progress(label, done, total)


def add_built_in_sdk(project: Project, package: str, *, force: bool = False) -> Path:
    """Write the package `hosts` or `bicep` into the project, and return its folder."""
    folder = python_entry(project, "`sdk add`").parent / f"stackdeck_{package}"
    files = resources.files(f"engine.providers.{package}") / "sdk"
    write_package(
        folder,
        {each.name: each.read_text() for each in files.iterdir() if each.name.endswith(".py")},
        force=force,
    )
    return folder


async def add_terraform_sdk(
    project: Project, stack: str | None, name: str, flags: Props, progress: Progress, *, force: bool
) -> AddedSdk:
    """Write a Terraform provider's package into the project. A source or version in `flags` overrides the stack's."""
    entry = python_entry(project, "`sdk add`")
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name):
        raise StackdeckError(
            f"{name!r} can't be a provider's name",
            hint="Write it like `stackdeck sdk add cloudflare --source cloudflare/cloudflare`.",
        )
    stored = await asyncio.to_thread(load_settings, project, stack) if stack else None
    config = Config(stored.masked() if stored else {}).for_terraform(name)
    own = {key: str(config[key]) for key in ("source", "version") if config.get(key)}
    is_another = "source" in flags and Source.parse(flags["source"]) != Source.parse(own.get("source", name))
    # The version of one provider says nothing of another's.
    settings = {**({} if is_another and "source" in own else own), **flags, "name": name}
    with using_context(_Downloads(progress)):
        source, version, schemas = await _read_schemas(project, settings)

    from engine.providers.terraform.sdk.package import package_files

    settings = {"name": name, "source": source, **({"version": version} if version else {})}
    folder = entry.parent / f"terraform_{name.replace('-', '_')}"
    progress(f"Writing {folder.name}", 0, None)
    await asyncio.to_thread(lambda: write_package(folder, package_files(schemas, settings), force=force))

    needed = {"source": source} if is_another else {}
    if "version" in flags and not ("version" in own and newest([version], own["version"])):
        needed["version"] = flags["version"]
    paths = {f"{TERRAFORM}:{name}.{key}": value for key, value in needed.items()}
    counts = len(schemas.resource_names), len(schemas.data_source_names)
    if not stack or not stored or stored.is_inherited(f"{TERRAFORM}:{name}") or own.keys() & needed.keys():
        return AddedSdk(folder, source, version, *counts, configured={}, unconfigured=paths)
    for path, value in paths.items():
        await asyncio.to_thread(set_config, project, stack, path, value, path=True)
    return AddedSdk(folder, source, version, *counts, configured=paths, unconfigured={})


async def _read_schemas(project: Project, settings: Props) -> tuple[str, str, "Schemas"]:
    """Get a provider's source, version and schemas. It is not configured, so it contacts nothing."""
    factory = ProviderFactory(
        ProviderEnvironment(project.name, project.root, project.root, lambda: Path(sys.executable))
    )
    try:
        provider = cast("TerraformProvider", factory.provider(TERRAFORM, settings, None))
        binary, schemas = await provider.client.found()
        return str(binary.source), binary.version, schemas
    finally:
        await factory.close()
