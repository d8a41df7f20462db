"""Finds a chart in the project, or downloads it."""

import asyncio
import base64
import hashlib
import io
import os
import re
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import orjson
import yaml

from engine.model.errors import StackdeckError
from engine.model.values import Props
from engine.providers.base.call_context import call_context
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.kubernetes.manifests import files
from engine.support.files import PrivateFile
from engine.support.sources import digest

_LOOKUP = re.compile(rb"\blookup\s")
_CRD_FILE = re.compile(r"([^/]+/)?(charts/[^/]+/)*(?<!templates/)crds/.*\.(ya?ml|json)", re.IGNORECASE)
_LOOKED_UP_KIND = re.compile(rb'\blookup\s+\S+\s+"(\w+)"')
_TESTED_API = re.compile(rb'APIVersions\.Has\s+"([\w./-]+)"')
_MAX_SUBCHART_DEPTH = 8


@dataclass(frozen=True, slots=True)
class ChartReference:
    """A path, a URL, REPOSITORY/NAME, or a name in `repository`."""

    chart: str
    version: str = ""
    repository: str = ""
    devel: bool = False
    update_dependencies: bool = False
    verify: bool = False
    plain_http: bool = False
    username: str = ""
    password: str = field(default="", repr=False)
    keyring: bytes = field(default=b"", repr=False)
    ca: bytes = field(default=b"", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)


@dataclass(frozen=True, slots=True)
class Chart:
    path: str
    digest: str
    version: str
    crd_files: tuple[bytes, ...] = field(repr=False)
    looks_up: bool
    """Whether its templates may read objects from the cluster."""
    looked_up_kinds: frozenset[str]
    """Those that the templates name literally."""
    tests_apis: bool
    """Whether its templates may ask which APIs the cluster has."""
    tested_apis: frozenset[str]
    """Those that the templates name literally."""


class Charts:
    """Finds charts. Each exact version is downloaded once, and a local chart is read again each time."""

    def __init__(self, helm: Helm) -> None:
        self._helm = helm
        self._downloads: dict[ChartReference, Chart] = {}
        self._locks: dict[ChartReference, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._local: dict[Path, Chart] = {}
        self._outdated: set[ChartReference] = set()
        self._just_applied: set[ChartReference] = set()

    def forget(self) -> None:
        """Make the next preview resolve version ranges again, except those that an update has just applied."""
        ranges = {each for each, chart in self._downloads.items() if each.version != chart.version}
        self._outdated, self._just_applied = ranges - self._just_applied, set()

    async def find(self, reference: ChartReference) -> Chart:
        name, path = reference.chart, files.path_in(self._helm.folder, reference.chart)
        async with self._locks[reference]:
            if not reference.repository and (os.path.isfile(path) or os.path.isfile(path / "Chart.yaml")):  # noqa: PTH113
                return await self._find_local(path, reference)
            if not reference.repository and (name.startswith((".", "/")) or "/" not in name):
                call_context().read({str(path / "Chart.yaml"): ""})
                raise StackdeckError(
                    f"there is no chart at {name}",
                    hint="Give a folder with a Chart.yaml, an archive, a URL, or the chart's name and its repository.",
                )
            if not call_context().is_preview:
                self._just_applied.add(reference)
            # An update keeps the chart that its plan found.
            if reference not in self._downloads or (
                reference in self._outdated and call_context().is_preview
            ):
                archive = await self._download(reference)
                self._downloads[reference] = await asyncio.to_thread(
                    _describe, archive, digest(str(archive)), name
                )
                self._outdated.discard(reference)
            return self._downloads[reference]

    def remember(self, reference: ChartReference, chart: Chart) -> None:
        """Cache a chart under the exact version that a range, or no version, resolved to."""
        self._downloads[reference] = chart

    async def _find_local(self, path: Path, reference: ChartReference) -> Chart:
        if reference.update_dependencies and await asyncio.to_thread(_lacks_dependencies, path):
            await self._helm.run("dependency", "update", str(path))
        sources = await asyncio.to_thread(files.digests_below, path) or {str(path): digest(str(path))}
        call_context().read(sources)
        contents = sorted(
            (name.removeprefix(str(path)), each) for name, each in sources.items() if name[-1] != "/"
        )
        summed = hashlib.sha256(orjson.dumps(contents)).hexdigest()
        if reference.verify:
            provenance = await asyncio.to_thread(digest, f"{path}.prov")
            call_context().read({f"{path}.prov": provenance})
            key = "verify", path, summed, provenance, reference.keyring
            await self._helm.check_once(key, lambda: self._verify(path, reference))
        if path not in self._local or self._local[path].digest != summed:
            self._local[path] = await asyncio.to_thread(_describe, path, summed, reference.chart)
        return self._local[path]

    async def _verify(self, path: Path, reference: ChartReference) -> None:
        with closing(PrivateFile(reference.keyring)) as keyring:
            flags = [f"--keyring={keyring.path}"] if reference.keyring else []
            await self._helm.run("verify", str(path), *flags, files=[keyring])

    async def _download(self, reference: ChartReference) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._helm.scratch))
        with ExitStack() as cleanup:
            opened: list[PrivateFile] = []

            def private(content: bytes) -> str:
                opened.append(cleanup.enter_context(closing(PrivateFile(content))))
                return opened[-1].path

            contents = {"ca": reference.ca, "cert": reference.certificate, "key": reference.key}
            tls = {name: private(content) for name, content in contents.items() if content}
            switches = {
                "--devel": reference.devel,
                "--verify": reference.verify,
                "--plain-http": _is_plain(reference),
            }
            flags = [
                f"--destination={folder}",
                *(flag for flag, wanted in switches.items() if wanted),
                *(f"--{name}-file={path}" for name, path in tls.items()),
            ]
            if reference.version:
                flags.append(f"--version={reference.version}")
            if reference.keyring:
                flags.append(f"--keyring={private(reference.keyring)}")
            name, variables = _full_name(reference), {}
            # A password goes in a helm config file, since anyone on the machine can read a process's arguments.
            if name.startswith("oci://") and reference.username:
                login = base64.b64encode(f"{reference.username}:{reference.password}".encode()).decode()
                logins = {"auths": {urlsplit(name).netloc: {"auth": login}}}
                variables["HELM_REGISTRY_CONFIG"] = private(orjson.dumps(logins))
            elif files.is_url(reference.repository) and not files.is_url(name):
                entry = {"name": "it", "url": reference.repository, "username": reference.username}
                entry |= {"password": reference.password} | {
                    f"{kind}File": path for kind, path in tls.items()
                }
                variables["HELM_REPOSITORY_CONFIG"] = private(orjson.dumps({"repositories": [entry]}))
                variables["HELM_REPOSITORY_CACHE"] = str(folder / "index")
                output = await self._helm.run("repo", "update", "it", files=opened, variables=variables)
                # Helm 3 exits with 0 even if this has failed.
                if match := re.search(r"Unable to get an update.*\n\s*(.*)", output):
                    raise HelmError(match[1])
                name = f"it/{name}"
            elif reference.username:
                raise StackdeckError(
                    "a username and password need the repository's URL",
                    hint="Give it as repo, and the chart by name.",
                )
            await self._helm.run("pull", *flags, "--", name, files=opened, variables=variables)
        archive = next(folder.glob("*.tgz"), None)
        if archive is None:
            raise StackdeckError(f"{reference.chart} is not a chart archive")
        return archive


