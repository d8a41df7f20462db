"""Terraform's provider registry protocol. Every call blocks."""

import json
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

from engine.providers.terraform.lockfile import Checksums
from engine.providers.terraform.signatures import require_signed
from engine.providers.terraform.versions import PUBLIC_HOSTS, Source
from engine.support import downloads

PLATFORM = "_".join(downloads.this_platform())

_MAX_ANSWER = 1 << 25
_LISTED = re.compile(r"^([0-9a-f]{64}) +\*?(\S+)\s*$", re.MULTILINE)
_ARCHIVE = re.compile(r".+_([a-z0-9]+_[a-z0-9]+)\.zip")


@dataclass(frozen=True, slots=True)
class ProviderRelease:
    url: str
    """The URL of this platform's archive."""
    checksums: Checksums


class TerraformRegistry:
    def __init__(self, source: Source) -> None:
        self._source = source
        host = source.host or PUBLIC_HOSTS[0]
        mirror = None if source.host else os.environ.get("STACKDECK_TERRAFORM_REGISTRY")
        scheme = "http" if host.partition(":")[0] in ("127.0.0.1", "localhost") else "https"
        self.url = mirror or f"{scheme}://{host}"
        self._trusted = [self.url]
        """The URLs that receive the token: the registry, and the service that it names."""

    def versions(self) -> list[str]:
        _, listed = self._json(f"{self._base}/versions", "it has no such provider")
        return [each["version"] for each in listed["versions"] or ()]

    def release(self, version: str) -> ProviderRelease:
        url, about = self._json(
            f"{self._base}/{version}/download/{PLATFORM.replace('_', '/', 1)}",
            f"version {version} has no build for {PLATFORM}",
        )
        _, listed = self._read(urljoin(url, about["shasums_url"]), "the release has no list of checksums")
        by_name = {name: digest for digest, name in _LISTED.findall(listed.decode())}
        if by_name.get(about["filename"], "") != about["shasum"] or not about["shasum"]:
            raise ValueError("the registry and the release's own list give different checksums")
        self._require_signed(listed, url, about)
        checksums = {found[1]: by_name[name] for name in by_name if (found := _ARCHIVE.fullmatch(name))}
        return ProviderRelease(urljoin(url, about["download_url"]), checksums | {PLATFORM: about["shasum"]})

    def _require_signed(self, checksums: bytes, url: str, about: Any) -> None:
        """Verify the signature. As in OpenTofu, only public registry providers without a key may be unsigned."""
        keys = [
            each["ascii_armor"] for each in (about.get("signing_keys") or {}).get("gpg_public_keys") or ()
        ]
        if keys:
            _, signature = self._read(
                urljoin(url, about["shasums_signature_url"]), "the release has no signature"
            )
            require_signed(checksums, signature, keys)
        elif self._source.host or os.environ.get("OPENTOFU_ENFORCE_GPG_VALIDATION") == "true":
            raise ValueError("its registry lists no key to check the release's signature with")

    def open(self, url: str) -> Any:
        name = (urlsplit(self.url).hostname or "").replace(".", "_")
        token = os.environ.get(f"TF_TOKEN_{name.replace('-', '__')}") or os.environ.get(f"TF_TOKEN_{name}")
        is_trusted = any(urlsplit(url)[:2] == urlsplit(each)[:2] for each in self._trusted)
        return downloads.get(url, token if is_trusted else None, "*/*")

    @cached_property
    def _base(self) -> str:
        url, services = self._json(
            f"{self.url.rstrip('/')}/.well-known/terraform.json", "it is not a provider registry"
        )
        self._trusted.append(service := urljoin(url, services["providers.v1"]))
        return f"{service.rstrip('/')}/{self._source.namespace}/{self._source.name}"

    def _json(self, url: str, if_absent: str) -> tuple[str, Any]:
        url, content = self._read(url, if_absent)
        try:
            return url, json.loads(content)
        except ValueError:
            raise ValueError("its answer is not JSON") from None

    def _read(self, url: str, if_absent: str) -> tuple[str, bytes]:
        """Return the final URL after redirects, which is the base of relative URLs, and the body."""
        try:
            with self.open(url) as answer:
                return answer.url, answer.read(_MAX_ANSWER)
        except HTTPError as error:
            error.close()
            raise ValueError(if_absent if error.code == 404 else str(error)) from None
