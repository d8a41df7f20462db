"""Pulumi's checkpoint file, and its export format. Both hold a *deployment*."""

import gzip
import hashlib
import io
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Self

from engine.model.errors import StackdeckError
from engine.model.record import Action, PendingOperation, Record, Snapshot
from engine.model.urn import STACK_TYPE
from engine.model.values import Props
from engine.secrets.key_services.url import SERVICES
from engine.secrets.passphrase import PASSPHRASE
from engine.secrets.provider import CLOUD, KeySource, SecretsProvider, Vault
from engine.secrets.service import SERVICE, decrypt_ahead, encrypt_ahead
from engine.secrets.stored import read_provider
from engine.state.codec import Codec, Json, dump_json, load_json, reading
from engine.state.extensions import take_extensions, with_extension

SUFFIXES = (".json", ".json.gz", ".json.zst")
MAX_SIZE = 1 << 30
MAX_RESOURCES = 200_000

# Pulumi's features of version 4, each with the field of a resource that uses it.
_FEATURES = {
    "extensionParameterization": "extensionRef",
    "hooks": "resourceHooks",
    "replaceWith": "replaceWith",
    "taint": "taint",
}
_OUTERMOST = {"version", "features", "checkpoint", "deployment"}
_ENVELOPE = {"stack", "config", "latest"}
_RESTORE = "Every update's state is in the backend's history folder; `stackdeck stack import` restores one."


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The document as it was read, with its secrets still encrypted."""

    name: str
    """How errors refer to it."""
    deployment: Json = field(default_factory=dict)
    envelope: Json = field(default_factory=dict)
    """The fields beside `latest`."""
    outermost: Json = field(default_factory=dict)
    """Unknown fields beside `version`."""

    @classmethod
    def parse(cls, data: bytes, name: str, *, with_service: bool = False) -> Self:
        """Read a checkpoint, compressed or not, or an export. `with_service` allows the secrets provider "service"."""
        with reading(name, _RESTORE):
            document = load_json(decompress(data, name))
            _require_known(document, name)
            envelope = read_envelope(document) if "checkpoint" in document else {}
            deployment = envelope.pop("latest", None) if "checkpoint" in document else document["deployment"]
            outermost = {key: value for key, value in document.items() if key not in _OUTERMOST}
            checkpoint = cls(name, deployment or {}, envelope, outermost)
            provider = checkpoint.secrets_provider
            if not (with_service and provider and provider.type == SERVICE):
                _require_known_provider(provider, name)
            if not isinstance(checkpoint._manifest, dict):
                raise ValueError("its manifest has the wrong type")
            if checkpoint.resource_count > MAX_RESOURCES:
                raise StackdeckError(f"{name} has more resources than the limit of {MAX_RESOURCES:,}")
            return checkpoint

    @property
    def secrets_provider(self) -> SecretsProvider | None:
        return read_provider(self.deployment.get("secrets_providers"))

    @property
    def time(self) -> str:
        """In ISO 8601. Empty if there is none, which Pulumi writes as the year 1."""
        with suppress(ValueError):
            if (moment := datetime.fromisoformat(str(self._manifest.get("time")))).year > 1:
                return moment.astimezone(UTC).isoformat()
        return ""

    @property
    def resource_count(self) -> int:
        return len(self.deployment.get("resources") or ())

    @property
    def _manifest(self) -> Any:
        return self.deployment.get("manifest") or {}

    def outputs(self, keyring: KeySource | None) -> Props:
        """Return the stack's outputs, without decrypting any other secret."""
        with reading(self.name, _RESTORE):
            roots = [each for each in self.deployment.get("resources") or () if each["type"] == STACK_TYPE]
            codec = Codec.for_reading(keyring, self.secrets_provider)
            decrypt_ahead(keyring, self.secrets_provider, roots)
            return Snapshot(tuple(map(codec.read_record, roots))).outputs

    def snapshot(self, keyring: KeySource | None) -> Snapshot:
        """Decode the resources. Without a keyring, every secret is masked."""
        codec = Codec.for_reading(keyring, self.secrets_provider)

        def read(resource: Json) -> Record:
            return codec.read_record(with_extension(resource, self.deployment))

        with reading(self.name, _RESTORE):
            decrypt_ahead(keyring, self.secrets_provider, self.deployment)
            return Snapshot(
                tuple(map(read, self.deployment.get("resources") or ())),
                tuple(
                    PendingOperation(Action(each["type"]), read(each["resource"]))
                    for each in self.deployment.get("pending_operations") or ()
                ),
            )

    def with_snapshot(self, snapshot: Snapshot, vault: Vault, codec: Codec | None = None) -> Self:
        """Return a copy that holds `snapshot`. Fields that Stackdeck doesn't know are kept."""
        codec = codec or Codec(vault)
        records = [*snapshot.records, *(each.record for each in snapshot.pending)]
        encrypt_ahead(vault.keyring, vault.provider, codec.plaintexts(records))
        resources = [codec.write_record(record) for record in snapshot.records]
        pending: list[Json] = [
            {"resource": codec.write_record(each.record), "type": each.action} for each in snapshot.pending
        ]
        version = str(self._manifest.get("version") or "")
        ours: Json = {
            "manifest": {
                **self._manifest,
                "time": timestamp(),
                "magic": hashlib.sha256(version.encode()).hexdigest() if version else "",
                "version": version,
            },
            # Read after the records are written, since encrypting the first secret creates the provider.
            "secrets_providers": vault.provider and asdict(vault.provider),
            "resources": resources,
            "pending_operations": pending,
            "extensions": take_extensions([*resources, *(each["resource"] for each in pending)]),
        }
        kept = {name: value for name, value in self.deployment.items() if name not in ours}
        return replace(self, deployment={name: value for name, value in ours.items() if value} | kept)

    def to_file(self, stack: str) -> bytes:
        checkpoint = {**self.envelope, "stack": stack, "latest": self.deployment}
        return _dump({**self.format_version(), **self.outermost, "checkpoint": checkpoint})

    def to_export(self) -> bytes:
        return _dump({**self.format_version(), "deployment": self.deployment})

    def format_version(self) -> Json:
        resources = self.deployment.get("resources") or ()
        used = [name for name, key in _FEATURES.items() if any(each.get(key) for each in resources)]
        return {"version": 4, "features": used} if used else {"version": 3}