def _full_name(reference: ChartReference) -> str:
    name, repository = reference.chart.strip(), reference.repository.rstrip("/")
    if "://" in name or not repository or files.is_url(repository) or name.startswith(f"{repository}/"):
        return name
    return f"{repository}/{name}"


def _is_plain(reference: ChartReference) -> bool:
    """Whether to use plain HTTP. Like Docker, Pulumi's provider does for a registry on this machine."""
    is_local = urlsplit(_full_name(reference)).hostname in ("localhost", "127.0.0.1")
    return reference.plain_http or (
        is_local and _full_name(reference).startswith("oci://") and not reference.ca
    )


def _metadata(data: bytes, name: str) -> Props:
    """Parse a Chart.yaml with every value as a string, since a version such as 1.10 is not a number."""
    try:
        return dict(yaml.load(data, yaml.BaseLoader))
    except (yaml.YAMLError, TypeError, ValueError):
        raise StackdeckError(f"the Chart.yaml of {name} is not valid") from None


def _lacks_dependencies(path: Path) -> bool:
    if not path.is_dir():
        return False
    present = [each.name for each in (path / "charts").glob("*")]
    wanted = _metadata((path / "Chart.yaml").read_bytes(), path.name).get("dependencies") or ()
    names = (each.get("name", "") for each in wanted if isinstance(each, dict))
    return not all(
        any(re.fullmatch(rf"{re.escape(name)}(-v?\d.*\.tgz)?", each) for each in present) for name in names
    )


def _describe(path: Path, summed: str, name: str) -> Chart:
    try:
        if path.is_dir():
            paths = (Path(each) for each in files.digests_below(path) if each[-1] != "/")
            members = {str(each.relative_to(path)): each.read_bytes() for each in paths if each.is_file()}
        else:
            members = {inner.partition("/")[2]: data for inner, data in _unpacked(path.read_bytes())}
        everything = [
            each for member in members.items() for each in _with_subcharts(*member, _MAX_SUBCHART_DEPTH)
        ]
    except (OSError, tarfile.TarError, EOFError) as error:
        raise StackdeckError(f"the chart {name} can't be read: {error}") from None
    templates = b"\n".join(data for inner, data in everything if "templates/" in inner)
    # A value may hold a template of its own.
    values = b"\n".join(data for inner, data in everything if inner.endswith("values.yaml"))
    return Chart(
        str(path),
        summed,
        str(_metadata(members.get("Chart.yaml", b""), name).get("version", "")),
        crd_files=tuple(data for inner, data in everything if _CRD_FILE.fullmatch(inner)),
        looks_up=bool(_LOOKUP.search(templates)),
        looked_up_kinds=frozenset(each.decode() for each in _LOOKED_UP_KIND.findall(templates)),
        tests_apis=b"APIVersions" in templates or b"APIVersions" in values,
        tested_apis=frozenset(each.decode() for each in _TESTED_API.findall(templates)),
    )


def _with_subcharts(name: str, data: bytes, depth: int) -> Iterator[tuple[str, bytes]]:
    yield name, data
    if depth and re.search(r"(^|/)charts/[^/]+\.tgz$", name):
        for member in _unpacked(data):
            yield from _with_subcharts(*member, depth - 1)


def _unpacked(data: bytes) -> list[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return [(each.name, file.read()) for each in tar if each.isfile() and (file := tar.extractfile(each))]
