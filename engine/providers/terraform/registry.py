"""Terraform's provider registry protocol. Every call blocks."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import urljoin, urlsplit

from engine.providers import fetching
from engine.providers.terraform.lockfile import Checksums
from engine.providers.terraform.versions import PUBLIC_HOSTS, Source

_LONGEST_ANSWER = 1 << 25


@dataclass(frozen=True, slots=True)
class Release:
    url: str
    checksum: str
    """Of this platform's archive."""
    checksums: Checksums


class Registry:
    def __init__(self, source: Source) -> None:
        self._source = source
        host = source.host or PUBLIC_HOSTS[0]
        mirror = None if source.host else os.environ.get("STACKDECK_TERRAFORM_REGISTRY")
        self.url = (
            mirror
            or f"{'http' if host.partition(':')[0] in ('127.0.0.1', 'localhost') else 'https'}://{host}"
        )
        name = (urlsplit(self.url).hostname or "").replace("-", "__").replace(".", "_")
        self._token = os.environ.get(f"TF_TOKEN_{name}")

    def versions(self) -> list[str]:
        return [each["version"] for each in json.loads(self._read(f"{self._base}/versions"))["versions"]]

    def release(self, version: str) -> Release:
        system, architecture = fetching.this_platform()
        url = f"{self._base}/{version}/download/{system}/{architecture}"
        about = json.loads(self._read(url))
        listed = self._read(urljoin(url, about["shasums_url"])).decode()
        pattern = rf"^([0-9a-f]{{64}}) +\*?\S+_{re.escape(version)}_(\w+_\w+)\.zip\s*$"
        checksums = {platform: digest for digest, platform in re.findall(pattern, listed, re.MULTILINE)}
        if checksums.get(f"{system}_{architecture}") != about["shasum"]:
            raise ValueError("the registry and the release's own list give different checksums")
        return Release(urljoin(url, about["download_url"]), about["shasum"], checksums)

    def open(self, url: str) -> Any:
        """Only the registry itself is given its token."""
        return fetching.get(url, self._token if urlsplit(url)[:2] == urlsplit(self.url)[:2] else None, "*/*")

    @cached_property
    def _base(self) -> str:
        discovery = f"{self.url.rstrip('/')}/.well-known/terraform.json"
        service = urljoin(discovery, json.loads(self._read(discovery))["providers.v1"])
        return f"{service.rstrip('/')}/{self._source.namespace}/{self._source.name}"

    def _read(self, url: str) -> bytes:
        with self.open(url) as answer:
            return bytes(answer.read(_LONGEST_ANSWER))