def read_envelope(document: Json) -> Json:
    """Return a checkpoint's fields. Pulumi reads their names in any case, and 3.125 capitalises them in an import."""
    fields = document["checkpoint"].items()
    return {name.lower() if name.lower() in _ENVELOPE else name: value for name, value in fields}


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).isoformat().replace("+00:00", "Z")


def _require_known(document: Any, name: str) -> None:
    version = document["version"]
    if version not in (3, 4):
        raise StackdeckError(
            f"{name} is in version {version} of Pulumi's format, and Stackdeck reads 3 and 4",
            hint="Upgrade Stackdeck." if version > 4 else "Export and import it with a current pulumi first.",
        )
    if lacking := set(document.get("features") or ()) - _FEATURES.keys():
        raise StackdeckError(
            f"{name} uses features of Pulumi that Stackdeck lacks: {', '.join(sorted(lacking))}"
        )


def _require_known_provider(provider: SecretsProvider | None, name: str) -> None:
    if provider is None:
        return
    # Every key service has the type "cloud". Only the scheme is named: the rest may hold credentials.
    kind = provider.state["url"].partition(":")[0] if provider.type == CLOUD else provider.type
    if kind not in (SERVICES if provider.type == CLOUD else (PASSPHRASE,)):
        raise StackdeckError(
            f'{name} uses the secrets provider "{kind}", which is not supported',
            hint="Run `pulumi stack change-secrets-provider passphrase` first.",
        )


def _dump(document: Json) -> bytes:
    return dump_json(document, indented=True) + b"\n"


def compress(data: bytes, key: str) -> bytes:
    """Compress `data` in the format that the key's suffix names."""
    if key.endswith(".zst"):
        import zstandard

        return zstandard.compress(data)
    return gzip.compress(data, compresslevel=3, mtime=0) if key.endswith(".gz") else data


def decompress(data: bytes, name: str) -> bytes:
    """Decompress `data` in the format that its first bytes identify."""
    if data.startswith(b"\x28\xb5\x2f\xfd"):
        import zstandard

        try:
            data = (
                zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(MAX_SIZE + 1)
            )
        except zstandard.ZstdError as error:
            raise ValueError(error) from error
    elif data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_SIZE + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(error) from error
    if len(data) > MAX_SIZE:
        raise StackdeckError(f"{name} is larger than the limit of 1 GiB")
    return data
