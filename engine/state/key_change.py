"""The stored files of a change of secrets provider, and the order of its writes.

1. The marker, which lists the old providers and the new one. It blocks updates until the change is finished.
2. The checkpoint.
3. The stack's config file.
4. Each file of the history, and each backup.
5. The marker is removed.

Each write replaces one file atomically, and each file names the provider that it was encrypted with. So at any
moment every secret opens with an old key or the new one, and running the change again finishes it. Only the config
in an update's summary names no provider, which is why the marker lists them.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, TypeAlias

from engine.model.errors import StackdeckError
from engine.model.values import SECRET_SIGNATURE, SIGNATURE, is_secure
from engine.secrets.provider import Cipher, SecretsProvider
from engine.secrets.stored import provider_in, read_provider, with_provider
from engine.state.backend import StoreStack
from engine.state.checkpoint import SUFFIXES, Checkpoint, compress, decompress, read_envelope
from engine.state.codec import Json, dump_json, load_json, reading, require_format
from engine.state.history import FORMAT as RECORD_FORMAT
from engine.state.interface import StackState

FORMAT = 1

# Decrypts a ciphertext, given the provider that its file names, if any.
Decrypt: TypeAlias = Callable[[SecretsProvider | None, str], str]


def read_marker(state: StoreStack) -> list[SecretsProvider]:
    """List the providers of an unfinished change, oldest first. Empty if there is none."""
    if (blob := state.store.get(key := _marker(state))) is None:
        return []
    with reading(key, "Delete it, and run `stackdeck stack change-secrets-provider` again."):
        document = load_json(blob.data)
        require_format(document, FORMAT, key)
        return list(filter(None, map(read_provider, document["providers"])))


def write_marker(state: StoreStack, providers: Sequence[SecretsProvider]) -> None:
    state.store.put(_marker(state), dump_json({"format": FORMAT, "providers": list(map(asdict, providers))}))


def remove_marker(state: StoreStack) -> None:
    state.store.delete(_marker(state))


def require_no_key_change(state: StackState) -> None:
    # Only a store can have such a change.
    if isinstance(state, StoreStack) and read_marker(state):
        raise StackdeckError(
            "a change of the stack's secrets provider was interrupted",
            hint="Run the same `stackdeck stack change-secrets-provider` again, with both keys available.",
        )


def needs_old_key(state: StoreStack, problem: str) -> StackdeckError:
    return StackdeckError(
        f"finishing the interrupted change needs the old passphrase or key: {problem}",
        hint=f"Run the command again with it. If it is lost, delete {_marker(state)} in the backend first.",
    )


def _marker(state: StoreStack) -> str:
    return f"{state.layout.ours}/key-change.json"


def past_files(state: StoreStack) -> tuple[list[str], list[str]]:
    """List the files of the history and the backups: those that name their provider, and the summaries."""
    layout, store = state.layout, state.store
    history = store.listing(layout.history)
    states, summaries = (
        [key for key in history if key.endswith(tuple(kind + end for end in SUFFIXES))]
        for kind in (".checkpoint", ".history")
    )
    # Pulumi keeps the previous checkpoint beside the current one.
    copies = {f"{layout.checkpoint_stem}{end}.bak" for end in SUFFIXES} & {*store.listing(layout.checkpoints)}
    return [
        *states,
        *store.listing(f"{layout.ours}/updates"),
        *store.listing(layout.backups),
        *copies,
    ], summaries


class Reencryption:
    """Replaces ciphertexts and the provider. Everything else in a file stays, whether Stackdeck knows it or not."""

    def __init__(self, decrypt: Decrypt, cipher: Cipher) -> None:
        self._decrypt = decrypt
        self._cipher = cipher

    def checkpoint(self, checkpoint: Checkpoint) -> Checkpoint:
        with reading(checkpoint.name):
            return replace(checkpoint, deployment=self._deployment(checkpoint.deployment))

    def past_file(self, key: str, data: bytes) -> bytes | None:
        """Re-encrypt one of `past_files`. None if nothing in it changes."""
        with reading(key):
            old = load_json(decompress(data, key))
            if "checkpoint" in old:
                latest = (envelope := read_envelope(old)).get("latest")
                if not latest or not latest.get("secrets_providers"):
                    return None
                new = old | {"checkpoint": envelope | {"latest": self._deployment(latest)}}
            elif "steps" in old:
                require_format(old, RECORD_FORMAT, key)
                if (provider := provider_in(old)) is None:
                    return None
                new = with_provider(self._values(old, provider), self._cipher.provider)
            elif old.get("config"):
                new = old | {"config": self._config(old["config"])}
            else:
                return None
        if new == old:
            return None
        return compress(dump_json(new, indented="steps" not in new), key.removesuffix(".bak"))

    def _deployment(self, deployment: Json) -> Json:
        changed: Json = self._values(deployment, read_provider(deployment.get("secrets_providers")))
        return changed | {"secrets_providers": asdict(self._cipher.provider)}

    def _values(self, data: Any, provider: SecretsProvider | None) -> Any:
        if isinstance(data, list):
            return [self._values(item, provider) for item in data]
        if not isinstance(data, dict):
            return data
        if data.get(SIGNATURE) == SECRET_SIGNATURE and "ciphertext" in data:
            return data | {"ciphertext": self._cipher.encrypt(self._decrypt(provider, data["ciphertext"]))}
        return {name: self._values(item, provider) for name, item in data.items()}

    def _config(self, data: Any) -> Any:
        if isinstance(data, list):
            return list(map(self._config, data))
        if not isinstance(data, dict):
            return data
        if is_secure(data):
            return {"secure": self._cipher.encrypt(self._decrypt(None, data["secure"]))}
        return {name: self._config(item) for name, item in data.items()}
