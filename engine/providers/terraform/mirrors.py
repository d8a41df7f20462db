"""The providers that Terraform and OpenTofu keep on this machine. Every call blocks."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engine.providers.terraform.registry import PLATFORM
from engine.providers.terraform.versions import Source

_COMMENT = re.compile(r"^\s*(#|//).*", re.MULTILINE)
_CONFIGURED = re.compile(r'(?:\bplugin_cache_dir|filesystem_mirror\s*\{[^}]*?\bpath)\s*=\s*"([^"]+)"')


def in_mirrors(source: Source, root: Path) -> Iterator[tuple[str, Path]]:
    """Yield each version with its executable or .zip. Later entries take precedence."""
    for mirror in _mirrors(root):
        for folder in (mirror / host / source.namespace / source.name for host in source.hosts):
            for archive in folder.glob(f"terraform-provider-{source.name}_*_{PLATFORM}.zip"):
                yield archive.name.split("_")[1], archive
            for unpacked in folder.glob(f"*/{PLATFORM}"):
                if program := program_in(unpacked, source):
                    yield unpacked.parent.name, program


def program_in(folder: Path, source: Source) -> Path | None:
    name = re.compile(rf"terraform-provider-{source.name}(_.*)?(?<!\.zip)")
    return min(
        (path for path in folder.glob("*") if name.fullmatch(path.name) and path.is_file()), default=None
    )


def _mirrors(root: Path) -> list[Path]:
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    folders = [
        f"{data}/terraform/plugins",
        f"{data}/opentofu/plugins",
        "~/.terraform.d/plugins",
        "~/.terraform.d/plugin-cache",
        *_configured(),
        os.environ.get("TF_PLUGIN_CACHE_DIR", ""),
    ]
    shared = [_absolute(folder) for folder in folders if folder]
    return [*shared, root / "terraform.d/plugins", root / ".terraform/providers"]


def _configured() -> Iterator[str]:
    named = os.environ.get("TF_CLI_CONFIG_FILE")
    settings = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    for file in [named] if named else ["~/.terraformrc", f"{settings}/opentofu/tofurc", "~/.tofurc"]:
        with suppress(OSError, ValueError):
            text = _COMMENT.sub("", _absolute(file).read_text())
            yield from map(os.path.expandvars, _CONFIGURED.findall(text))


def _absolute(path: str) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (never raises)
