"""Finds single records in a checkpoint, without decoding the rest. It never asks for a passphrase."""

from collections.abc import Callable

from engine.model.parts import PARTS
from engine.model.record import Record
from engine.model.urn import Urn
from engine.secrets.provider import KeySource
from engine.state.checkpoint import Checkpoint
from engine.state.codec import Codec, Json, reading
from engine.state.renaming import record_in, urn_in


class RecordLookup:
    """Secrets are decrypted if `keyring` can open them, and masked otherwise. URNs are those of `stack`."""

    def __init__(self, checkpoint: Checkpoint, stack: str, keyring: KeySource) -> None:
        self._checkpoint = checkpoint
        self._stack = stack
        self._keyring = keyring

    def find(self, urn: Urn) -> Record | None:
        suffix = "" if urn.is_root else f"::{urn.name}"
        found = self._where(
            lambda each: each["urn"].endswith(suffix) and urn_in(self._stack, Urn(each["urn"])) == urn
        )
        return found[0] if found else None

    def with_id(self, id_: str) -> list[Record]:
        return self._where(lambda each: each.get("id") == id_)

    def with_parts(self) -> list[Record]:
        return self._where(lambda each: PARTS in (each.get("outputs") or ()))

    def _where(self, wanted: Callable[[Json], bool]) -> list[Record]:
        provider = self._checkpoint.secrets_provider
        can_decrypt = provider is not None and self._keyring.opens(provider)
        codec = Codec.for_reading(self._keyring if can_decrypt else None, provider)
        with reading(self._checkpoint.name):
            stored = self._checkpoint.deployment.get("resources") or ()
            current = (each for each in stored if wanted(each) and not each.get("delete"))
            return [record_in(self._stack, codec.read_record(each)) for each in current]
