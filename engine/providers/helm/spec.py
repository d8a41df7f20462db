"""A Release's inputs, and the helm flags that they translate to."""

from dataclasses import dataclass
from pathlib import Path

from engine.model.plan import RESOLVED
from engine.model.values import UNKNOWN, Props, Value, has_unknown, reveal
from engine.providers.helm.charts import ChartReference
from engine.providers.kubernetes.manifests import files

DEFAULT_TIMEOUT = 300

_FOR_BOTH = {
    "atomic": "--atomic",
    "disableOpenapiValidation": "--disable-openapi-validation",
    "disableWebhooks": "--no-hooks",
    "forceUpdate": "--force",
    "renderSubchartNotes": "--render-subchart-notes",
    "skipCrds": "--skip-crds",
    "takeOwnership": "--take-ownership",
}
_FOR_INSTALL = {"createNamespace": "--create-namespace", "replace": "--replace"}
_FOR_UPGRADE = {"cleanupOnFail": "--cleanup-on-fail", "recreatePods": "--recreate-pods"}
_OTHER_SWITCHES = (
    *("allowNullValues", "dependencyUpdate", "devel", "disableCRDHooks", "lint"),
    *("resetValues", "reuseValues", "skipAwait", "verify", "waitForJobs"),
)
_OF_A_REPOSITORY = ("repo", "username", "password", "caFile", "certFile", "keyFile")
_NAME_THE_CHART = ("chart", "version", "devel", "repositoryOpts", "dependencyUpdate", "verify", "keyring")
# Outputs that the SDKs also take as inputs, and options that mean nothing since helm 3.
_IGNORED = ("compat", "manifest", "resourceNames", "status", "checksum", "allowNullValues", "disableCRDHooks")


def normalised(inputs: Props) -> Props:
    """Remove empty and ignored inputs. Pulumi's state includes some of them."""
    found = {key: each for key, each in inputs.items() if key not in _IGNORED and reveal(each)}
    if isinstance(repository := found.pop("repositoryOpts", None), dict):
        repository = {key: each for key, each in repository.items() if reveal(each)}
    return found | ({"repositoryOpts": repository} if repository else {})


def spelled_out(inputs: Props) -> Props:
    """Add the defaults that Pulumi's provider stores, since it would treat a missing `false` as a change."""
    switches = (*_FOR_BOTH, *_FOR_INSTALL, *_FOR_UPGRADE, *_OTHER_SWITCHES)
    blank = dict.fromkeys(set(switches) - {"takeOwnership"}, False) | dict.fromkeys(
        ("description", "keyring", "postrender"), ""
    )
    found = (
        blank | {"timeout": 0, "values": {}} | {key: each for key, each in inputs.items() if key != RESOLVED}
    )
    if isinstance(repository := found.get("repositoryOpts"), dict):
        found["repositoryOpts"] = dict.fromkeys(_OF_A_REPOSITORY, "") | repository
    return found


@dataclass(frozen=True)
class Spec:
    inputs: Props

    def __getitem__(self, name: str) -> Value:
        return reveal(self.inputs.get(name))

    @property
    def name(self) -> str:
        return str(self["name"])

    @property
    def namespace(self) -> str:
        return str(self["namespace"])

    @property
    def id(self) -> str:
        return "" if UNKNOWN in (self["name"], self["namespace"]) else f"{self.namespace}/{self.name}"

    @property
    def values(self) -> Props:
        return self.inputs.get("values") or {}

    @property
    def chart_digest(self) -> str:
        return str(self.inputs.get(RESOLVED, {}).get("chart", ""))

    @property
    def knows_its_chart(self) -> bool:
        return not has_unknown([self.inputs.get(name) for name in _NAME_THE_CHART])

    def reference(self, folder: Path) -> ChartReference:
        """Return the chart's reference, reading its key and certificate files. Blocks."""
        repository = self["repositoryOpts"] or {}

        def read(name: str | None) -> bytes:
            return files.read_bytes(folder, name) if name else b""

        return ChartReference(
            self["chart"],
            (self["version"] or "").strip(),
            repository.get("repo") or "",
            devel=bool(self["devel"]),
            update_dependencies=bool(self["dependencyUpdate"]),
            verify=bool(self["verify"]),
            username=repository.get("username") or "",
            password=repository.get("password") or "",
            keyring=read(self["keyring"]) if self["verify"] else b"",
            ca=read(repository.get("caFile")),
            certificate=read(repository.get("certFile")),
            key=read(repository.get("keyFile")),
        )

    def flags(self, *, upgrade: bool) -> list[str]:
        switches = _FOR_BOTH | (_FOR_UPGRADE if upgrade else _FOR_INSTALL)
        found = [flag for name, flag in switches.items() if self[name]]
        if upgrade:
            # Given no values at all, helm would otherwise keep the old ones.
            found.append(
                "--reuse-values" if self["reuseValues"] and not self["resetValues"] else "--reset-values"
            )
            found.append(f"--history-max={self['maxHistory'] or 0}")
        found += self.rendering_flags()
        if self["description"]:
            found.append(f"--description={self['description']}")
        return found

    def rendering_flags(self) -> list[str]:
        return [f"--post-renderer={self['postrender']}"] if self["postrender"] else []

    @property
    def waits(self) -> bool:
        return bool(self["atomic"] or not self["skipAwait"])

    def timeout(self, custom: float) -> float:
        return custom or self["timeout"] or DEFAULT_TIMEOUT

    def waiting_flags(self, custom_timeout: float, *, for_jobs: bool = True) -> list[str]:
        found = [f"--timeout={self.timeout(custom_timeout)}s"]
        if self.waits:
            found.append("--wait")
            if for_jobs and self["waitForJobs"]:
                found.append("--wait-for-jobs")
        return found
