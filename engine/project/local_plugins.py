"""The plugins that Pulumi.yaml takes from folders instead of the plugin cache."""

import os
from pathlib import Path

from engine.model.plugin import BICEP, HOSTS, TERRAFORM
from engine.project.document import YamlNode

_BUILT_IN = ("pulumi", "kubernetes", HOSTS, BICEP, TERRAFORM)


def read_local_plugins(top: YamlNode, root: Path) -> dict[str, Path]:
    """Map each plugin's name to its folder. Other kinds are refused, so that no policy check is skipped."""
    found: list[tuple[YamlNode, str, str]] = []
    plugins = top.child("plugins", dict, "{providers: []}")
    for kind, (key, listed) in plugins.fields.items() if plugins else ():
        if listed.data and kind != "providers":
            raise key.error(
                f"`plugins.{kind}` is not supported", "Remove it, or run this project with Pulumi."
            )
    providers = plugins and plugins.child("providers", list, "[{name: fake, path: bin}]")
    for entry in (providers.target or providers).items if providers else ():
        name, path = (
            entry.data.get(key) if isinstance(entry.data, dict) else None for key in ("name", "path")
        )
        if not (name and path and isinstance(name, str) and isinstance(path, str)):
            raise entry.error(
                "a plugin needs a `name` and a `path`", "Write it like `{name: fake, path: bin}`."
            )
        found.append((entry, name, path))
    packages = top.child("packages", dict, "{random: random@4.18.0}")
    for name, (key, package) in packages.fields.items() if packages else ():
        source = package.data.get("source") if isinstance(package.data, dict) else package.data
        if isinstance(source, str) and source.startswith((".", "/")):
            found.append((key, name, source))
    folders: dict[str, Path] = {}
    for node, name, path in found:
        if name in _BUILT_IN:
            raise node.error(
                f"a local plugin for {name} is not supported",
                f"Put pulumi-resource-{name} on PATH, and choose it with the config value stackdeck:providers.",
            )
        folder = Path(os.path.normpath(root / path))
        if folders.setdefault(name, folder) != folder:
            raise node.error(f"the plugin {name} has two folders", "Keep one of them.")
    return folders
